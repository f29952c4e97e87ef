#include "agent/export/export.h"

#include "agent/export/native.h"
#include "agent/export/python.h"
#include "agent/export/solution.h"
#include "agent/export/writer.h"
#include "agent/run/suite.h"
#include "common/each.h"
#include "profiler/source/code.h"

enum { MALLOC_ALIGNMENT_BYTES = 16 };

void kb_export_free(kb_export *export)
{
    g_free(export->name);
    g_free(export->text);
    g_free(export->check_name);
    g_free(export->check);
    g_free(export->usage);
    g_clear_pointer(&export->patch, kb_patch_free);
    g_free(export);
}

static bool as_python(kb_shipment *shipment, kb_python_form form, kb_export *export, GError **error)
{
    if (!(export->text = kb_python_module(shipment, form, error)))
        return false;
    static const char *const endings[] = {".py", "_op.py", "_model.py"};
    export->name = g_strconcat(shipment->name, endings[form], NULL);
    g_autofree char *line = kb_python_call_line(shipment);
    export->check = g_strconcat(export->text, line, NULL);
    export->check_name = g_strdup(export->name);
    g_autofree char *call = kb_code_find("call (.*)", line);
    export->usage =
        call && form != KB_AS_MODEL
            ? g_strdup_printf("import it and call %s", call)
            : g_strdup_printf("it defines %s",
                              strstr(export->text, "class ModelNew(") ? "ModelNew" : "run");
    export->cases_only =
        shipment->original->language != KB_LANGUAGE_PYTHON && !kb_native_holds_original(shipment);
    return true;
}

static bool as_source(kb_shipment *shipment, kb_export *export, GError **error)
{
    /* Only Python can hold a part that is in Python. */
    if (shipment->winner->language == KB_LANGUAGE_PYTHON)
        return as_python(shipment, KB_AS_FUNCTION, export, error);
    if ((export->cases_only = !kb_native_holds_original(shipment)))
        kb_shipment_take_all_cases(shipment);
    if (!(export->text = kb_native_source(shipment, error)))
        return false;
    export->name =
        g_strconcat(shipment->name, kb_language_suffix(shipment->winner->language), NULL);
    g_autofree char *function = g_strconcat("kband_", shipment->name, NULL);
    g_autofree char *line = kb_native_call_line(shipment, function);
    g_autofree char *parameters = kb_native_parameters(shipment);
    export->check = g_strconcat(export->text, line, NULL);
    export->check_name = g_strdup(export->name);
    export->usage = g_strdup_printf("call %s(%s)", function, parameters);
    return true;
}

static bool as_patch(kb_shipment *shipment, kb_export *export, GError **error)
{
    kb_patch *patch = export->patch = kb_patch_new(shipment, error);
    if (!patch || !(export->text = kb_patch_diff(patch, error)))
        return false;
    export->name = g_strconcat(shipment->name, ".patch", NULL);
    export->check = g_steal_pointer(&patch->check);
    export->check_name =
        g_strconcat("patched", kb_language_suffix(shipment->original->language), NULL);
    export->usage = g_strdup_printf("apply it in %s, with `git apply` or `patch -p1`", patch->root);
    return true;
}

static bool as_operator(kb_shipment *shipment, kb_export *export, GError **error)
{
    return as_python(shipment, KB_AS_OPERATOR, export, error);
}

static bool as_model(kb_shipment *shipment, kb_export *export, GError **error)
{
    return as_python(shipment, KB_AS_MODEL, export, error);
}

static bool as_solution(kb_shipment *shipment, kb_export *export, GError **error)
{
    if (!(export->text = kb_solution_json(shipment, error)))
        return false;
    export->name = g_strconcat(shipment->name, ".json", NULL);
    export->check = kb_solution_candidate(export->text);
    export->check_name = g_strconcat(export->name, ".py", NULL);
    export->usage = g_strdup("give it to the suite's evaluator as the solution");
    return true;
}

/* Each call that the judge makes is a program's first, where malloc's pages are yet to be faulted
 * in. Later calls reuse them, as this check does with scratch of the judge's. */
static void lend_warm_scratch(const kb_shipment *shipment, kb_export *export)
{
    double bytes = 0;
    const cJSON *figures = NULL, *cases = kb_json_get(shipment->verdict, "cases");
    cJSON_ArrayForEach(figures, cases)
        bytes = MAX(bytes, kb_json_number(figures, "scratch_bytes", 0));
    if (!g_str_has_suffix(export->check_name, ".c") || bytes == 0)
        return;
    g_autofree char *check = export->check;
    export->check = g_strdup_printf(
        "// kband: let kband_lent_bytes = %.0f\n// kband: scratch kband_lent u8[kband_lent_bytes]\n"
        "// kband: call kband_lend(kband_lent, kband_lent_bytes)\n"
        "static char *kband_next, *kband_last;\n"
        "static void kband_lend(char *at, long bytes) { kband_last = (kband_next = at) + bytes; }\n"
        "#define KBAND_MALLOC(n) (kband_last - kband_next < (long)(n) ? malloc(n) : (kband_next += "
        "(n)) - (n))\n"
        "#define KBAND_FREE(memory)\n#line 1\n%s",
        bytes + 256.0 * shipment->winner->scratch->len, check);
}

