#include "profiler/problem/resolve.h"
#include "profiler/problem/scan.h"

enum { MAX_STRUCT_DEPTH = 8 };

void kb_step_free(void *data)
{
    kb_step *step = data;
    g_free(step->function);
    g_ptr_array_unref(step->arguments);
    g_free(step);
}

static bool read_dimensions(const char *text, kb_scope *scope, const char *what,
                            const int64_t *limits, int64_t *sizes, GError **error)
{
    const char *at = text;
    g_auto(GStrv) parts = kb_scan_keyword(&at, "dim3") ? kb_scan_list(&at, '(') : NULL;
    if (!parts)
        parts = g_strdupv((char *[]){(char *)text, NULL});
    else if (!parts[0] || g_strv_length(parts) > 3 || !kb_scan_end(&at))
        return kb_scan_fail(text, "dim3(x, y, z)", error);
    sizes[1] = sizes[2] = 1;
    for (int axis = 0; axis < 3 && parts[axis]; axis++) {
        if (!kb_expr_integer(parts[axis], scope, &sizes[axis], error))
            return false;
        if (sizes[axis] < 1 || sizes[axis] > limits[axis])
            return kb_fail(error, KB_ERROR_INPUT,
                           "%s size `%s` must be from 1 to %" G_GINT64_FORMAT "%s", what,
                           parts[axis], limits[axis], sizes[axis] < 1 ? ", and is less" : "");
    }
    return true;
}

static bool read_configuration(GStrv parts, kb_scope *scope, kb_step *step, GError **error)
{
    static const int64_t grid_limits[] = {INT32_MAX, 65535, 65535};
    static const int64_t block_limits[] = {1024, 1024, 64};
    g_autofree char *text = g_strjoinv(", ", parts);
    if (g_strv_length(parts) < 2 || g_strv_length(parts) > 3)
        return kb_scan_fail(text, "GRID, BLOCK and optionally SHARED_BYTES", error);
    if (!read_dimensions(parts[0], scope, "grid", grid_limits, step->grid, error) ||
        !read_dimensions(parts[1], scope, "block", block_limits, step->block, error) ||
        (parts[2] && !kb_expr_integer(parts[2], scope, &step->shared_bytes, error)))
        return false;
    if (step->block[0] * step->block[1] * step->block[2] > block_limits[0])
        return kb_fail(error, KB_ERROR_INPUT, "a block has at most 1024 threads");
    return (step->shared_bytes >= 0 && step->shared_bytes <= INT32_MAX) ||
           kb_fail(error, KB_ERROR_INPUT, "shared memory size `%s` is out of range", parts[2]);
}

/* An argument that is not an expression of ours is a type or uses the source's own names, so it
 * goes to the compiler with our names replaced by their values. */
static void append_template_argument(GString *name, const char *text, kb_scope *scope)
{
    int64_t integer = 0;
    if (kb_expr_integer(text, scope, &integer, NULL)) {
        g_string_append_printf(name, "%" G_GINT64_FORMAT, integer);
        return;
    }
    while (*text) {
        g_autofree char *word = g_ascii_isspace(*text) ? NULL : kb_scan_name(&text);
        const kb_value *value = word ? kb_scope_get(scope, word) : NULL;
        if (value && value->kind == KB_INTEGER)
            g_string_append_printf(name, "%" G_GINT64_FORMAT, value->integer);
        else if (word)
            g_string_append(name, word);
        else
            g_string_append_c(name, *text++);
    }
}

char *kb_step_callee(const kb_invocation *invocation, kb_scope *scope)
{
    GString *name = g_string_new(invocation->name);
    GStrv arguments = invocation->template_arguments;
    for (int i = 0; arguments && arguments[i]; i++) {
        g_string_append(name, i ? ", " : "<");
        append_template_argument(name, arguments[i], scope);
    }
    return g_string_free(g_string_append(name, !arguments ? "" : *arguments ? ">" : "<>"), false);
}

