#include "agent/search/propose.h"

#include "agent/search/choose.h"
#include "agent/search/consult.h"
#include "agent/search/frontier.h"
#include "agent/search/limit.h"
#include "agent/search/prompt.h"
#include "agent/search/request.h"
#include "agent/search/tune.h"
#include "common/each.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

static bool ensure_signature(kb_search *search, kb_candidate *candidate, GError **error)
{
    if (candidate->signature)
        return true;
    search->observer->activity(search->run, "profiling");
    kb_request request = kb_request_for(search->run, candidate->source);
    request.one_case = true;
    request.case_index = kb_heaviest_case(candidate->verdict);
    g_autoptr(GError) cause = NULL;
    candidate->signature =
        kb_consult_signature(search->judge, search->run->source->problem, &request, &cause);
    if (cause && cause->code < KB_ERROR_COMPILE)
        return kb_fail_with(error, cause);
    /* A kernel that fails only now and then must not stall the run: it gets a blank signature. */
    if (cause) {
        candidate->signature = cJSON_CreateObject();
        cJSON_AddBoolToObject(candidate->signature, "estimated", true);
        cJSON_AddStringToObject(candidate->signature, "why_estimated", cause->message);
    }
    return KB_SAVE(search->run->store, error, {KB_CANDIDATE_ROWS, candidate});
}

/* kb_choose, after clustering and profiling as needed. */
static bool choose(kb_search *search, const bool *available, kb_attempt *attempt, GError **error)
{
    kb_run *run = search->run;
    g_autoptr(GArray) rows = kb_frontier_recluster(run);
    if (rows->len) {
        kb_clustering *latest = run->clusterings->pdata[run->clusterings->len - 1];
        bool saved = kb_store_save(run->store, (const kb_row *)rows->data, rows->len, error);
        g_clear_pointer(&latest->assignment, cJSON_Delete);
        if (!saved)
            return false;
    }
    g_autoptr(GPtrArray) needed = kb_choice_needs(run);
    KB_EACH(kb_candidate, candidate, needed) {
        if (!ensure_signature(search, candidate, error))
            return false;
    }
    kb_choose(run, available, attempt);
    return true;
}

static bool plan_request(kb_search *search, kb_attempt *attempt, GError **error)
{
    const kb_run *run = search->run;
    if (kb_limit_is_suspected(run) && !ensure_signature(search, kb_run_best(run), error))
        return false;
    g_autofree char *reason_to_stop = kb_limit_reason(run);
    if (reason_to_stop)
        return true;
    bool shows_profile = run->policy->diagnosis || run->policy->counters;
    if (!kb_choose_repair(run, attempt) &&
        (!choose(search, NULL, attempt, error) ||
         (shows_profile &&
          !ensure_signature(search, run->candidates->pdata[attempt->parent], error))))
        return false;
    if (attempt->strategy)
        attempt->prompt = kb_prompt_request(run, attempt);
    return true;
}

/* Whether tuning this kernel under the strategy could find anything new. */
static bool has_untried_knobs(const kb_run *run, const kb_candidate *kernel, const char *strategy)
{
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->kind == KB_TUNING && g_strcmp0(attempt->strategy, strategy) == 0 &&
            (attempt->parent == kernel->id || attempt->candidate == kernel->id))
            return false;
    }
    const kb_problem *problem = run->source->problem;
    g_autoptr(kb_plan) plan =
        kb_plan_parse(problem, "", kernel->source, kb_run_language_of(run, kernel->source), NULL);
    KB_EACH(kb_knob, knob, plan->knobs) {
        /* A knob of no strategy is tuned with any, but makes work only for the first. */
        const kb_strategy *first = run->policy->strategies->pdata[0];
        if (kb_knob_is_tuned_by(knob, strategy) &&
            (!strategy || knob->strategy || strcmp(first->name, strategy) == 0))
            return true;
    }
    return false;
}

static bool plan_tuning(kb_search *search, kb_attempt *attempt, GError **error)
{
    const kb_run *run = search->run;
    const kb_candidate *best = kb_run_best(run);
    g_autofree bool *available = g_new(bool, run->policy->strategies->len);
    KB_EACH(kb_strategy, strategy, run->policy->strategies)
        available[strategy_index] = has_untried_knobs(run, best, strategy->name);
    attempt->kind = KB_TUNING;
    bool chosen = choose(search, available, attempt, error);
    attempt->parent = best->id;
    return chosen;
}

static bool has_only_edits(const kb_run *run)
{
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->kind != KB_EDIT)
            return false;
    }
    return true;
}

bool kb_propose(kb_search *search, kb_attempt **attempt, GError **error)
{
    kb_run *run = search->run;
    kb_attempt *next = g_new(kb_attempt, 1);
    *next = (kb_attempt){
        .id = (int)run->attempts->len + 1, .parent = kb_run_best(run)->id, .candidate = -1};
    bool without_model = kb_search_only_tunes(run), planned = true;
    bool opening = !without_model && has_only_edits(run) && run->policy->tune_trials &&
                   has_untried_knobs(run, kb_run_best(run), NULL);
    if (opening)
        next->kind = KB_TUNING;
    else
        planned =
            without_model ? plan_tuning(search, next, error) : plan_request(search, next, error);

    bool found = planned && (opening || next->strategy);
    planned = planned && (!found || KB_SAVE(run->store, error, {KB_ATTEMPTS, next}));
    *attempt = planned && found ? next : NULL;
    if (*attempt)
        g_ptr_array_add(run->attempts, next);
    else
        kb_record_free(KB_ATTEMPTS, next);
    return planned;
}
