#include "agent/cli/load.h"
#include "agent/cli/output.h"
#include "agent/cli/trace.h"
#include "agent/run/suite.h"
#include "agent/search/tune.h"
#include "common/text.h"

/* Enough to keep every compiler busy, and well inside what the judge remembers. */
enum { COMPILE_AHEAD = 32 };

static void print_verdict(const kb_session *session, const char *file, const cJSON *verdict)
{
    if (session->options->values[KB_OPTION_JSON]) {
        g_autoptr(cJSON) line = cJSON_Duplicate(verdict, true);
        cJSON_AddStringToObject(line, "candidate", file);
        kb_print_json(line);
    } else if (kb_verdict_is_ok(verdict)) {
        g_autofree char *speed = kb_describe_speed(verdict);
        kb_print("%s: ok, %s", file, speed);
        kb_print_details(verdict);
    } else {
        kb_print("%s: %s\n  %s", file, kb_json_string(verdict, "verdict", ""),
                 kb_json_string(verdict, "message", ""));
        if (kb_json_get(verdict, "suite_verdict"))
            kb_print("  by the suite's own rule it is %s",
                     kb_json_string(verdict, "suite_verdict", ""));
        if (kb_json_get(verdict, "hidden_shape"))
            kb_print(
                "  the hidden shape is %s; an `assume` line rules out shapes that cannot occur",
                kb_json_string(verdict, "hidden_shape", ""));
    }
}

/* Replaces the verdict if a tuned setting is better and passes too. */
static bool tune(kb_judge *judge, const kb_problem *problem, kb_request request, cJSON **verdict,
                 GError **error)
{
    g_auto(kb_tuning) tuning = {.most_trials = KB_FULL_TUNING_TRIALS};
    if (!kb_tune(judge, problem, request, &tuning, error))
        return false;
    if (tuning.verdict) {
        cJSON_Delete(*verdict);
        *verdict = g_steal_pointer(&tuning.verdict);
    }
    cJSON_AddNumberToObject(*verdict, "knob_trials", tuning.trials);
    return true;
}

/* A solution's own name, else the file's. */
static char *solution_name(const char *path)
{
    g_autofree char *text = kb_text_read(path, NULL);
    g_autoptr(cJSON) solution = cJSON_Parse(text);
    return g_strdup(kb_json_string(solution, "name", path));
}

/* With no candidates, judges the problem's own kernel. */
static bool judge_problem(kb_session *session, const char *path, char *const *candidates,
                          GString *traces, GError **error)
{
    const kb_options *options = session->options;
    guint count = MAX(g_strv_length((char **)candidates), 1);
    g_auto(GStrv) files = g_new0(char *, count + 1);
    g_auto(GStrv) texts = g_new0(char *, count + 1);
    for (guint i = 0; candidates[i]; i++) {
        if (!(texts[i] = kb_candidate_read(candidates[i], &files[i], error)))
            return false;
    }
    g_autoptr(kb_source) source = kb_session_load(session, path, error);
    if (!source)
        return false;
    const kb_problem *problem = source->problem;
    if (traces && strcmp(kb_json_string(problem->task, "format", ""), "sol") != 0)
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s: --trace is for SOL-ExecBench and FlashInfer-Bench problems", path);
    if (!*candidates) {
        files[0] = g_strdup(problem->file);
        texts[0] = g_strdup(problem->text);
    }
    kb_judge *judge = kb_session_open(session, source, NULL, error);
    if (!judge)
        return false;

    for (guint i = 0, prepared = 0; i < count; i++) {
        for (; prepared < MIN(i + COMPILE_AHEAD, count); prepared++)
            kb_judge_prepare(judge,
                             &(kb_request){.file = files[prepared], .source = texts[prepared]});
        kb_request request = {.file = files[i],
                              .source = texts[i],
                              .thorough = options->values[KB_OPTION_THOROUGH],
                              .seed = options->values[KB_OPTION_REPLAY]};
        g_autoptr(cJSON) verdict = kb_judge_evaluate(judge, &request, error);
        if (!verdict || (options->values[KB_OPTION_TUNE] && kb_verdict_is_ok(verdict) &&
                         !tune(judge, problem, request, &verdict, error)))
            return false;
        const char *name = *candidates ? candidates[i] : path;
        print_verdict(session, name, verdict);
        if (!kb_verdict_is_ok(verdict))
            session->status = MAX(session->status, KB_EXIT_REJECTED);
        if (!traces)
            continue;
        g_autofree char *solution = *candidates ? solution_name(name) : g_strdup("reference");
        kb_trace_append(traces, problem->task, kb_judge_device(judge), solution, verdict);
        if (!kb_text_write(options->values[KB_OPTION_TRACE], traces->str, error))
            return false;
    }
    return true;
}

bool kb_command_judge(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    char *const *operands = options->operands;
    if (!*operands)
        return kb_fail(error, KB_ERROR_INPUT, "name a problem: kband judge PROBLEM [CANDIDATE...]");
    g_autoptr(GString) traces = options->values[KB_OPTION_TRACE] ? g_string_new(NULL) : NULL;
    if (!options->values[KB_OPTION_EACH])
        return judge_problem(session, *operands, operands + 1, traces, error);
    for (; *operands && !g_cancellable_is_cancelled(session->cancel); operands++) {
        g_autoptr(GError) cause = NULL;
        if (!judge_problem(session, *operands, (char *[]){NULL}, traces, &cause))
            kb_session_report(session, cause);
    }
    return true;
}
