#include "agent/search/propose.h"

#include "agent/search/choose.h"
#include "agent/search/prompt.h"
#include "agent/search/tune.h"
#include "common/each.h"
#include "strategies/strategy.h"

/* The oldest rejected step that has repairs left and none under way or done. */
static const kb_attempt *find_repairable(const kb_run *run)
{
    g_autofree bool *repaired = g_new0(bool, run->attempts->len + 1);
    g_autofree int *depth = g_new0(int, run->attempts->len + 1);
    KB_EACH(kb_attempt, attempt, run->attempts) {
        repaired[attempt->repairs] = true;
        depth[attempt->id] = attempt->repairs ? depth[attempt->repairs] + 1 : 0;
    }
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->kind == KB_TUNING || attempt->state != KB_CREDITED || repaired[attempt->id] ||
            depth[attempt->id] >= run->policy->repairs)
            continue;
        const kb_candidate *child = run->candidates->pdata[attempt->candidate];
        /* With no kernel in the reply there is no idea to save. */
        if (!kb_verdict_is_ok(child->verdict) && *child->source)
            return attempt;
    }
    return NULL;
}

static bool plan_request(kb_search *search, kb_attempt *attempt, GError **error)
{
    const kb_run *run = search->run;
    const kb_attempt *failed = find_repairable(run);
    if (failed) {
        attempt->kind = KB_REPAIR;
        attempt->repairs = failed->id;
        attempt->cluster = failed->cluster;
        attempt->strategy = g_strdup(failed->strategy);
        attempt->parent = failed->parent;
    } else if (!kb_choose(search, NULL, attempt, error) ||
               (run->policy->diagnosis &&
                !kb_ensure_signature(search, run->candidates->pdata[attempt->parent], error))) {
        return false;
    }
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
    bool chosen = kb_choose(search, available, attempt, error);
    attempt->parent = best->id;
    return chosen;
}

bool kb_propose(kb_search *search, kb_attempt **attempt, GError **error)
{
    kb_run *run = search->run;
    kb_attempt *next = g_new(kb_attempt, 1);
    *next = (kb_attempt){.id = (int)run->attempts->len + 1, .candidate = -1};
    bool without_model = kb_run_uses(run, "none"), planned = true;
    bool opening = !without_model && !run->attempts->len && run->policy->tune_trials &&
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
