#include "profiler/problem/buffer.h"

#include "profiler/problem/scan.h"

#define MAX_BUFFER_BYTES ((uint64_t)1 << 40)

void kb_buffer_free(void *data)
{
    kb_buffer *buffer = data;
    g_free(buffer->name);
    g_strfreev(buffer->dims);
    g_free(buffer->data);
    g_free(buffer);
}

static bool read_declaration(kb_buffer *buffer, const char *at, GError **error)
{
    if (!(buffer->name = kb_scan_name(&at)))
        return kb_scan_fail(at, "a name", error);
    const char *type_at = at;
    g_autofree char *type = kb_scan_name(&at);
    if (!type || !(buffer->type = kb_type_find(type))) {
        g_autofree char *names = kb_type_names();
        g_autofree char *expected = g_strdup_printf("a type (%s)", names);
        return kb_scan_fail(type_at, expected, error);
    }
    buffer->dims = buffer->role == KB_SCALAR ? g_new0(char *, 1) : kb_scan_list(&at, '[');
    if (!buffer->dims)
        return kb_scan_fail(at, "dimensions such as [rows, cols]", error);
    if (g_strv_length(buffer->dims) > KB_MAX_RANK)
        return kb_fail(error, KB_ERROR_INPUT, "a buffer has at most %d dimensions", KB_MAX_RANK);
    buffer->rtol = buffer->type->rtol;
    buffer->atol = NAN;
    if (buffer->role == KB_SCRATCH)
        buffer->data = g_strdup(kb_scan_keyword(&at, "zeroed") ? "zeroed" : "");
    else
        buffer->data = g_strchug(g_strdup(at));
    return (buffer->role != KB_OUT && buffer->role != KB_SCRATCH) || kb_scan_finish(at, error);
}

kb_buffer *kb_buffer_parse(const kb_directive *directive, kb_role role, GError **error)
{
    kb_buffer *buffer = g_new0(kb_buffer, 1);
    buffer->directive = directive;
    buffer->role = role;
    if (!read_declaration(buffer, directive->text, error))
        g_clear_pointer(&buffer, kb_buffer_free);
    return buffer;
}

bool kb_buffer_measure(const kb_buffer *buffer, kb_scope *scope, kb_extent *extent, GError **error)
{
    *extent = (kb_extent){.count = 1};
    for (; buffer->dims[extent->rank]; extent->rank++) {
        const char *text = buffer->dims[extent->rank];
        int64_t *dim = &extent->dims[extent->rank];
        if (!kb_expr_integer(text, scope, dim, error))
            return false;
        /* A plan may well need no workspace at some shapes. */
        if (*dim < (buffer->role == KB_SCRATCH ? 0 : 1))
            return kb_fail(error, KB_ERROR_INPUT, "dimension `%s` of %s is %" G_GINT64_FORMAT, text,
                           buffer->name, *dim);
        if (__builtin_mul_overflow(extent->count, *dim, &extent->count) ||
            extent->count > MAX_BUFFER_BYTES / (uint64_t)buffer->type->format.size)
            return kb_fail(error, KB_ERROR_INPUT, "%s is over the limit of 1 TiB", buffer->name);
    }
    extent->size_bytes = extent->count * (uint64_t)buffer->type->format.size;
    return true;
}

static const struct law {
    const char *name, *usage;
    kb_law law;
    guint least, most;
} laws[] = {
    {"normal", "normal(mean, deviation)", KB_NORMAL, 2, 2},
    {"range", "range(low, high)", KB_RANGE, 2, 2},
    {"values", "values(...) with 1 to 32 values", KB_VALUES, 1, KB_MAX_VALUES},
    {"offsets", "offsets(total)", KB_OFFSETS, 1, 1},
};

static bool read_law(const char **at, kb_scope *scope, kb_distribution *data, GError **error)
{
    const char *start = *at;
    const struct law *law = laws, *end = laws + G_N_ELEMENTS(laws);
    while (law < end && !kb_scan_keyword(at, law->name))
        law++;
    if (law == end)
        return kb_scan_fail(start, "data (normal, range, values, offsets, sorted, unique or file)",
                            error);
    g_auto(GStrv) arguments = kb_scan_list(at, '(');
    guint count = arguments ? g_strv_length(arguments) : 0;
    if (!arguments || count < law->least || count > law->most)
        return kb_scan_fail(start, law->usage, error);
    data->law = law->law;
    data->value_count = (int)count;
    for (guint i = 0; i < count; i++) {
        if (!kb_expr_number(arguments[i], scope, &data->values[i], error))
            return false;
    }
    return true;
}

static bool read_data(const char *at, kb_scope *scope, kb_extent *extent, GError **error)
{
    while (!kb_scan_end(&at)) {
        g_clear_pointer(&extent->file, g_free);
        if (kb_scan_keyword(&at, "sorted")) {
            extent->distribution.order = KB_SORTED;
        } else if (kb_scan_keyword(&at, "unique")) {
            extent->distribution.order = KB_UNIQUE;
        } else if (kb_scan_keyword(&at, "custom")) {
            extent->custom = true;
        } else if (kb_scan_keyword(&at, "file")) {
            g_auto(GStrv) path = kb_scan_list(&at, '(');
            if (!path || g_strv_length(path) != 1)
                return kb_scan_fail(at, "(PATH)", error);
            extent->file = g_strstrip(g_strdelimit(g_strdup(path[0]), "\"", ' '));
        } else if (!read_law(&at, scope, &extent->distribution, error)) {
            return false;
        }
    }
    return true;
}