static bool read_fields(const kb_schedule *schedule, const char *text, kb_scope *scope, int depth,
                        GArray *fields, GError **error)
{
    const char *at = text;
    g_auto(GStrv) parts = depth < MAX_STRUCT_DEPTH ? kb_scan_list(&at, '{') : NULL;
    for (int i = 0; parts && parts[i]; i++) {
        if (!read_fields(schedule, parts[i], scope, depth + 1, fields, error))
            return false;
    }
    if (parts)
        return parts[0] ? kb_scan_finish(at, error) : kb_scan_fail(text, "fields", error);

    kb_value value;
    if (!kb_expr_value(text, scope, &value, error))
        return false;
    g_array_append_val(fields, value);
    if (value.kind != KB_POINTER)
        return true;
    uint64_t count = value.index < 0 ? 0 : kb_schedule_extent(schedule, value.index)->count;
    return (uint64_t)value.integer <= count ||
           kb_fail(error, KB_ERROR_INPUT, "`%s` points outside its buffer", text);
}

static bool read_arguments(const kb_schedule *schedule, GStrv arguments, kb_scope *scope,
                           kb_step *step, GError **error)
{
    if (g_strv_length(arguments) > KB_MAX_ARGUMENTS)
        return kb_fail(error, KB_ERROR_INPUT, "over %d arguments", KB_MAX_ARGUMENTS);
    bool takes_structs = kb_directive_is(step->directive, "launch");
    for (char **text = arguments; *text; text++) {
        GArray *fields = g_array_new(false, false, sizeof(kb_value));
        g_ptr_array_add(step->arguments, fields);
        if (!read_fields(schedule, *text, scope, takes_structs ? 0 : MAX_STRUCT_DEPTH, fields,
                         error))
            return false;
    }
    return true;
}

static bool read_zero(const kb_schedule *schedule, const char *at, kb_scope *scope, kb_step *step,
                      GError **error)
{
    g_autofree char *name = kb_scan_name(&at);
    const kb_value *value = name ? kb_scope_get(scope, name) : NULL;
    if (!value || value->kind != KB_POINTER || value->index < 0 || value->integer != 0 ||
        kb_schedule_buffer(schedule, value->index)->role == KB_IN)
        return kb_fail(error, KB_ERROR_INPUT, "`zero` takes an output or scratch buffer's name");
    step->zeroed = value->index;
    return kb_scan_finish(at, error);
}

static bool read_action(const kb_schedule *schedule, const char *at, kb_scope *scope, kb_step *step,
                        GError **error)
{
    if (kb_directive_is(step->directive, "zero"))
        return read_zero(schedule, at, scope, step, error);
    bool launch = kb_directive_is(step->directive, "launch");
    g_auto(kb_invocation) invocation = {0};
    if (!kb_invocation_read(&at, launch, &invocation, error))
        return false;
    step->function = kb_step_callee(&invocation, scope);
    if (schedule->plan->language != KB_LANGUAGE_CUDA && strpbrk(step->function, ":<"))
        return kb_scan_fail(step->function, "a function's name", error);
    if ((launch && !read_configuration(invocation.configuration, scope, step, error)) ||
        !read_arguments(schedule, invocation.arguments, scope, step, error))
        return false;
    step->cooperative = launch && kb_scan_keyword(&at, "cooperative");
    return kb_scan_finish(at, error);
}

bool kb_step_read(const kb_schedule *schedule, const kb_directive *directive, kb_scope *scope,
                  kb_step **step, GError **error)
{
    *step = NULL;
    g_autofree char *action = g_strdup(directive->text);
    const char *condition = kb_split_at_keyword(action, "if");
    double wanted = 1;
    if (condition && !kb_expr_number(condition, scope, &wanted, error))
        return false;
    if (wanted == 0)
        return true;
    *step = g_new0(kb_step, 1);
    (*step)->directive = directive;
    (*step)->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    if (!read_action(schedule, action, scope, *step, error))
        g_clear_pointer(step, kb_step_free);
    return *step != NULL;
}
