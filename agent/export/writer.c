#include "agent/export/writer.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

#define PYTHON_WORD                                                                                \
    "^(and|as|async|class|def|del|from|global|in|is|lambda|not|or|pass|with|yield|torch|device|"   \
    "result|self|min|max|range)$"

kb_writer *kb_writer_new(const kb_shipment *shipment, const kb_plan *plan,
                         const kb_setting *setting, const kb_shape *shape, kb_language language,
                         GString *out)
{
    const kb_problem *problem = plan->problem;
    kb_writer *writer = g_new(kb_writer, 1);
    *writer = (kb_writer){
        .plan = plan,
        .language = language,
        .out = out,
        .depth = 1,
        .known = kb_scope_new(NULL),
        .example = kb_scope_new(((kb_shape *)problem->shapes->pdata[0])->scope),
        .pointers = g_hash_table_new(g_str_hash, g_str_equal),
        .texts = g_ptr_array_new_with_free_func(g_free),
    };
    KB_EACH(char, size, kb_sizes_of(problem)) {
        if (shape)
            kb_scope_set(writer->known, size, *kb_scope_get(shape->scope, size));
    }
    if (shape || !shipment->on_gpu)
        kb_scope_set(writer->known, "SM_COUNT",
                     kb_integer(kb_shipment_target(shipment, shape).sm_count));
    KB_EACH(kb_knob, knob, plan->knobs)
        kb_scope_set(writer->known, knob->name,
                     kb_integer(knob->values[setting->choice[knob_index]]));
    kb_scope_set(writer->example, "SM_COUNT", kb_integer(1));
    kb_scope_merge(writer->example, writer->known);
    KB_EACH(kb_buffer, buffer, problem->buffers)
        g_hash_table_add(writer->pointers, buffer->name);
    KB_EACH(kb_buffer, buffer, plan->scratch)
        g_hash_table_add(writer->pointers, buffer->name);
    return writer;
}

void kb_writer_free(kb_writer *writer)
{
    g_hash_table_unref(writer->known);
    g_hash_table_unref(writer->example);
    g_hash_table_unref(writer->pointers);
    g_ptr_array_unref(writer->texts);
    g_free(writer);
}

static const char *keep(kb_writer *writer, char *text)
{
    g_ptr_array_add(writer->texts, text);
    return text;
}

const char *kb_writer_text(kb_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(writer, text);
}

