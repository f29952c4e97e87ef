/* Variables, calls, and the search for a way to the function. */

#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

/* A sample of 2,000 lines with its headers takes under a tenth of the work. */
enum {
    MAX_WORK = 200000,
    MAX_DEPTH = 150,
    MAX_VARIABLES = 1000,
    BYTES_A_STEP = 32,
    BOLDNESSES = 3
};

bool kb_head_has(const kb_item *function, const char *pattern)
{
    g_autofree char *head = g_strndup(function->code, function->parameters);
    return kb_code_has(pattern, head);
}

bool kb_trace_enter(kb_trace *trace)
{
    bool found = trace->result && !trace->frame.watching;
    if (found || --trace->work_left < 0 || trace->depth == MAX_DEPTH) {
        trace->cut_short |= trace->frame.watching;
        return false;
    }
    trace->depth++;
    return true;
}

kb_term *kb_trace_leave(kb_trace *trace, kb_term *result)
{
    trace->depth--;
    return result;
}

kb_term *kb_trace_define(kb_trace *trace, kb_term *list, const char *name, kb_term *value)
{
    kb_term *variable = kb_term_new(&trace->pool, KB_TERM_VARIABLE, name);
    variable->value = value ? value : kb_term_unknown(&trace->pool);
    variable->doubt = trace->frame.doubt;
    variable->loops = trace->frame.loops;
    if (list->parts->len < MAX_VARIABLES)
        g_ptr_array_add(list->parts, variable);
    return variable;
}

/* The definitions of C's file scope are read when they are first needed. */
static void read_global(kb_trace *trace, const char *name)
{
    const GPtrArray *items = g_hash_table_lookup(trace->items, name);
    const kb_item *item = items ? items->pdata[items->len - 1] : NULL;
    const char *macro = g_hash_table_lookup(trace->outline->macros, name);
    if ((macro ? *macro == '?' : !item || item->kind != KB_ITEM_DECLARATION) ||
        !kb_trace_enter(trace))
        return;
    kb_frame frame = trace->frame;
    kb_place place = trace->pool.place;
    trace->frame = (kb_frame){trace->globals, .has_pointers = true};
    const char *at = item ? item->code : NULL;
    trace->pool.place = (kb_place){item, at};
    /* Defined first, so that it cannot lead back to itself. */
    kb_term *variable =
        kb_trace_define(trace, trace->globals, name, kb_term_new(&trace->pool, KB_TERM_WORD, name));
    trace->work_left -= (long)strlen(macro ? macro : at) / BYTES_A_STEP;
    if (macro)
        kb_trace_assign(trace, variable, kb_read_text(trace, macro));
    else
        kb_read_declaration(trace, &at, NULL);
    trace->frame = frame;
    trace->pool.place = place;
    kb_trace_leave(trace, NULL);
}

kb_term *kb_trace_find(kb_trace *trace, const char *name)
{
    kb_term *variable = kb_term_member(trace->frame.variables, name);
    if (variable)
        return variable;
    if (!trace->python && !kb_term_member(trace->globals, name))
        read_global(trace, name);
    variable = kb_term_member(trace->globals, name);
    if (variable && trace->frame.watching)
        kb_term_fix(variable->value);
    return variable ? variable : kb_term_new(&trace->pool, KB_TERM_WORD, name);
}

void kb_trace_touch(kb_trace *trace, kb_term *memory, bool reads, bool writes)
{
    if (memory->kind != KB_TERM_MEMORY || !trace->frame.watching)
        return;
    memory = kb_term_whole(memory);
    memory->read |= reads && !memory->written;
    memory->written |= writes;
}

kb_term *kb_trace_value(kb_trace *trace, kb_term *term)
{
    while (term->kind == KB_TERM_VARIABLE)
        term = term->value;
    if (term->kind != KB_TERM_ELEMENT)
        return term;
    kb_trace_touch(trace, term->value, true, false);
    kb_term *data = kb_term_whole(term->value)->value;
    return data && data->kind == KB_TERM_RANDOM ? data : kb_term_unknown(&trace->pool);
}

static bool is_target(const kb_trace *trace, const kb_term *term)
{
    return term->kind == KB_TERM_WORD && strcmp(term->text, trace->target) == 0;
}

