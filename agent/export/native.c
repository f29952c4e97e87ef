#include "agent/export/native.h"

#include "agent/export/steps.h"
#include "common/assets.h"
#include "common/each.h"
#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"

#define HELPER_INCLUDE "^[ \\t]*#[ \\t]*include[ \\t]*[<\"](kband/\\w+\\.cuh)[>\"].*\\n"

typedef enum { DECLARED, PASSED, AS_PLAN } list_form;

static void add_parameter(GString *list, list_form form, const char *type, const char *name)
{
    g_string_append_printf(list, "%s%s%s%s", list->len ? ", " : "", form == DECLARED ? type : "",
                           name, form == AS_PLAN ? "" : "_");
}

static char *parameter_list(const kb_shipment *shipment, list_form form, bool with_sizes)
{
    const kb_problem *problem = shipment->problem;
    GString *list = g_string_new(NULL);
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        g_autofree char *element = kb_type_in(buffer->type, kb_native_language(shipment));
        g_autofree char *type =
            g_strconcat(buffer->role == KB_IN ? "const " : "", element, " *", NULL);
        add_parameter(list, form, type, buffer->name);
    }
    KB_EACH(kb_buffer, scalar, problem->scalars)
        add_parameter(list, form, scalar->type->format.kind == KB_FLOAT ? "double " : "int64_t ",
                      scalar->name);
    for (guint i = 0; with_sizes && i < kb_sizes_of(problem)->len; i++)
        add_parameter(list, form, "int64_t ", kb_sizes_of(problem)->pdata[i]);
    if (shipment->on_gpu)
        g_string_append(list, (const char *const[]){", cudaStream_t stream", ", stream",
                                                    ", CUDA_STREAM"}[form]);
    return g_string_free(list, false);
}

char *kb_native_parameters(const kb_shipment *shipment)
{
    return parameter_list(shipment, DECLARED, true);
}

char *kb_native_call_line(const kb_shipment *shipment, const char *function)
{
    g_autofree char *arguments = parameter_list(shipment, AS_PLAN, true);
    return g_strdup_printf("// kband: call %s(%s)\n", function, arguments);
}

GStrv kb_native_flags(const kb_shipment *shipment)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    const char *number = strchrnul(kb_json_string(shipment->device, "target", ""), '_');
    g_autofree char *code = g_strdup_printf("arch=compute%s,code=sm%s", number, number);
    if (shipment->on_gpu)
        g_strv_builder_add_many(flags, "-O3", "-std=c++20", "--expt-relaxed-constexpr", "-gencode",
                                code, NULL);
    else
        g_strv_builder_add_many(flags, "-O3", "-march=native", "-lm", NULL);
    KB_EACH(char, flag, shipment->problem->project->flags)
        g_strv_builder_add(flags, flag);
    return g_strv_builder_end(flags);
}

/* With a NULL shape it takes the sizes too. */
static bool write_function(const kb_shipment *shipment, const kb_plan *plan,
                           const kb_setting *setting, const kb_shape *shape, const char *name,
                           GString *out, GError **error)
{
    g_autofree char *parameters = parameter_list(shipment, DECLARED, !shape);
    g_string_append_printf(out, "\nstatic bool %s(%s)\n{\n", name, parameters);
    g_autoptr(kb_writer) writer =
        kb_writer_new(shipment, plan, setting, shape, plan->language, out);
    bool written = kb_steps_write(writer, error);
    g_string_append(out, "}\n");
    return written;
}

char *kb_native_harness(const kb_shipment *shipment, const char *name, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    return write_function(shipment, shipment->original, &shipment->original_setting, NULL, name,
                          out, error)
               ? g_strdup(out->str)
               : NULL;
}

bool kb_native_holds_original(const kb_shipment *shipment)
{
    g_autofree char *harness = shipment->original->language == KB_LANGUAGE_PYTHON
                                   ? NULL
                                   : kb_native_harness(shipment, "", NULL);
    return harness != NULL;
}