static void use_default_law(kb_format format, double row_length, kb_distribution *data)
{
    data->law = format.kind == KB_FLOAT ? KB_NORMAL : KB_RANGE;
    data->value_count = 2;
    if (format.kind == KB_FLOAT) {
        data->values[1] = 1;
    } else if (data->order == KB_UNIQUE) {
        data->values[1] = row_length;
    } else {
        data->values[0] = format.kind == KB_SIGNED ? -100 : 0;
        data->values[1] = format.kind == KB_BOOL ? 2 : 100;
    }
}

/* Evenly spaced ones that the format tells apart, to within a factor of two for floats. */
static double values_in_range(kb_format format, double low, double high)
{
    double largest = fmax(fabs(low), fabs(high));
    return (high - low) / (format.kind == KB_FLOAT ? ldexp(largest, -1 - format.mantissa_bits) : 1);
}

static bool check_law(const kb_buffer *buffer, const kb_distribution *data, double row_length,
                      GError **error)
{
    kb_format format = buffer->type->format;
    bool whole = format.kind != KB_FLOAT;
    const char *cause = NULL;
    if (data->law == KB_NORMAL && whole)
        cause = "normal() is for floats; use range()";
    else if (data->law == KB_NORMAL && data->values[1] < 0)
        cause = "the deviation is negative";
    else if (data->law == KB_RANGE && data->values[0] >= data->values[1])
        cause = "range(low, high) needs low < high";
    else if (data->law == KB_OFFSETS && (!whole || row_length < 2 || data->values[0] < 0))
        cause = "offsets(total) needs an integer type, two elements or more, and total >= 0";
    else if (data->order != KB_ANY_ORDER && data->law != KB_NORMAL && data->law != KB_RANGE)
        cause = "sorted and unique go with normal() or range()";
    else if (data->order == KB_UNIQUE && !whole && format.size < 4)
        cause = "unique needs f32, f64 or an integer type";
    else if (data->order == KB_UNIQUE && data->law == KB_RANGE &&
             values_in_range(format, data->values[0], data->values[1]) < row_length)
        cause = "the range has too few values for a row of unique ones";
    else if (data->order == KB_UNIQUE && whole && data->values[1] - data->values[0] > 0x1p63)
        cause = "unique needs a range of at most 2^63 values";
    for (int i = 0; !cause && i < data->value_count; i++) {
        bool excluded_end = whole && data->law == KB_RANGE && i == 1;
        if (!kb_format_holds(format, (long double)data->values[i] - excluded_end))
            cause = "a value does not fit the type";
    }
    return !cause || kb_fail(error, KB_ERROR_INPUT, "data of %s: %s", buffer->name, cause);
}

bool kb_buffer_choose_data(const kb_buffer *buffer, const char *shape_data, kb_scope *scope,
                           kb_extent *extent, GError **error)
{
    if (!read_data(buffer->data, scope, extent, error) ||
        (shape_data && !read_data(shape_data, scope, extent, error)))
        return false;
    if (extent->file && buffer->role == KB_SCALAR)
        return kb_fail(error, KB_ERROR_INPUT, "a scalar cannot come from a file");
    double row_length = extent->rank ? (double)extent->dims[extent->rank - 1] : 1;
    if (extent->distribution.value_count == 0) {
        use_default_law(buffer->type->format, row_length, &extent->distribution);
        extent->default_data =
            buffer->type->format.kind == KB_FLOAT && !extent->file && !extent->custom;
    }
    return check_law(buffer, &extent->distribution, row_length, error);
}

char *kb_extent_position(const kb_extent *extent, uint64_t index)
{
    GString *position = g_string_new("]");
    for (int axis = extent->rank - 1; axis >= 0; axis--) {
        char part[32];
        g_snprintf(part, sizeof part, "%s%" G_GUINT64_FORMAT, axis ? ", " : "",
                   index % (uint64_t)extent->dims[axis]);
        g_string_prepend(position, part);
        index /= (uint64_t)extent->dims[axis];
    }
    return g_string_free(g_string_prepend_c(position, '['), false);
}

kb_value kb_scalar_draw(const kb_buffer *scalar, const kb_extent *extent, uint64_t seed)
{
    kb_format format = scalar->type->format;
    kb_fill fill = {
        .row_length = 1, .seed = seed, .format = format, .distribution = extent->distribution};
    uint64_t bits = kb_draw_bits(&fill, 0);
    return format.kind == KB_FLOAT ? kb_real(kb_decode(format, bits)) : kb_integer((int64_t)bits);
}

const kb_buffer *kb_buffer_find(const GPtrArray *buffers, const char *name)
{
    for (guint i = 0; i < buffers->len; i++) {
        if (strcmp(((kb_buffer *)buffers->pdata[i])->name, name) == 0)
            return buffers->pdata[i];
    }
    return NULL;
}
