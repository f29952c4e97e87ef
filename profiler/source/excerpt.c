#include "profiler/source/excerpt.h"

#include "common/each.h"
#include "profiler/problem/rewrite.h"
#include "profiler/source/code.h"

#define DEVICE_CODE "\\b(__device__|__global__|__constant__|constexpr)\\b"
#define DEVICE_HEADER                                                                              \
    "<(cuda[_/]|cub/|cooperative_groups|mma\\.h|kband/|c?(math|float|limits|stdint|assert)\\b)"

enum { MOST_DEPTH = 32, MOST_BYTES = 48 << 10, LEAST_SAVED_BYTES = 1024 };

/* Signs of what NVRTC cannot compile. */
#define HOST_CODE                                                                                  \
    "<<<|\\bmain\\s*\\(|\\bcuda(Malloc|Memcpy|Launch|Stream_t|Error_t)|"                           \
    "#\\s*include\\s*<(iostream|vector|string|algorithm|random|chrono|thrust/.*|cublas.*)>"

typedef struct {
    const kb_outline *outline;
    bool device_only;
    GHashTable *definers; /* For each name not yet followed, a GPtrArray of items. */
    GHashTable *kept;
    GQueue unread;
} search;

static bool is_host_code(const kb_item *item)
{
    if (item->kind == KB_ITEM_IMPORT)
        return !item->is_own_header && !kb_code_has(DEVICE_HEADER, item->text);
    if (item->kind == KB_ITEM_DECLARATION &&
        kb_code_has(
            "\\b(typedef|using|namespace|struct|class|union|enum)\\b|\\A[^(]*\\bconst\\b[^(]*=",
            item->code))
        return kb_code_has("\\busing\\s+namespace\\s+std\\b", item->code);
    /* A macro may stand for __device__. */
    return item->kind != KB_ITEM_MACRO &&
           !kb_code_has(DEVICE_CODE "|\\A[^(]*\\b[A-Z_]*(DEVICE|HD|INLINE)", item->code);
}

static void keep(search *state, const kb_item *item)
{
    if (!(state->device_only && item->kind < KB_ITEM_OPEN && is_host_code(item)) &&
        g_hash_table_add(state->kept, (void *)item))
        g_queue_push_tail(&state->unread, (void *)item);
}

/* A Python function's own names hide the file's, which scripts often reuse for their tests. */
static GPtrArray *locals_of(const kb_item *item)
{
    GPtrArray *locals = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *list = g_strndup(item->code + item->parameters, item->body - item->parameters);
    g_autofree char *inside = kb_code_skeleton(*list ? list + 1 : list);
    g_autofree char *body = kb_code_skeleton(item->code + item->body);
    if (kb_code_has("^class\\b|\\bglobal\\b", item->code))
        return locals;
    kb_code_find_all("(?:\\A|,)[\\s*]*(\\w+)", inside, locals);
    kb_code_find_all(KB_PYTHON_TARGET, body, locals);
    kb_code_find_all("\\bfor\\s+(\\w+)\\s+in\\b", item->code + item->body, locals);
    return locals;
}

static void follow(search *state, const char *code, GPtrArray *locals)
{
    const char *at = code;
    for (char *name; (name = kb_code_next_free_name(code, &at)); g_free(name)) {
        GPtrArray *items = g_hash_table_lookup(state->definers, name);
        if (!items || (locals && g_ptr_array_find_with_equal_func(locals, name, g_str_equal, NULL)))
            continue;
        KB_EACH(kb_item, item, items)
            keep(state, item);
        g_hash_table_remove(state->definers, name);
    }
}

static void follow_all(search *state)
{
    for (const kb_item *item; (item = g_queue_pop_head(&state->unread));) {
        bool scoped =
            state->outline->language == KB_LANGUAGE_PYTHON && item->kind == KB_ITEM_FUNCTION;
        g_autoptr(GPtrArray) locals = scoped ? locals_of(item) : NULL;
        follow(state, item->code, locals);
    }
}

/* Keeps the lines around each group that holds something kept. */
static void keep_groups(search *state)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    KB_EACH(kb_item, item, state->outline->items) {
        if (item->kind == KB_ITEM_OPEN || item->kind == KB_ITEM_ELSE)
            g_ptr_array_add(lines, item);
        bool wanted = item->kind < KB_ITEM_OPEN && g_hash_table_contains(state->kept, item);
        for (guint i = lines->len; wanted && i-- > 0;)
            keep(state, lines->pdata[i]);
        while (item->kind == KB_ITEM_CLOSE && lines->len) {
            const kb_item *line = g_ptr_array_remove_index(lines, lines->len - 1);
            if (line->kind == KB_ITEM_ELSE)
                continue;
            if (g_hash_table_contains(state->kept, line))
                keep(state, item);
            break;
        }
    }
}

static char *join_kept(const search *state)
{
    GString *text = g_string_new(NULL);
    bool spaced = false;
    KB_EACH(kb_item, item, state->outline->items) {
        if (!g_hash_table_contains(state->kept, item))
            continue;
        bool long_item = item->kind == KB_ITEM_FUNCTION || strchr(item->text, '\n');
        g_autofree char *lines =
            kb_code_replace("\\r|\\A\\n+|(?i)^\\s*(//|#)\\W*kband\\s*:(?!:).*\\n", item->text, "");
        g_string_append_printf(text, "%s%s\n", text->len && (spaced || long_item) ? "\n" : "",
                               lines);
        spaced = long_item;
    }
    return g_string_free(text, false);
}

