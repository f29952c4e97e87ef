#include "agent/export/export.h"

#include "agent/cli/gate.h"
#include "agent/cli/output.h"
#include "agent/gate/gate.h"
#include "common/text.h"

/* False with no error when the gate accepts nothing. */
static bool choose(kb_session *session, const kb_run *run, kb_judge *judge,
                   const kb_candidate **winner, GError **error)
{
    *winner = kb_run_best(run);
    g_autoptr(kb_problem) gated = kb_gate_problem(run, error);
    if (!gated || !(*winner)->id || !kb_problem_has_gate(gated))
        return gated != NULL;
    g_autoptr(cJSON) record = kb_gate_recall(run, gated);
    if (record)
        kb_note("The gate has accepted kernel %d; `kband gate` would run it again.",
                kb_json_int(record, "candidate", 0));
    else
        record = kb_session_gate(session, run, gated, judge, error);
    *winner = run->candidates->pdata[kb_json_int(record, "candidate", 0)];
    return kb_json_bool(record, "success");
}

static bool write_export(const char *path, const char *text, GError **error)
{
    g_autofree char *there = NULL;
    if (g_file_get_contents(path, &there, NULL, NULL) && !strstr(there, KB_EXPORT_MARK))
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s is there already and is no export; give another --out", path);
    return kb_text_write(path, text, error);
}

static void print_result(const kb_session *session, const kb_shipment *shipment,
                         const kb_export *export, const char *path, cJSON *verdict)
{
    double reported_us = kb_json_number(shipment->verdict, "time_us", 0);
    double time_us = kb_json_number(verdict, "time_us", 0);
    if (session->options->values[KB_OPTION_JSON]) {
        cJSON_AddStringToObject(verdict, "path", path);
        cJSON_AddNumberToObject(verdict, "reported_us", reported_us);
        cJSON_AddNumberToObject(verdict, "fast_cases", shipment->cases->len);
        kb_print_json(verdict);
    } else if (kb_verdict_is_ok(verdict)) {
        kb_print("%s: ok, %s, where the run had %s (%+.1f%%)\n  %s", path,
                 kb_label_time(time_us).text, kb_label_time(reported_us).text,
                 100 * (time_us / reported_us - 1), export->usage);
        kb_print("  the new kernel runs at %u of %u cases, and anything else %s",
                 shipment->cases->len, shipment->problem->case_count,
                 export->cases_only ? "is refused" : "goes to the original");
        if (shipment->winner->language == KB_LANGUAGE_C && shipment->alignment_bytes > 16)
            kb_print("  it needs buffers aligned to %d bytes", shipment->alignment_bytes);
    } else {
        kb_print("%s: %s\n  %s", path, kb_json_string(verdict, "verdict", ""),
                 kb_json_string(verdict, "message", ""));
    }
}

bool kb_command_export(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    if (g_strv_length(options->operands) != 1)
        return kb_fail(error, KB_ERROR_INPUT, "name one run: kband export RUN [--format F]");
    const char *format = options->values[KB_OPTION_FORMAT];
    g_autoptr(kb_run) run = kb_run_peek(options->operands[0], error);
    if (!run || !(kb_run_best(run) ||
                  kb_fail(error, KB_ERROR_INPUT, "%s has no right kernel yet", run->folder)))
        return false;
    /* What cannot be written is found out before any judge or gate starts. */
    g_autoptr(kb_shipment) shipment = kb_shipment_new(run, kb_run_best(run), error);
    g_autoptr(kb_export) export = shipment ? kb_export_new(shipment, format, error) : NULL;
    if (!export)
        return false;
    if (!shipment->cases->len && strcmp(format, "patch") == 0) {
        kb_note("%s: the original stands, so there is nothing to patch.", run->source->name);
        session->status = KB_EXIT_REJECTED;
        return true;
    }
    const kb_candidate *winner = NULL;
    kb_judge *judge = kb_session_open_run(session, run, error);
    if (!judge || !choose(session, run, judge, &winner, error))
        return !*error;
    g_clear_pointer(&export, kb_export_free);
    g_clear_pointer(&shipment, kb_shipment_free);
    if (!(shipment = kb_shipment_new(run, winner, error)) ||
        !kb_export_find_alignment(shipment, judge, error) ||
        !(export = kb_export_new(shipment, format, error)))
        return false;
    g_autoptr(cJSON) verdict = kb_export_judge(export, shipment->problem, judge, error);
    if (!verdict)
        return false;
    g_autofree char *folder = options->from_flag[KB_OPTION_OUT]
                                  ? g_strdup(options->values[KB_OPTION_OUT])
                                  : g_build_filename(run->folder, "export", NULL);
    g_autofree char *name =
        g_strconcat(export->name, kb_verdict_is_ok(verdict) ? "" : ".rejected", NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!write_export(path, export->text, error))
        return false;
    print_result(session, shipment, export, path, verdict);
    session->status = kb_verdict_is_ok(verdict) ? 0 : KB_EXIT_REJECTED;
    return true;
}