void kb_writer_line(kb_writer *writer, const char *format, ...)
{
    g_string_append_printf(writer->out, "%*s", 4 * writer->depth, "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(writer->out, format, arguments);
    va_end(arguments);
    g_string_append_c(writer->out, '\n');
}

/* In C the mark keeps a name clear of the kernel's macros. */
char *kb_variable_of(const char *name, kb_language language)
{
    bool marked = language != KB_LANGUAGE_PYTHON || kb_code_has(PYTHON_WORD, name);
    return g_strconcat(name, marked ? "_" : "", NULL);
}

const char *kb_writer_variable(kb_writer *writer, const char *name)
{
    return keep(writer, kb_variable_of(name, writer->language));
}

char *kb_type_in(const kb_type *type, kb_language language)
{
    kb_format format = type->format;
    if (language == KB_LANGUAGE_PYTHON) {
        static const char *const spellings[][2] = {{"^f8e4m3", "torch.float8_e4m3fn"},
                                                   {"^f8e5m2", "torch.float8_e5m2"},
                                                   {"^bf", "torch.bfloat"},
                                                   {"^f", "torch.float"},
                                                   {"^i", "torch.int"},
                                                   {"^u", "torch.uint"},
                                                   {"^b", "torch.b"}};
        size_t i = 0;
        while (!kb_code_has(spellings[i][0], type->name))
            i++;
        return kb_code_replace(spellings[i][0], type->name, spellings[i][1]);
    }
    if (format.kind == KB_BOOL)
        return g_strdup("bool");
    if (language == KB_LANGUAGE_C && format.kind == KB_FLOAT && format.size < 4)
        return g_strdup_printf("uint%d_t", 8 * format.size);
    return g_strndup(type->spelling + 1, strcspn(type->spelling + 1, "|"));
}

char *kb_literal_of(kb_value value)
{
    if (value.kind == KB_INTEGER)
        return g_strdup_printf("%" G_GINT64_FORMAT, value.integer);
    g_autoptr(cJSON) number = cJSON_CreateNumber(value.real);
    g_autofree char *text = kb_json_print(number);
    return g_strconcat(text, strpbrk(text, ".e") ? "" : ".0", NULL);
}

bool kb_writer_knows(const kb_writer *writer, const char *text, kb_value *value)
{
    return kb_expr_value(text, writer->known, value, NULL) && value->kind <= KB_REAL;
}

bool kb_writer_points(const kb_writer *writer, const char *text)
{
    bool points = false;
    for (char *name; (name = kb_code_next_name(&text)); g_free(name))
        points |= g_hash_table_contains(writer->pointers, name);
    return points;
}

static const char *translate_name(kb_writer *writer, const char *name, bool is_called)
{
    bool python = writer->language == KB_LANGUAGE_PYTHON;
    const kb_value *value = kb_scope_get(writer->known, name);
    if (value) {
        const char *literal = keep(writer, kb_literal_of(*value));
        return kb_writer_text(writer, *literal == '-' ? "(%s%s)" : "%s%s", literal,
                              !python && value->kind == KB_INTEGER ? "LL" : "");
    }
    if (is_called && strcmp(name, "sizeof") != 0)
        return kb_writer_text(writer, "%s%.4s", python ? "_kband_" : "kband_", name);
    if (strcmp(name, "SM_COUNT") == 0)
        return python ? "torch.cuda.get_device_properties(device).multi_processor_count"
                      : "kband_export::sm_count()";
    if (strcmp(name, "CUDA_STREAM") == 0)
        return "stream";
    if (kb_code_has("^(NULL|nullptr)$", name))
        return python ? "None" : "NULL";
    bool is_ours = kb_scope_get(writer->example, name) || kb_writer_points(writer, name);
    return is_ours ? kb_writer_variable(writer, name) : kb_writer_text(writer, "%s", name);
}

static const char *in_python(kb_writer *writer, const char *original, const char *text)
{
    static const char *const spellings[][2] = {
        {"&&", " and "}, {"\\|\\|", " or "}, {"!(?!=)", " not "}, {"(?<=[\\d.])[fFuUlL]+\\b", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        text = keep(writer, kb_code_replace(spellings[i][0], text, spellings[i][1]));
    if (kb_writer_points(writer, original))
        text = keep(writer, kb_code_replace("^(\\w+)\\s*\\+\\s*(.*)", text, "\\1.view(-1)[\\2 :]"));
    kb_value example;
    if (kb_expr_value(original, writer->example, &example, NULL) && example.kind == KB_REAL)
        return text;
    return keep(writer, kb_code_replace("/", text, "//"));
}

const char *kb_writer_expression(kb_writer *writer, const char *text)
{
    kb_value value;
    if (kb_writer_knows(writer, text, &value))
        return keep(writer, kb_literal_of(value));
    GString *translated = g_string_new(NULL);
    const char *done = text, *at = text;
    for (char *name; (name = kb_code_next_free_name(text, &at)); g_free(name), done = at) {
        g_string_append_len(translated, done, at - strlen(name) - done);
        g_string_append(translated, translate_name(writer, name, at[strspn(at, " ")] == '('));
    }
    const char *whole = keep(writer, g_string_free(g_string_append(translated, done), false));
    return writer->language == KB_LANGUAGE_PYTHON ? in_python(writer, text, whole) : whole;
}

const char *kb_writer_dimensions(kb_writer *writer, const kb_buffer *buffer, const char *between)
{
    GString *all = g_string_new(NULL);
    for (GStrv each = buffer->dims; *each; each++) {
        const char *size = kb_writer_expression(writer, *each);
        g_string_append_printf(all, kb_code_has("\\W", size) ? "%s(%s)" : "%s%s",
                               all->len ? between : "", size);
    }
    return keep(writer, g_string_free(all, false));
}

const char *kb_writer_bytes(kb_writer *writer, const kb_buffer *buffer)
{
    return kb_writer_text(writer, "(size_t)%d%s%s", buffer->type->format.size,
                          *buffer->dims ? " * " : "", kb_writer_dimensions(writer, buffer, " * "));
}

const char *kb_writer_extent(kb_writer *writer, const char *text)
{
    const char *at = text;
    g_auto(GStrv) sizes = kb_scan_keyword(&at, "dim3") ? kb_scan_list(&at, '(') : NULL;
    return sizes ? kb_writer_text(writer, "dim3(%s)",
                                  kb_writer_dimensions(writer, &(kb_buffer){.dims = sizes}, ", "))
                 : kb_writer_expression(writer, text);
}

const char *kb_writer_outputs(kb_writer *writer)
{
    g_autoptr(GString) all = g_string_new(NULL);
    KB_EACH(kb_buffer, buffer, writer->plan->problem->buffers) {
        if (buffer->role == KB_OUT)
            g_string_append_printf(all, "%s%s", all->len ? ", " : "",
                                   kb_writer_variable(writer, buffer->name));
    }
    return kb_writer_text(writer, "%s", all->len ? all->str : "None");
}

const char *kb_writer_tensor(kb_writer *writer, const kb_buffer *buffer)
{
    bool zeroed = buffer->role == KB_SCRATCH && *buffer->data;
    return kb_writer_text(writer, "torch.%s([%s], dtype=%s, device=device)",
                          zeroed ? "zeros" : "empty", kb_writer_dimensions(writer, buffer, ", "),
                          keep(writer, kb_type_in(buffer->type, KB_LANGUAGE_PYTHON)));
}

void kb_writer_define(kb_writer *writer, const char *definition)
{
    const char *name = keep(writer, kb_scan_definition(&definition, NULL));
    kb_value value = kb_integer(1);
    bool known = kb_writer_knows(writer, definition, &value);
    const char *text = kb_writer_expression(writer, definition);
    if (known) {
        kb_scope_set(writer->known, name, value);
    } else {
        kb_writer_line(
            writer, writer->language == KB_LANGUAGE_PYTHON ? "%s%s = %s" : "%s%s = %s;",
            (const char *const[]){"const auto ", "const __auto_type ", ""}[writer->language],
            kb_writer_variable(writer, name), text);
        kb_expr_value(definition, writer->example, &value, NULL);
    }
    if (kb_writer_points(writer, definition))
        g_hash_table_add(writer->pointers, (void *)name);
    kb_scope_set(writer->example, name, value);
}

void kb_writer_constants(kb_writer *writer)
{
    KB_EACH(kb_directive, line, writer->plan->problem->directives) {
        if (kb_directive_is(line, "const"))
            kb_writer_define(writer, line->text);
    }
}