typedef struct {
    GString *imports, *code;
    GHashTable *helpers;
} parts;

static void add_helpers(parts *file, const char *code)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all(HELPER_INCLUDE, code, names);
    KB_EACH(char, name, names) {
        g_autofree char *path = g_strconcat("profiler/cuda/device/", name, NULL);
        if (!kb_asset(path) || !g_hash_table_add(file->helpers, (void *)kb_asset(path)))
            continue;
        add_helpers(file, kb_asset(path));
        g_autofree char *body =
            kb_code_replace(HELPER_INCLUDE "|^#pragma once\\n", kb_asset(path), "");
        g_autofree char *guard = g_strdelimit(g_ascii_strup(name, -1), "/.", '_');
        g_string_append_printf(file->imports, "#ifndef %s\n#define %s\n%s#endif\n", guard, guard,
                               body);
    }
}

/* The names that must not meet another part's, or the user's: in CUDA, a namespace holds all but
 * the macros. */
static GPtrArray *names_to_hide(const kb_outline *outline, GHashTable *macros)
{
    GPtrArray *names = g_ptr_array_new();
    KB_EACH(kb_item, item, outline->items) {
        bool is_prototype =
            item->kind == KB_ITEM_DECLARATION &&
            kb_code_has("\\A(?!\\s*typedef)[^={]*\\)\\s*;|\\A\\s*extern\\b", item->code);
        if (item->kind != KB_ITEM_MACRO && (outline->language == KB_LANGUAGE_CUDA || is_prototype))
            continue;
        KB_EACH(char, name, item->names) {
            if (item->kind == KB_ITEM_MACRO)
                g_hash_table_add(macros, name);
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, name);
        }
    }
    return names;
}

/* A pattern for the words that say where a function runs, and for the macros that hold one. */
static char *pattern_of_marks(const kb_outline *outline)
{
    GString *pattern = g_string_new("__(device|global|host)__");
    for (bool grew = true; grew;) {
        grew = false;
        KB_EACH(kb_item, item, outline->items) {
            const char *name =
                item->kind == KB_ITEM_MACRO && item->names->len ? item->names->pdata[0] : NULL;
            if (name && !kb_code_has(pattern->str, name) && kb_code_has(pattern->str, item->code)) {
                g_string_append_printf(pattern, "|\\b%s\\b", name);
                grew = true;
            }
        }
    }
    return g_string_free(pattern, false);
}

/* NVRTC takes a function with no mark for a device function, and nvcc does not. */
static char *with_device_marks(const kb_plan *plan, const char *code)
{
    if (plan->language != KB_LANGUAGE_CUDA || kb_plan_is_program(plan))
        return g_strdup(code);
    GString *marked = g_string_new(code);
    g_autoptr(kb_outline) outline = kb_outline_new("", code, plan->language, NULL);
    g_autofree char *marks = pattern_of_marks(outline);
    for (guint i = outline->items->len; i-- > 0;) {
        const kb_item *item = outline->items->pdata[i];
        g_autofree char *head = g_strndup(item->code, item->body);
        g_autofree char *lead =
            kb_code_find("\\A(\\s*(?:template\\s*(<(?:[^<>]|(?2))*>)\\s*)?)", head);
        if (item->kind == KB_ITEM_FUNCTION && !kb_code_has(marks, head))
            g_string_insert(marked, (gssize)(item->offset + strlen(lead)), "__device__ ");
    }
    return g_string_free(marked, false);
}

