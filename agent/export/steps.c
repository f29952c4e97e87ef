#include "agent/export/steps.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

typedef struct {
    kb_writer *writer;
    bool python, cuda;
} context;

static const kb_buffer *buffer_named(const kb_plan *plan, const char *name)
{
    const kb_buffer *scratch = kb_buffer_find(plan->scratch, name);
    return scratch ? scratch : kb_buffer_find(plan->problem->buffers, name);
}

static void write_zero(const context *to, const kb_buffer *buffer)
{
    const char *name = kb_writer_variable(to->writer, buffer->name);
    if (to->python)
        kb_writer_line(to->writer, "%s.zero_()", name);
    else
        kb_writer_line(to->writer, "%s(%s, 0, %s%s);", to->cuda ? "cudaMemsetAsync" : "memset",
                       name, kb_writer_bytes(to->writer, buffer), to->cuda ? ", stream" : "");
}

static void write_scratch(const context *to, const kb_buffer *buffer)
{
    kb_writer *writer = to->writer;
    const char *name = kb_writer_variable(writer, buffer->name);
    g_autofree char *type = kb_type_in(buffer->type, writer->language);
    if (to->python) {
        kb_writer_line(writer, "%s = %s", name, kb_writer_tensor(writer, buffer));
        return;
    }
    kb_writer_line(writer, "KBAND_SCRATCH(%s, %s, %s);", type, name,
                   kb_writer_bytes(writer, buffer));
    if (*buffer->data)
        write_zero(to, buffer);
}

static void write_tensor_map(const context *to, const char *at)
{
    kb_writer *writer = to->writer;
    g_autofree char *name = kb_scan_definition(&at, NULL), *target = kb_scan_name(&at);
    kb_buffer box = {.dims = kb_scan_keyword(&at, "box") ? kb_scan_list(&at, '(') : NULL};
    g_auto(GStrv) swizzle = kb_scan_keyword(&at, "swizzle") ? kb_scan_list(&at, '(') : NULL;
    const char *variable = kb_writer_variable(writer, name);
    kb_scope_set(writer->example, kb_writer_text(writer, "%s", name), kb_integer(0));
    kb_writer_line(writer, "CUtensorMap %s;", variable);
    kb_writer_line(writer, "if (!kband_export::describe(&%s, %s, {%s}, {%s}, %s))", variable,
                   kb_writer_variable(writer, target),
                   kb_writer_dimensions(writer, buffer_named(writer->plan, target), ", "),
                   kb_writer_dimensions(writer, &box, ", "),
                   swizzle ? kb_writer_expression(writer, *swizzle) : "0");
    kb_writer_line(writer, "    return false;");
    g_strfreev(box.dims);
}

/* A pointer converts to whatever the parameter points to, and a struct's field may narrow. */
static const char *list_of(const context *to, GStrv items, bool in_struct)
{
    kb_writer *writer = to->writer;
    g_autoptr(GString) list = g_string_new(NULL);
    for (; *items; items++) {
        const char *at = *items;
        g_auto(GStrv) fields = kb_scan_list(&at, '{');
        bool converts = !to->python && (in_struct || kb_writer_points(writer, *items));
        g_string_append(list, list->len ? ", " : "");
        if (fields)
            g_string_append_printf(list, "{%s}", list_of(to, fields, true));
        else
            g_string_append_printf(list, converts ? "kband_pass(%s)" : "%s",
                                   kb_writer_expression(writer, *items));
    }
    return kb_writer_text(writer, "%s", list->str);
}

static void write_launch(const context *to, const char *kernel, GStrv configuration,
                         const char *arguments, bool cooperative)
{
    kb_writer *writer = to->writer;
    const char *shared = configuration[2] ? kb_writer_expression(writer, configuration[2]) : "0";
    const char *shape =
        kb_writer_text(writer, "%s, %s, %s, stream", kb_writer_extent(writer, configuration[0]),
                       kb_writer_extent(writer, configuration[1]), shared);
    if (strcmp(shared, "0") != 0 || strstr(writer->plan->text, "__cluster_dims__"))
        kb_writer_line(writer, "kband_export::allow(%s, %s);", kernel, shared);
    if (cooperative)
        kb_writer_line(writer, "kband_export::launch_together(%s, %s)(%s);", kernel, shape,
                       arguments);
    else
        kb_writer_line(writer, "%s<<<%s>>>(%s);", kernel, shape, arguments);
}

