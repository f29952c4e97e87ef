#include "agent/search/tune.h"

#include "agent/run/policy.h"
#include "agent/search/consult.h"
#include "common/each.h"
#include "profiler/problem/resolve.h"
#include "profiler/problem/rewrite.h"
#include "strategies/tuner.h"

/* Settings compiled ahead of the one being timed. */
enum { LOOK_AHEAD = 8 };

bool kb_knob_is_tuned_by(const kb_knob *knob, const char *strategy)
{
    return knob->value_count > 1 &&
           (!strategy || !knob->strategy || strcmp(knob->strategy, strategy) == 0 ||
            strcmp(strategy, KB_NO_STRATEGY) == 0);
}

typedef struct {
    kb_judge *judge;
    const kb_problem *problem;
    const kb_plan *plan;
    kb_target target;
    kb_request request;
} case_tuning;

static void compile_ahead(const case_tuning *job, const kb_tuner *tuner)
{
    kb_setting setting = {0};
    for (size_t ahead = 0; ahead < LOOK_AHEAD && kb_tuner_ask(tuner, ahead, setting.choice);
         ahead++) {
        if (!kb_plan_allows(job->plan, &job->target, &setting))
            continue;
        kb_request request = job->request;
        g_autofree char *source = kb_plan_bake(job->plan, &setting, 1);
        request.source = source;
        kb_judge_prepare(job->judge, &request);
    }
}

static bool try_setting(const case_tuning *job, const kb_setting *setting, const kb_setting *best,
                        bool *better, GError **error)
{
    g_autofree char *source = kb_plan_bake(job->plan, setting, 1);
    g_autofree char *rival = kb_plan_bake(job->plan, best, 1);
    kb_request request = job->request;
    request.source = source;
    request.rival = rival;
    g_autoptr(cJSON) verdict = kb_consult_verdict(job->judge, job->problem, &request, error);
    *better = kb_json_number(verdict, "gain_low", 0) > 1;
    return verdict != NULL;
}

static bool tune_case(const case_tuning *job, kb_tuning *tuning, kb_setting *best, GError **error)
{
    int counts[KB_MAX_KNOBS];
    KB_EACH(kb_knob, knob, job->plan->knobs)
        counts[knob_index] = kb_knob_is_tuned_by(knob, tuning->strategy) ? knob->value_count : 1;
    g_autoptr(kb_tuner) tuner = kb_tuner_new(counts, best->choice, job->plan->knobs->len);
    kb_setting setting = {0};
    for (int trials = 0; trials < tuning->most_trials && kb_tuner_ask(tuner, 0, setting.choice);) {
        bool better = false;
        if (kb_plan_allows(job->plan, &job->target, &setting)) {
            compile_ahead(job, tuner);
            if (!try_setting(job, &setting, best, &better, error))
                return false;
            trials++;
            tuning->trials++;
        }
        kb_tuner_tell(tuner, better);
        if (better)
            *best = setting;
    }
    return true;
}

void kb_tuning_clear(kb_tuning *tuning)
{
    g_clear_pointer(&tuning->source, g_free);
    g_clear_pointer(&tuning->verdict, cJSON_Delete);
}

bool kb_tune(kb_judge *judge, const kb_problem *problem, kb_request request, kb_tuning *tuning,
             GError **error)
{
    kb_language language = problem->language;
    kb_language_of(request.file, &language, NULL);
    g_autoptr(kb_plan) plan = kb_plan_parse(problem, request.file, request.source, language, error);
    if (!plan)
        return false;
    g_autofree kb_setting *settings = g_new0(kb_setting, problem->case_count);
    bool changed = false;
    for (guint i = 0; plan->knobs->len && i < problem->case_count; i++) {
        case_tuning job = {
            judge,
            problem,
            plan,
            {problem->shapes->pdata[i], kb_json_int(kb_judge_device(judge), "sm_count", 1), NULL},
            {.file = plan->file, .one_case = true, .case_index = (int)i}};
        kb_setting before;
        if (!kb_plan_choose(plan, &job.target, &before, error))
            return false;
        settings[i] = before;
        if (!tune_case(&job, tuning, &settings[i], error))
            return false;
        changed |= memcmp(&before, &settings[i], sizeof before) != 0;
    }
    if (!changed)
        return true;
    request.source = tuning->source = kb_plan_bake(plan, settings, problem->case_count);
    tuning->verdict = kb_consult_verdict(judge, problem, &request, error);
    bool judged = tuning->verdict != NULL;
    if (!kb_verdict_is_ok(tuning->verdict))
        kb_tuning_clear(tuning);
    return judged;
}