void kb_trace_assign(kb_trace *trace, kb_term *place, kb_term *value)
{
    const kb_frame *frame = &trace->frame;
    while (place->kind == KB_TERM_VARIABLE &&
           (place->value->kind == KB_TERM_VARIABLE || place->value->kind == KB_TERM_ELEMENT))
        place = place->value;
    if (place->kind == KB_TERM_ELEMENT) {
        kb_trace_touch(trace, place->value, false, true);
        if (!frame->watching)
            kb_term_whole(place->value)->value = value;
    }
    if (place->kind != KB_TERM_VARIABLE || is_target(trace, place->value))
        return;
    const kb_term *old = place->value;
    bool is_set = old->kind && old->number.kind != KB_POINTER && !is_target(trace, value);
    if (is_set && frame->doubt > place->doubt)
        return;
    if (is_set && frame->loops > place->loops && value->kind != KB_TERM_MEMORY)
        value = kb_term_unknown(&trace->pool);
    if (!place->is_pointer)
        value = kb_convert(trace, place->type, value);
    if (value->kind == KB_TERM_MEMORY && !value->type && kb_element_type(place->type, NULL))
        value->type = place->type;
    if (value->unnamed || (value->kind == KB_TERM_MEMORY && !*value->text))
        value->text = place->text;
    value->unnamed = false;
    bool needs_name = value->kind < KB_TERM_NAMED && !frame->watching && !place->is_pointer;
    place->value = needs_name ? kb_term_named(&trace->pool, place->text, value) : value;
}

static void bind_python(kb_trace *trace, const char *at, const kb_term *arguments, guint position)
{
    const char *name = kb_pool_keep(&trace->pool, kb_scan_name(&at));
    if (!name)
        return;
    kb_term *given = kb_term_member(arguments, name);
    if (!given &&
        (given = kb_term_part(&trace->pool, arguments, position))->kind == KB_TERM_VARIABLE)
        given = kb_term_unknown(&trace->pool);
    const char *fallback = kb_skip_to(at, "=");
    kb_term *variable = kb_trace_define(trace, trace->frame.variables, name, NULL);
    variable->is_pointer = !*fallback && !kb_code_has("\\A\\s*:\\s*(int|float|bool|str)\\b", at);
    variable->type = kb_code_has("\\A\\s*:\\s*int\\b", at) ? "long" : NULL;
    /* Only Python has a constant that need not be passed. */
    variable->is_const = *fallback && !given->kind;
    given = variable->is_const ? kb_read_text(trace, fallback + 1) : kb_trace_value(trace, given);
    variable->value = given->kind ? given : kb_term_named(&trace->pool, name, given);
}

/* Keeps the parameters as they are on entry. A pointer of unknown origin is still a buffer. */
static void note_call(kb_trace *trace, guint template_count, kb_term *launch, kb_place call)
{
    trace->templates = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    trace->parameters = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    trace->launch = launch;
    trace->call = call;
    KB_EACH(kb_term, variable, trace->frame.variables->parts) {
        kb_term *value = kb_trace_value(trace, variable);
        if (variable->is_pointer && value->kind != KB_TERM_MEMORY && !value->known &&
            (!trace->python || value->kind <= KB_TERM_NAMED))
            value = variable->value = kb_term_new(&trace->pool, KB_TERM_MEMORY, "");
        /* A view of a tensor is passed as a tensor of its own. */
        value->base = trace->python ? NULL : value->base;
        kb_term *copy = kb_trace_define(
            trace, variable_index < template_count ? trace->templates : trace->parameters,
            variable->text, value);
        copy->type = variable->type;
        copy->is_pointer = variable->is_pointer;
        copy->is_const = variable->is_const;
    }
    trace->frame.watching = true;
}

static GStrv parameters_of(const kb_item *item, const char **at)
{
    *at = item->kind == KB_ITEM_MACRO ? strchrnul(item->code, '(') : item->code + item->parameters;
    GStrv parameters = kb_scan_list(at, '(');
    return parameters ? parameters : g_new0(char *, 1);
}