static bool is_constant(const kb_writer *writer, const char *callee)
{
    const char *at = strchrnul(callee, '<');
    bool constant = true;
    for (char *name; (name = kb_code_next_name(&at)); g_free(name))
        constant &= !kb_scope_get(writer->example, name);
    return constant;
}

static bool write_call(const context *to, const kb_directive *line, const char *at, GError **error)
{
    kb_writer *writer = to->writer;
    g_auto(kb_invocation) call = {0};
    if (!kb_invocation_read(&at, kb_directive_is(line, "launch"), &call, error))
        return false;
    g_autofree char *callee = kb_step_callee(&call, writer->known);
    if (!is_constant(writer, callee))
        return kb_fail(error, KB_ERROR_INPUT, "`%s` is not known when it is compiled", callee);
    const char *renamed = writer->callees ? g_hash_table_lookup(writer->callees, callee) : NULL;
    const char *arguments = list_of(to, call.arguments, false);
    bool has_own_stream = to->cuda && !call.configuration && !strstr(line->text, "CUDA_STREAM");
    if (has_own_stream)
        kb_writer_line(writer, "kband_export::hand_over(stream, nullptr);");
    if (call.configuration)
        write_launch(to, callee, call.configuration, arguments,
                     kb_scan_keyword(&at, "cooperative"));
    else
        kb_writer_line(writer, to->python ? "result = %s(%s)" : "%s(%s);",
                       renamed ? renamed : callee, arguments);
    if (has_own_stream)
        kb_writer_line(writer, "kband_export::hand_over(nullptr, stream);");
    return true;
}

static void open_block(const context *to, const char *keyword, const char *head)
{
    kb_writer_line(to->writer, to->python ? "%s %s:" : "%s (%s) {", keyword, head);
    to->writer->depth++;
}

static void close_block(const context *to)
{
    to->writer->depth--;
    if (!to->python)
        kb_writer_line(to->writer, "}");
}

static bool write_action(const context *to, const kb_directive *line, GError **error)
{
    g_autofree char *action = g_strdup(line->text);
    const char *condition = kb_split_at_keyword(action, "if");
    kb_value wanted = kb_integer(1);
    bool decided = !condition || kb_writer_knows(to->writer, condition, &wanted);
    if (decided && kb_value_number(wanted) == 0)
        return true;
    if (!decided)
        open_block(to, "if", kb_writer_expression(to->writer, condition));
    if (kb_directive_is(line, "zero"))
        write_zero(to, buffer_named(to->writer->plan, g_strstrip(action)));
    else if (!write_call(to, line, action, error))
        return false;
    if (!decided)
        close_block(to);
    return true;
}

static void write_requirement(const context *to, const char *condition)
{
    if (kb_writer_knows(to->writer, condition, &(kb_value){0}))
        return;
    const char *text = kb_writer_expression(to->writer, condition);
    kb_writer_line(to->writer, to->python ? "assert %s" : "if (!(%s)) return false;", text);
}

static bool write_lines(const context *to, guint *index, int loops, GError **error);

/* Known bounds are unrolled, since the counter may be a template argument. */
static bool write_loop(const context *to, guint *index, int loops, GError **error)
{
    kb_writer *writer = to->writer;
    const char *at = ((kb_directive *)writer->plan->directives->pdata[*index])->text;
    g_autofree char *named = kb_scan_definition(&at, NULL);
    const char *counter = kb_writer_text(writer, "%s", named);
    g_auto(GStrv) ends = g_strsplit(at, "..", 2);
    kb_value low, high;
    guint first = *index + 1;
    kb_scope_set(writer->example, counter, kb_integer(0));
    if (!kb_writer_knows(writer, ends[0], &low) || !kb_writer_knows(writer, ends[1], &high)) {
        const char *name = kb_writer_variable(writer, counter),
                   *from = kb_writer_expression(writer, ends[0]),
                   *until = kb_writer_expression(writer, ends[1]);
        open_block(to, "for",
                   to->python ? kb_writer_text(writer, "%s in range(%s, %s)", name, from, until)
                              : kb_writer_text(writer, "int64_t %s = %s; %s < (%s); %s++", name,
                                               from, name, until, name));
        *index = first;
        bool written = write_lines(to, index, loops + 1, error);
        close_block(to);
        return written;
    }
    for (; low.integer < high.integer; low.integer++) {
        kb_scope_set(writer->known, counter, low);
        if (!to->python)
            open_block(to, "if", "true");
        if (!write_lines(to, &(guint){first}, loops + 1, error))
            return false;
        if (!to->python)
            close_block(to);
    }
    g_hash_table_remove(writer->known, counter);
    *index = kb_plan_loop_end(writer->plan, *index);
    return true;
}