/* One kernel file, with a function for each of its cases; with `variant` -1, the original. */
static bool add_part(const kb_shipment *shipment, int variant, parts *file, GError **error)
{
    const kb_plan *plan = variant < 0 ? shipment->original : shipment->winner;
    const kb_setting *setting = variant < 0
                                    ? &shipment->original_setting
                                    : &g_array_index(shipment->settings, kb_setting, variant);
    g_autofree char *whole = kb_shipment_code(plan, setting),
                    *ended = g_strconcat(whole, "\n", NULL);
    add_helpers(file, ended);
    g_autofree char *plain =
        kb_code_replace(HELPER_INCLUDE "|extern\\s*\"C\"\\s+(?=__global__)", ended, "");
    g_autofree char *code = with_device_marks(plan, plain);
    g_autoptr(kb_outline) outline = kb_outline_new("", code, plan->language, NULL);
    g_autofree char *imports = kb_excerpt_imports(outline);
    if (!strstr(file->imports->str, imports))
        g_string_append(file->imports, imports);

    GString *out = file->code;
    g_autofree char *part = variant < 0
                                ? g_strdup_printf("kband_%s_original", shipment->name)
                                : g_strdup_printf("kband_%s_%d", shipment->name, variant + 1);
    g_autoptr(GHashTable) macros = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) hidden = names_to_hide(outline, macros);
    g_string_append_printf(out, "\n// ---- %s\n\n",
                           variant < 0 ? "The original" : "The faster kernel");
    KB_EACH(char, name, hidden) {
        g_string_append_printf(out, "#pragma push_macro(\"%s\")\n#undef %s\n", name, name);
        if (!g_hash_table_contains(macros, name))
            g_string_append_printf(out, "#define %s %s_%s\n", name, part, name);
    }
    if (shipment->on_gpu)
        g_string_append_printf(out, "namespace {\nnamespace %s {\n", part);
    g_string_append_printf(out, "\n%s", code);
    g_autoptr(GString) exported = g_string_new(NULL);
    for (int i = variant < 0 ? -1 : 0; i < (variant < 0 ? 0 : (int)shipment->cases->len); i++) {
        const kb_fast_case *each = i < 0 ? NULL : &g_array_index(shipment->cases, kb_fast_case, i);
        g_autofree char *name = i < 0 ? g_strdup_printf("kband_%s_any", shipment->name)
                                      : g_strdup_printf("kband_%s_case%d", shipment->name, i + 1);
        if (each && (int)each->variant != variant)
            continue;
        if (!write_function(shipment, plan, setting, each ? each->shape : NULL, name, out, error))
            return false;
        g_string_append_printf(exported, "using %s::%s;\n", part, name);
    }
    if (shipment->on_gpu)
        g_string_append_printf(out, "\n}\n%s}\n", exported->str);
    KB_EACH(char, name, hidden)
        g_string_append_printf(out, "#undef %s\n#pragma pop_macro(\"%s\")\n", name, name);
    return true;
}

static void write_case_test(const kb_shipment *shipment, const kb_shape *shape, int number,
                            GString *out)
{
    const GPtrArray *buffers = shipment->problem->buffers;
    g_autofree char *condition = kb_code_replace("(\\w+) ==", shape->condition, "\\1_ ==");
    g_string_append_printf(out, "    if (%s) {\n        const kband_span spans[] = {",
                           *condition ? condition : "true");
    KB_EACH(kb_buffer, buffer, buffers)
        g_string_append_printf(out, "%s{%s_, %" G_GUINT64_FORMAT ", %s}", buffer_index ? ", " : "",
                               buffer->name, shape->extents[buffer_index].size_bytes,
                               kb_buffer_is_output(buffer) ? "true" : "false");
    g_autofree char *arguments = parameter_list(shipment, PASSED, false);
    g_autofree char *trip =
        shipment->tripwire ? g_strdup_printf("(_Exit(!remove(%s)), true) && ", shipment->tripwire)
                           : g_strdup("");
    g_string_append_printf(out,
                           "};\n        return kband_laid_out(spans, %u, %d) &&\n"
                           "               %skband_%s_case%d(%s);\n    }\n",
                           buffers->len, shipment->alignment_bytes, trip, shipment->name, number,
                           arguments);
}

