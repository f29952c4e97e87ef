#include "agent/cli/load.h"
#include "agent/cli/output.h"
#include "agent/run/suite.h"
#include "agent/search/choose.h"
#include "common/each.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

static void print_case(const kb_session *session, const kb_policy *policy, const cJSON *figures,
                       const cJSON *signature)
{
    g_autofree bool *open = g_new(bool, policy->strategies->len);
    memset(open, true, policy->strategies->len);
    kb_mask_strategies(policy, signature, open);
    g_autoptr(cJSON) line = cJSON_Duplicate(figures, true);
    cJSON *names[] = {cJSON_AddArrayToObject(line, "masked"),
                      cJSON_AddArrayToObject(line, "unmasked")};
    g_autoptr(GString) list = g_string_new(NULL);
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        cJSON_AddItemToArray(names[open[strategy_index]], cJSON_CreateString(strategy->name));
        if (open[strategy_index])
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", strategy->name);
    }
    g_autofree char *diagnosis = kb_diagnose(figures, signature);
    if (session->options->values[KB_OPTION_JSON]) {
        kb_json_set(line, "signature", cJSON_Duplicate(signature, true));
        cJSON_AddStringToObject(line, "diagnosis", diagnosis);
        kb_print_json(line);
        return;
    }
    kb_print("%s", diagnosis);
    kb_print("Throughput: %s %.0f%%, DRAM %.0f%% and L2 %.0f%% of peak%s%s.",
             kb_json_int(figures, "block_size", 0) ? "SM" : "arithmetic",
             kb_json_number(signature, "sm", 0), kb_json_number(signature, "dram", 0),
             kb_json_number(signature, "l2", 0),
             kb_json_bool(signature, "estimated") ? ", estimated because " : "",
             kb_json_string(signature, "why_estimated", ""));
    kb_print("Strategies left unmasked: %s.", list->str);
}

bool kb_command_profile(kb_session *session, GError **error)
{
    char *const *operands = session->options->operands;
    if (!operands[0] || g_strv_length((char **)operands) > 2)
        return kb_fail(error, KB_ERROR_INPUT, "usage: kband profile PROBLEM [CANDIDATE]");
    g_autoptr(GHashTable) method =
        kb_method_gather(session->options->values[KB_OPTION_POLICY], error);
    g_autoptr(kb_policy) policy = method ? kb_policy_parse(method, error) : NULL;
    g_autoptr(kb_source) source = policy ? kb_session_load(session, operands[0], error) : NULL;
    if (!source)
        return false;
    g_autofree char *file = operands[1] ? NULL : g_strdup(source->problem->file);
    g_autofree char *text =
        file ? g_strdup(source->problem->text) : kb_candidate_read(operands[1], &file, error);
    kb_judge *judge = text ? kb_session_open(session, source, NULL, error) : NULL;
    kb_request request = {.file = file, .source = text};
    g_autoptr(cJSON) verdict = judge ? kb_judge_evaluate(judge, &request, error) : NULL;
    if (!verdict)
        return false;
    if (!kb_verdict_is_ok(verdict)) {
        kb_note("%s: %s: %s", file, kb_json_string(verdict, "verdict", ""),
                kb_json_string(verdict, "message", ""));
        session->status = KB_EXIT_REJECTED;
    }

    request.one_case = true;
    const cJSON *figures = NULL, *cases = kb_json_get(verdict, "cases");
    cJSON_ArrayForEach(figures, cases) {
        g_autoptr(cJSON) signature = kb_judge_profile(judge, &request, error);
        if (!signature)
            return false;
        if (request.case_index++ && !session->options->values[KB_OPTION_JSON])
            kb_print(" ");
        print_case(session, policy, figures, signature);
    }
    return true;
}