static bool is_kernel(const kb_item *item)
{
    return (strstr(item->code, "__global__") || strchr(item->code, '@')) &&
           kb_head_has(item, KB_KERNEL_HEAD);
}

/* Of overloads, a kernel for a launch, and then one with as many parameters. */
static const kb_item *choose(kb_trace *trace, const char *name, guint count, bool launched)
{
    const GPtrArray *items = g_hash_table_lookup(trace->items, name);
    bool is_macro = g_strcmp0(g_hash_table_lookup(trace->outline->macros, name), "?") == 0;
    const kb_item *chosen = NULL;
    int best = 0;
    for (guint i = 0; items && i < items->len; i++) {
        const kb_item *item = items->pdata[i];
        if (item->kind != KB_ITEM_FUNCTION && !(is_macro && item->kind == KB_ITEM_MACRO))
            continue;
        const char *at = NULL;
        g_auto(GStrv) parameters = parameters_of(item, &at);
        trace->work_left -= 1 + (long)strlen(item->code) / BYTES_A_STEP;
        int fit = 2 * (is_kernel(item) == launched) + (g_strv_length(parameters) == count);
        chosen = fit >= best ? item : chosen;
        best = MAX(best, fit);
    }
    return chosen;
}

kb_term *kb_trace_call(kb_trace *trace, const kb_term *function, kb_term *arguments,
                       kb_term *launch)
{
    const kb_item *item = choose(trace, function->text, arguments->parts->len, launch);
    if (!item)
        return NULL;
    bool on_device = is_kernel(item);
    bool arrives = is_target(trace, function) && !trace->parameters && on_device == trace->launches;
    for (const kb_frame *outer = &trace->frame; outer; outer = outer->caller) {
        if (outer->function == item) {
            trace->cut_short |= trace->frame.watching;
            return kb_term_unknown(&trace->pool);
        }
    }
    if ((on_device && !arrives && !trace->frame.watching) || !kb_trace_enter(trace))
        return kb_term_unknown(&trace->pool);
    kb_frame caller = trace->frame, *frame = &trace->frame;
    kb_place call = trace->pool.place;
    guint condition_count = trace->conditions->parts->len;
    frame->variables = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    frame->function = item;
    frame->caller = &caller;
    frame->result = NULL;
    frame->entry_doubt = frame->doubt;
    frame->has_pointers |= on_device;
    /* A macro sees the variables where it is used. */
    if (item->kind == KB_ITEM_MACRO)
        g_ptr_array_extend(frame->variables->parts, caller.variables->parts, NULL, NULL);
    else
        trace->pool.place = (kb_place){item, item->code + item->parameters};
    kb_bind_templates(trace, item, function);
    guint template_count = frame->variables->parts->len;
    const char *at = NULL;
    g_auto(GStrv) parameters = parameters_of(item, &at);
    for (guint i = 0; parameters[i]; i++) {
        const char *text = parameters[i];
        kb_term *argument = kb_term_part(&trace->pool, arguments, i);
        if (trace->python)
            bind_python(trace, text, arguments, i);
        else if (item->kind == KB_ITEM_MACRO)
            kb_trace_define(trace, frame->variables, kb_pool_format(&trace->pool, "%s", text),
                            argument);
        else if (!kb_read_declaration(trace, &text, argument) && strcmp(text, "void") != 0)
            kb_trace_define(trace, frame->variables, "unnamed", NULL);
    }
    if (arrives)
        note_call(trace, template_count, launch, call.item ? call : trace->pool.place);

    const char *body = item->code + item->body;
    if (item->kind == KB_ITEM_MACRO)
        frame->result = kb_read_text(trace, at);
    else if (trace->python)
        kb_walk_python(trace, body + (*body == ':'), strchr(body, '\0'));
    else
        kb_walk_c(trace, &body, true);
    kb_term *result = frame->result ? frame->result : kb_term_unknown(&trace->pool);
    if (arrives)
        trace->result = result;
    /* What the launcher of another kernel insists on does not bind this one. */
    if (!trace->parameters && strstr(item->code, "<<<"))
        g_ptr_array_set_size(trace->conditions->parts, (int)condition_count);
    if (result->kind == KB_TERM_MEMORY && !caller.watching && !trace->result)
        result->place = call;
    trace->frame = caller;
    trace->pool.place = call;
    return kb_trace_leave(trace, result);
}