static bool is_always_needed(const kb_outline *outline, const kb_item *item)
{
    if (outline->language == KB_LANGUAGE_PYTHON)
        return item->kind == KB_ITEM_IMPORT && kb_code_has("__future__|\\*", item->code);
    return item->kind == KB_ITEM_IMPORT ||
           kb_code_has("\\A\\s*using\\s+namespace\\b", item->code) ||
           (item->kind == KB_ITEM_FUNCTION && !item->names->len);
}

char *kb_excerpt(const kb_outline *outline, const char *uses, bool device_only, bool *partial)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) definers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    search state = {outline, device_only, definers, kept, G_QUEUE_INIT};
    KB_EACH(kb_item, item, outline->items) {
        KB_EACH(char, name, item->names) {
            if (!g_hash_table_contains(definers, name))
                g_hash_table_insert(definers, name, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(definers, name), item);
        }
        if (is_always_needed(outline, item))
            keep(&state, item);
    }
    follow(&state, uses, NULL);
    /* A group's condition may need macros, which may stand in other groups. */
    do {
        follow_all(&state);
        keep_groups(&state);
    } while (state.unread.length);
    if (partial) {
        *partial = outline->has_headers;
        KB_EACH(kb_item, item, outline->items)
            *partial |= item->kind == KB_ITEM_FUNCTION && !g_hash_table_contains(kept, item);
    }
    return join_kept(&state);
}

bool kb_plan_is_program(const kb_plan *plan)
{
    if (plan->language == KB_LANGUAGE_PYTHON)
        return false;
    g_autofree char *place = kb_plan_place(plan), *code = kb_code_blank(plan->text, plan->language);
    return plan->calls_host || kb_code_has(HOST_CODE, code) ||
           kb_project_is_included_by(plan->problem->project, place, plan->text);
}

/* A model's file is all kernel. So is the user's, in CUDA that NVRTC can compile. */
static bool may_hold_more(const kb_plan *plan)
{
    const kb_problem *problem = plan->problem;
    if (plan->language == KB_LANGUAGE_CUDA)
        return false;
    g_autoptr(kb_plan) own =
        kb_plan_parse(problem, problem->file, problem->text, problem->language, NULL);
    return own && kb_plan_has_code_of(plan, own);
}

char *kb_plan_needs(const kb_plan *plan, const char *text)
{
    bool is_program = kb_plan_is_program(plan);
    if (!is_program && !may_hold_more(plan))
        return NULL;
    g_autoptr(GString) uses = g_string_new(NULL);
    KB_EACH(kb_directive, line, plan->directives) {
        /* The arguments are the problem's names, and not the code's. */
        if (kb_directive_is(line, "launch") || kb_directive_is(line, "call"))
            g_string_append_printf(uses, "%.*s ", (int)strcspn(line->text, "("), line->text);
    }
    g_autofree char *place = kb_plan_place(plan);
    bool partial = false, device_only = plan->language == KB_LANGUAGE_CUDA && !plan->calls_host;
    g_autofree char *code = NULL;
    /* A library such as CUTLASS would fill any prompt, so it stays an #include. */
    for (const int *depth = (const int[]){MOST_DEPTH, 2, 1, 0};
         *depth && (!code || strlen(code) > MOST_BYTES); depth++) {
        g_autoptr(kb_outline) outline =
            kb_outline_to_depth(place, text, plan->language, plan->problem->project, *depth);
        g_free(code);
        code = kb_excerpt(outline, uses->str, device_only, &partial);
    }
    /* A file that is nearly all kernel reads best as it is. */
    bool saves = is_program || strlen(text) > strlen(code) + LEAST_SAVED_BYTES;
    if (!partial || !uses->len || !saves)
        return NULL;
    /* These often come by way of a host header, which is left out. */
    bool lacks_bf16 = device_only && strstr(code, "nv_bfloat16") && !strstr(code, "cuda_bf16.h");
    bool lacks_f16 =
        device_only && kb_code_has("\\b(__)?half2?\\b", code) && !strstr(code, "cuda_fp16.h");
    return g_strconcat(lacks_bf16 ? "#include <cuda_bf16.h>\n" : "",
                       lacks_f16 ? "#include <cuda_fp16.h>\n" : "", code, NULL);
}

char *kb_plan_excerpt(const kb_plan *plan)
{
    g_autofree char *code = kb_plan_needs(plan, plan->text);
    if (!code)
        return g_strdup(plan->text);
    g_autofree char *lines = kb_plan_lines(plan);
    return g_strconcat(lines, code, NULL);
}

char *kb_excerpt_imports(const kb_outline *outline)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    search state = {outline, false, NULL, kept, G_QUEUE_INIT};
    KB_EACH(kb_item, item, outline->items) {
        if (item->kind == KB_ITEM_IMPORT)
            keep(&state, item);
    }
    keep_groups(&state);
    g_queue_clear(&state.unread);
    return join_kept(&state);
}