/* Stops with `*index` at the loop's `end`, or past the last line. */
static bool write_lines(const context *to, guint *index, int loops, GError **error)
{
    const kb_plan *plan = to->writer->plan;
    for (; *index < plan->directives->len; ++*index) {
        const kb_directive *line = plan->directives->pdata[*index];
        if (kb_directive_is(line, "end"))
            break;
        if (loops && kb_directive_is(line, "let"))
            kb_writer_define(to->writer, line->text);
        if (kb_directive_is(line, "tensormap"))
            write_tensor_map(to, line->text);
        if ((kb_directive_is(line, "repeat") && !write_loop(to, index, loops, error)) ||
            (kb_code_has("^(launch|call|zero)$", line->keyword) && !write_action(to, line, error)))
            return false;
    }
    return true;
}

static bool is_given(const kb_plan *plan, const kb_buffer *buffer)
{
    g_autofree char *mention = g_strdup_printf("(\\(.*|^)\\b%s\\b(?!\\s*\\()", buffer->name);
    bool given = false;
    KB_EACH(kb_directive, line, plan->directives)
        given |= kb_code_has("^(call|zero)$", line->keyword) && kb_code_has(mention, line->text);
    return given;
}

static bool is_provided(const kb_writer *writer, const kb_buffer *buffer)
{
    return writer->provided &&
           g_ptr_array_find_with_equal_func(writer->provided, buffer->name, g_str_equal, NULL);
}

static void make_outputs(kb_writer *writer)
{
    KB_EACH(kb_buffer, buffer, writer->plan->problem->buffers) {
        if (buffer->role == KB_OUT && is_given(writer->plan, buffer) &&
            !is_provided(writer, buffer))
            kb_writer_line(writer, "%s = %s", kb_writer_variable(writer, buffer->name),
                           kb_writer_tensor(writer, buffer));
    }
}

static void return_outputs(kb_writer *writer)
{
    int count = 0;
    KB_EACH(kb_buffer, buffer, writer->plan->problem->buffers) {
        if (buffer->role != KB_OUT || is_given(writer->plan, buffer))
            continue;
        if (!count)
            kb_writer_line(writer, "result = [result] if torch.is_tensor(result) else result");
        kb_writer_line(writer,
                       is_provided(writer, buffer) ? "%s.copy_(result[%d])"
                                                   : "%s = result[%d].contiguous()",
                       kb_writer_variable(writer, buffer->name), count++);
    }
    kb_writer_line(writer, "return %s", kb_writer_outputs(writer));
}

bool kb_steps_write(kb_writer *writer, GError **error)
{
    const kb_plan *plan = writer->plan;
    context to = {writer, writer->language == KB_LANGUAGE_PYTHON,
                  writer->language == KB_LANGUAGE_CUDA};
    kb_writer_constants(writer);
    for (guint i = 0; i < plan->directives->len; i++) {
        const kb_directive *line = plan->directives->pdata[i];
        if (kb_directive_is(line, "repeat"))
            i = kb_plan_loop_end(plan, i);
        else if (kb_directive_is(line, "let"))
            kb_writer_define(writer, line->text);
        else if (kb_directive_is(line, "require"))
            write_requirement(&to, line->text);
    }
    KB_EACH(kb_buffer, buffer, plan->scratch)
        write_scratch(&to, buffer);
    if (to.python)
        make_outputs(writer);
    if (!write_lines(&to, &(guint){0}, 0, error))
        return false;
    if (to.python)
        return_outputs(writer);
    else
        kb_writer_line(writer, "return true;");
    return true;
}