static void start_at(kb_trace *trace, const char *function)
{
    if (trace->parameters)
        return;
    g_ptr_array_set_size(trace->conditions->parts, 0);
    trace->pool.place = (kb_place){0};
    kb_trace_call(trace, kb_term_new(&trace->pool, KB_TERM_WORD, function),
                  kb_term_new(&trace->pool, KB_TERM_LIST, ""), NULL);
}

static void start_program(kb_trace *trace)
{
    if (!trace->python)
        start_at(trace, "main");
    KB_EACH(kb_item, item, trace->outline->items) {
        trace->pool.place.item = item;
        if (trace->python && item->kind == KB_ITEM_DECLARATION)
            kb_walk_python(trace, item->code, strchr(item->code, '\0'));
    }
}

/* Callers tend to follow what they call, so the last function knows most. */
static void start_elsewhere(kb_trace *trace)
{
    if (trace->python)
        start_program(trace);
    for (guint i = trace->outline->items->len; i-- > 0 && trace->work_left > 0;) {
        const kb_item *item = trace->outline->items->pdata[i];
        const char *name = kb_item_name(item);
        if (item->kind == KB_ITEM_FUNCTION && name && strcmp(name, trace->target) != 0)
            start_at(trace, name);
    }
}

static void start_inside(kb_trace *trace)
{
    start_at(trace, trace->target);
}

static kb_trace *trace_from(const kb_outline *outline, const char *target,
                            void (*start)(kb_trace *), int boldness)
{
    kb_trace *trace = g_new(kb_trace, 1);
    *trace = (kb_trace){kb_pool_new(), outline, target,
                        .python = outline->language == KB_LANGUAGE_PYTHON,
                        .items = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                       (GDestroyNotify)g_ptr_array_unref)};
    KB_EACH(kb_item, item, outline->items) {
        KB_EACH(char, name, item->names) {
            if (!g_hash_table_contains(trace->items, name))
                g_hash_table_insert(trace->items, name, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(trace->items, name), item);
            trace->launches |=
                item->kind == KB_ITEM_FUNCTION && strcmp(name, target) == 0 && is_kernel(item);
        }
    }
    trace->globals = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    trace->dimensions = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    trace->conditions = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    trace->frame = (kb_frame){trace->globals, .has_pointers = !trace->python};
    trace->boldness = boldness;
    trace->work_left = MAX_WORK;
    start(trace);
    return trace;
}

static int count_unknowns(const kb_trace *trace)
{
    if (!trace->result)
        return G_MAXINT;
    int count = !trace->launch;
    KB_EACH(kb_term, parameter, trace->parameters->parts) {
        const kb_term *value = kb_term_whole(parameter->value);
        count += value->kind == KB_TERM_MEMORY ? 2 * !value->parts->len : !value->known;
        for (guint i = 0; value->kind == KB_TERM_MEMORY && i < value->parts->len; i++)
            count += !((kb_term *)value->parts->pdata[i])->known;
    }
    return count;
}

/* Of the ways to the function, the first that leaves least unknown. */
kb_trace *kb_trace_new(const kb_outline *outline, const char *target)
{
    kb_trace *best = NULL;
    for (int way = 0; way <= 2 * BOLDNESSES && (!best || count_unknowns(best)); way++) {
        /* Any other start would miss what main() does to the file's variables. */
        if (way == BOLDNESSES && best->result && !best->python)
            break;
        kb_trace *trace = trace_from(outline, target,
                                     way < BOLDNESSES       ? start_program
                                     : way < 2 * BOLDNESSES ? start_elsewhere
                                                            : start_inside,
                                     way % BOLDNESSES);
        kb_trace *worse = best && count_unknowns(best) <= count_unknowns(trace) ? trace : best;
        best = worse == trace ? best : trace;
        g_clear_pointer(&worse, kb_trace_free);
    }
    return best;
}

void kb_trace_free(kb_trace *trace)
{
    kb_pool_clear(&trace->pool);
    g_hash_table_unref(trace->items);
    g_free(trace);
}
