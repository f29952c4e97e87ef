#include "agent/cli/gate.h"

#include "agent/cli/output.h"
#include "agent/gate/gate.h"
#include "agent/run/find.h"
#include "common/each.h"

#include <math.h>

kb_judge *kb_session_open_run(kb_session *session, const kb_run *run, GError **error)
{
    kb_judge *judge = kb_session_judge(session, kb_run_native_language(run), error);
    return judge && kb_judge_open(judge, run->source->problem, run->source->files, error) ? judge
                                                                                          : NULL;
}

static void print_trial(const kb_run *run, const cJSON *result)
{
    kb_print("%s: kernel %d, at %.2f× alone, is %s", run->source->name,
             kb_json_int(result, "candidate", 0), kb_json_number(result, "kernel_speedup", 0),
             kb_json_bool(result, "success") ? "accepted" : "rejected");
    if (kb_json_get(result, "unit_tests"))
        kb_print("  tests: %d of %d pass", kb_json_int(result, "unit_tests_passed", 0),
                 kb_json_int(result, "unit_tests", 0));
    if (kb_json_bool(result, "robust"))
        kb_print("  accuracy holds");
    const cJSON *figure = NULL, *latency = kb_json_get(result, "latency");
    cJSON_ArrayForEach(figure, latency)
        kb_print("  %s: %.3f× (95%%: %.3f–%.3f)", kb_json_string(figure, "name", ""),
                 kb_json_number(figure, "ratio", 0), kb_json_number(figure, "ratio_low", 0),
                 kb_json_number(figure, "ratio_high", 0));
    if (kb_json_get(result, "cause"))
        kb_print("  %s", kb_json_string(result, "cause", ""));
}

cJSON *kb_session_gate(kb_session *session, const kb_run *run, const kb_problem *gated,
                       kb_judge *judge, GError **error)
{
    cJSON *record = kb_gate_run(run, gated, judge, session->cancel, kb_note, error);
    if (!record)
        return NULL;
    const cJSON *result = NULL, *tried = kb_json_get(record, "tried");
    for (result = tried->child; result && !session->options->values[KB_OPTION_JSON];
         result = result->next)
        print_trial(run, result);
    if (kb_json_bool(record, "success"))
        return record;
    kb_note("%s: the original stands, since no kernel %s.", run->source->name,
            tried->child ? "passes the gate" : "is faster");
    session->status = MAX(session->status, KB_EXIT_REJECTED);
    return record;
}

/* Each run counts by the kernel that was accepted, or else by its best. */
static const cJSON *deciding_trial(const cJSON *record)
{
    const cJSON *tried = kb_json_get(record, "tried");
    return cJSON_GetArrayItem(tried,
                              kb_json_bool(record, "success") ? cJSON_GetArraySize(tried) - 1 : 0);
}

static void print_rates(const GPtrArray *records)
{
    static const char *const rates[][2] = {{"tests_pass", "pass all their tests"},
                                           {"robust", "keep their accuracy"},
                                           {"success", "succeed"}};
    kb_print("\nOf %u runs:", records->len);
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        int count = 0;
        KB_EACH(cJSON, record, records)
            count += kb_json_bool(deciding_trial(record), rates[i][0]);
        kb_print("%6.0f%%  %s", 100.0 * count / records->len, rates[i][1]);
    }
    double passed = 0, total = 0, log_sum = 0;
    KB_EACH(cJSON, record, records) {
        const cJSON *trial = deciding_trial(record);
        passed += kb_json_number(trial, "unit_tests_passed", 0);
        total += kb_json_number(trial, "unit_tests", 0);
        log_sum += kb_json_bool(trial, "success") ? log(kb_json_number(trial, "speedup", 1)) : 0;
    }
    if (total > 0)
        kb_print("%6.0f%%  of the unit tests pass", 100 * passed / total);
    kb_print("%6.3f×  end to end, with failures at 1×", exp(log_sum / records->len));
}

static cJSON *gate_folder(kb_session *session, const char *folder, GError **error)
{
    g_autoptr(kb_run) run = kb_run_peek(folder, error);
    g_autoptr(kb_problem) gated = run ? kb_gate_problem(run, error) : NULL;
    if (gated && !kb_problem_has_gate(gated)) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s: its problem has no `gate test`, `gate accuracy` or `gate latency` line",
                    folder);
        return NULL;
    }
    kb_judge *judge = gated ? kb_session_open_run(session, run, error) : NULL;
    return judge ? kb_session_gate(session, run, gated, judge, error) : NULL;
}

bool kb_command_gate(kb_session *session, GError **error)
{
    if (!session->options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT, "name a run: kband gate RUN...");
    bool as_json = session->options->values[KB_OPTION_JSON];
    g_autoptr(GPtrArray) folders = kb_find_runs(session->options->operands);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete);
    KB_EACH(char, folder, folders) {
        cJSON *record = gate_folder(session, folder, error);
        if (!record)
            return false;
        g_ptr_array_add(records, record);
        cJSON_AddStringToObject(record, "run", folder);
        if (as_json)
            kb_print_json(record);
    }
    if (!as_json && records->len > 1)
        print_rates(records);
    return true;
}