kb_export *kb_export_new(kb_shipment *shipment, const char *format, GError **error)
{
    static const struct format {
        const char *name, *problems; /* Each suite that it serves, and `own`. */
        bool (*write)(kb_shipment *shipment, kb_export *export, GError **error);
    } formats[] = {{"source", "own kernelbench sol", as_source},
                   {"patch", "own", as_patch},
                   {"torch", "own", as_operator},
                   {"kernelbench", "own kernelbench", as_model},
                   {"sol", "sol", as_solution}};
    const char *kind = kb_json_string(shipment->problem->task, "format", "own");
    g_autoptr(GString) others = g_string_new(NULL);
    g_autoptr(kb_export) export = g_new0(kb_export, 1);
    for (const struct format *row = formats; row < formats + G_N_ELEMENTS(formats); row++) {
        if (!strstr(row->problems, kind))
            continue;
        if (strcmp(row->name, format) == 0) {
            if (!row->write(shipment, export, error))
                return NULL;
            lend_warm_scratch(shipment, export);
            return g_steal_pointer(&export);
        }
        g_string_append_printf(others, "%s%s", others->len ? ", " : "", row->name);
    }
    if (others->len)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "the formats for %s are %s, and not %s",
                    shipment->name, others->str, format);
    else
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "a TritonBench task needs no export: the run's best file takes its place");
    return NULL;
}

cJSON *kb_export_judge(const kb_export *export, const kb_problem *problem, kb_judge *judge,
                       GError **error)
{
    kb_request request = {.file = export->check_name, .source = export->check, .own = true};
    if (!export->cases_only)
        return kb_judge_evaluate(judge, &request, error);
    g_autoptr(cJSON) verdict = NULL;
    double log_time = 0;
    for (request.one_case = true; request.case_index < (int)problem->case_count;
         request.case_index++) {
        cJSON_Delete(verdict);
        if (!kb_verdict_is_ok(verdict = kb_judge_evaluate(judge, &request, error)))
            return g_steal_pointer(&verdict);
        log_time += log(kb_json_number(verdict, "time_us", 0)) / problem->case_count;
    }
    cJSON *whole = cJSON_CreateObject();
    cJSON_AddStringToObject(whole, "verdict", "ok");
    cJSON_AddNumberToObject(whole, "time_us", exp(log_time));
    return whole;
}

/* Runs the launcher on copies that are aligned no better than they must be. */
static char *misaligning_harness(const kb_shipment *shipment)
{
    g_autofree char *parameters = kb_native_parameters(shipment);
    GString *out = g_string_new(NULL);
    g_string_printf(out, "static bool kband_misaligned(%s)\n{\n", parameters);
    g_autoptr(kb_writer) writer = kb_writer_new(
        shipment, shipment->original, &shipment->original_setting, NULL, KB_LANGUAGE_C, out);
    kb_writer_constants(writer);
    KB_EACH(kb_buffer, buffer, shipment->problem->buffers) {
        const char *name = buffer->name, *bytes = kb_writer_bytes(writer, buffer);
        kb_writer_line(writer, "KBAND_SCRATCH(char, %s_copy, %s + %d);", name, bytes,
                       MALLOC_ALIGNMENT_BYTES);
        kb_writer_line(writer, "void *%s_given = (void *)%s_;", name, name);
        kb_writer_line(writer, "%s_ = memcpy(%s_copy + %d, %s_, %s);", name, name,
                       MALLOC_ALIGNMENT_BYTES, name, bytes);
    }
    g_autofree char *arguments = kb_code_replace("[^,]*\\b(\\w+_(,|$))", parameters, "\\1");
    kb_writer_line(writer, "kband_%s(%s);", shipment->name, arguments);
    KB_EACH(kb_buffer, buffer, shipment->problem->buffers) {
        if (kb_buffer_is_output(buffer))
            kb_writer_line(writer, "memcpy(%s_given, %s_, %s);", buffer->name, buffer->name,
                           kb_writer_bytes(writer, buffer));
    }
    return g_string_free(g_string_append(out, "    return true;\n}\n"), false);
}

bool kb_export_find_alignment(kb_shipment *shipment, kb_judge *judge, GError **error)
{
    if (shipment->winner->language != KB_LANGUAGE_C)
        return true;
    int safe_bytes = shipment->alignment_bytes;
    shipment->alignment_bytes = MALLOC_ALIGNMENT_BYTES;
    g_autofree char *source = kb_native_source(shipment, error);
    if (!source)
        return false;
    g_autofree char *harness = misaligning_harness(shipment);
    g_autofree char *line = kb_native_call_line(shipment, "kband_misaligned");
    g_autofree char *check = g_strconcat(source, harness, line, NULL);
    kb_export trial = {.check_name = "misaligned.c", .check = check, .cases_only = true};
    g_autoptr(cJSON) verdict = kb_export_judge(&trial, shipment->problem, judge, error);
    if (!kb_verdict_is_ok(verdict))
        shipment->alignment_bytes = safe_bytes;
    return verdict != NULL;
}
