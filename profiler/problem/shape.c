#include "common/each.h"
#include "profiler/problem/problem.h"
#include "profiler/problem/scan.h"

void kb_shape_free(void *data)
{
    kb_shape *shape = data;
    for (guint i = 0; i < shape->extent_count; i++)
        g_free(shape->extents[i].file);
    g_free(shape->extents);
    g_free(shape->label);
    g_string_free(shape->data, true);
    g_free(shape->condition);
    g_hash_table_unref(shape->scope);
    g_ptr_array_unref(shape->names);
    g_free(shape);
}

static bool has_buffer(const GPtrArray *buffers, const char *name, bool inputs_only)
{
    const kb_buffer *buffer = kb_buffer_find(buffers, name);
    return buffer && (!inputs_only || buffer->role != KB_OUT);
}

/* Sets the sizes, and collects in `data` what the line says of inputs. */
static bool read_settings(const kb_problem *problem, kb_shape *shape, const char *text,
                          GHashTable *data, GError **error)
{
    g_autoptr(GPtrArray) pairs = kb_split_assignments(text, error);
    if (!pairs)
        return false;
    g_autoptr(GString) label = g_string_new(NULL);
    g_autoptr(GString) condition = g_string_new(NULL);
    for (guint i = 0; i < pairs->len; i += 2) {
        const char *name = pairs->pdata[i], *value = pairs->pdata[i + 1];
        if (kb_scope_get(shape->scope, name) || g_hash_table_contains(data, name))
            return kb_fail(error, KB_ERROR_INPUT, "`%s` is set twice", name);
        g_string_append_printf(label, "%s%s=%s", i ? " " : "", name, value);
        if (has_buffer(problem->buffers, name, true) || has_buffer(problem->scalars, name, true)) {
            g_hash_table_insert(data, g_strdup(name), g_strdup(value));
            g_string_append_printf(shape->data, "%s=%s ", name, value);
            continue;
        }
        int64_t size = 0;
        if (strcmp(name, "SM_COUNT") == 0)
            return kb_fail(error, KB_ERROR_INPUT, "the name `%s` is already taken", name);
        if (!kb_expr_integer(value, shape->scope, &size, error))
            return false;
        g_ptr_array_add(shape->names, g_strdup(name));
        kb_scope_set(shape->scope, shape->names->pdata[shape->names->len - 1], kb_integer(size));
        g_string_append_printf(condition, "%s%s == %" G_GINT64_FORMAT, condition->len ? " && " : "",
                               name, size);
    }
    shape->label = g_strdup(label->len ? label->str : "the one shape");
    shape->condition = g_strdup(condition->len ? condition->str : "true");
    return true;
}

static bool same_names(const kb_shape *first, const kb_shape *shape, GError **error)
{
    KB_EACH(char, name, first->names) {
        if (!kb_scope_get(shape->scope, name))
            return kb_fail(error, KB_ERROR_INPUT, "`%s` is missing; line %d sets it", name,
                           first->directive->line);
    }
    KB_EACH(char, name, shape->names) {
        if (!g_ptr_array_find_with_equal_func(first->names, name, g_str_equal, NULL))
            return kb_fail(error, KB_ERROR_INPUT, "`%s` is not set on line %d", name,
                           first->directive->line);
    }
    return true;
}

static bool define(kb_shape *shape, const char *name, kb_value value, GError **error)
{
    if (kb_scope_get(shape->scope, name) || strcmp(name, "SM_COUNT") == 0)
        return kb_fail(error, KB_ERROR_INPUT, "the name `%s` is already taken", name);
    kb_scope_set(shape->scope, g_intern_string(name), value);
    return true;
}

static bool define_constant(kb_shape *shape, const char *at, GError **error)
{
    g_autofree char *name = kb_scan_definition(&at, error);
    kb_value value;
    return name && kb_expr_value(at, shape->scope, &value, error) &&
           define(shape, name, value, error);
}

static bool apply_condition(kb_shape *shape, const kb_directive *directive, GError **error)
{
    double number = 0;
    if (!kb_expr_amount(directive->text, shape->scope, &number, error))
        return false;
    if (kb_directive_is(directive, "assume"))
        return number != 0 || kb_fail(error, KB_ERROR_INPUT, "%s on line %d breaks `assume %s`",
                                      shape->label, shape->directive->line, directive->text);
    *(kb_directive_is(directive, "flops") ? &shape->flops : &shape->bytes) = number;
    return number > 0 || kb_fail(error, KB_ERROR_INPUT, "%s must be over 0", directive->keyword);
}

static bool place_buffer(const kb_problem *problem, kb_shape *shape, const kb_buffer *buffer,
                         GHashTable *data, GError **error)
{
    int index = (int)shape->extent_count++;
    kb_extent *extent = &shape->extents[index];
    if (!kb_buffer_measure(buffer, shape->scope, extent, error) ||
        !kb_buffer_choose_data(buffer, g_hash_table_lookup(data, buffer->name), shape->scope,
                               extent, error))
        return false;
    if (extent->custom && !problem->suite.path)
        return kb_fail(error, KB_ERROR_INPUT, "`custom` is for suites; use an `inputs` line");
    if (buffer->role != KB_SCALAR) {
        shape->bytes += (double)extent->size_bytes * (buffer->role == KB_INOUT ? 2 : 1);
        return define(shape, buffer->name, (kb_value){.kind = KB_POINTER, .index = index}, error);
    }
    return define(shape, buffer->name, kb_scalar_draw(buffer, extent, 0), error);
}

static bool build(const kb_problem *problem, kb_shape *shape, const char *text, GError **error)
{
    g_autoptr(GHashTable) data = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!read_settings(problem, shape, text, data, error) ||
        (problem->shapes->len && !same_names(problem->shapes->pdata[0], shape, error)))
        return kb_directive_blame(problem->file, shape->directive, error);

    KB_EACH(kb_directive, line, problem->directives) {
        if (kb_directive_is(line, "const") && !define_constant(shape, line->text, error))
            return kb_directive_blame(problem->file, line, error);
    }
    for (guint i = 0; i < problem->buffers->len + problem->scalars->len; i++) {
        const kb_buffer *buffer = i < problem->buffers->len
                                      ? problem->buffers->pdata[i]
                                      : problem->scalars->pdata[i - problem->buffers->len];
        if (!place_buffer(problem, shape, buffer, data, error))
            return kb_directive_blame(problem->file, buffer->directive, error);
    }
    KB_EACH(kb_directive, line, problem->directives) {
        if (g_strv_contains((const char *const[]){"assume", "flops", "bytes", NULL},
                            line->keyword) &&
            !apply_condition(shape, line, error))
            return kb_directive_blame(problem->file, line, error);
    }
    return true;
}

kb_shape *kb_shape_new(const kb_problem *problem, const kb_directive *directive, const char *text,
                       GError **error)
{
    kb_shape *shape = g_new0(kb_shape, 1);
    shape->directive = directive;
    shape->data = g_string_new(NULL);
    shape->names = g_ptr_array_new_with_free_func(g_free);
    shape->scope = kb_scope_new(NULL);
    shape->extents = g_new0(kb_extent, problem->buffers->len + problem->scalars->len);
    if (!build(problem, shape, text, error))
        g_clear_pointer(&shape, kb_shape_free);
    return shape;
}