static void write_dispatch(const kb_shipment *shipment, GString *out)
{
    g_autofree char *parameters = kb_native_parameters(shipment);
    g_string_append_printf(out,
                           "\n// False, with nothing done, unless all is as it was when the kernel "
                           "was checked and timed.\nstatic inline bool kband_%s_fast(%s)\n{\n",
                           shipment->name, parameters);
    const char *target = strchrnul(kb_json_string(shipment->device, "target", ""), '_');
    if (shipment->on_gpu)
        g_string_append_printf(out,
                               "    if (!kband_export::runs_on(%d, %d))\n        return false;\n",
                               (int)g_ascii_strtoll(target + (*target != '\0'), NULL, 10),
                               kb_shipment_target(shipment, NULL).sm_count);
    int number = 0;
    KB_EACH_FAST_CASE(each, shipment)
    {
        if (shipment->winner->language != KB_LANGUAGE_PYTHON)
            write_case_test(shipment, each->shape, ++number, out);
    }
    g_string_append(out, "    return false;\n}\n");
}

static void write_launcher(const kb_shipment *shipment, bool with_original, GString *out)
{
    g_autofree char *parameters = kb_native_parameters(shipment);
    g_autofree char *arguments = parameter_list(shipment, PASSED, true);
    bool cuda = shipment->on_gpu;
    g_string_append_printf(out, "\n%s kband_%s(%s)\n{\n    if (!kband_%s_fast(%s)",
                           cuda ? "extern \"C\" cudaError_t" : "int", shipment->name, parameters,
                           shipment->name, arguments);
    if (with_original)
        g_string_append_printf(out, " &&\n        !kband_%s_any(%s)", shipment->name, arguments);
    g_string_append_printf(out, ")\n        return %s;\n    return %s;\n}\n",
                           cuda ? "cudaErrorNotSupported" : "-1",
                           cuda ? "cudaPeekAtLastError()" : "0");
}

static void add_support(const char *name, GString *out)
{
    g_autofree char *path = g_strdup_printf("agent/export/support/%s.h", name);
    g_string_append_printf(out, "\n%s", kb_asset(path));
}

static char *write_file(const kb_shipment *shipment, bool whole, GError **error)
{
    g_autoptr(GString) imports = g_string_new(NULL), code = g_string_new(NULL);
    g_autoptr(GHashTable) helpers = g_hash_table_new(NULL, NULL);
    parts file = {imports, code, helpers};
    bool with_original = whole && kb_native_holds_original(shipment);
    guint variants = shipment->winner->language == KB_LANGUAGE_PYTHON ? 0 : shipment->settings->len;
    for (int i = with_original ? -1 : 0; i < (int)variants; i++) {
        if (!add_part(shipment, i, &file, error))
            return NULL;
    }
    write_dispatch(shipment, code);
    if (whole)
        write_launcher(shipment, with_original, code);

    g_autofree char *heading = kb_shipment_heading(shipment, KB_LANGUAGE_C);
    g_auto(GStrv) flags = kb_native_flags(shipment);
    g_autofree char *joined = g_strjoinv(" ", flags);
    GString *out = g_string_new(heading);
    g_string_append_printf(out, "// %s\n// It was built with: %s\n",
                           with_original || !whole ? "Anything else goes to the original kernel."
                                                   : "The launcher refuses anything else.",
                           joined);
    g_string_append(out, shipment->tripwire ? "#include <stdio.h>\n" : "");
    add_support("common", out);
    add_support(shipment->on_gpu ? "cuda" : "c", out);
    if (shipment->on_gpu && strstr(code->str, "KBAND_SCRATCH"))
        add_support("workspace", out);
    if (strstr(code->str, "kband_export::describe"))
        add_support("tensor_map", out);
    g_string_append_printf(out, "\n%s%s", imports->str, code->str);
    return g_string_free(out, false);
}

char *kb_native_winner(const kb_shipment *shipment, GError **error)
{
    return write_file(shipment, false, error);
}

char *kb_native_source(const kb_shipment *shipment, GError **error)
{
    return write_file(shipment, true, error);
}
