#include "benchmarks/policy/play.h"

#include "agent/search/choose.h"
#include "agent/search/frontier.h"
#include "agent/search/limit.h"
#include "agent/search/priors.h"
#include "bandit/bandit.h"
#include "common/each.h"

#include <math.h>

typedef struct {
    const sim_problem *problem;
    kb_run *run;
    sim_kernel kernels[SIM_BUDGET + 1]; /* By candidate. */
    gsl_rng *random;
} game;

/* Takes `verdict`, which is NULL for a rejected kernel. */
static kb_candidate *add_candidate(const game *state, const kb_candidate *parent, cJSON *verdict)
{
    kb_candidate *candidate = g_new(kb_candidate, 1);
    *candidate = (kb_candidate){.id = (int)state->run->candidates->len,
                                .parent = parent ? parent->id : -1,
                                .source = g_strdup("simulated"),
                                .verdict = verdict,
                                .cluster = parent ? parent->cluster : 0};
    g_ptr_array_add(state->run->candidates, candidate);
    return candidate;
}

static cJSON *measure(const game *state, guint id)
{
    return sim_verdict(state->problem, &state->kernels[id], state->random);
}

static void profile(const game *state, kb_candidate *candidate)
{
    if (!candidate->signature)
        candidate->signature =
            sim_signature(state->problem, &state->kernels[candidate->id], state->random);
}

/* NULL at the limit. */
static kb_attempt *propose(const game *state)
{
    kb_run *run = state->run;
    if (kb_limit_is_suspected(run))
        profile(state, kb_run_best(run));
    g_autofree char *reason_to_stop = kb_limit_reason(run);
    if (reason_to_stop)
        return NULL;
    kb_attempt *attempt = g_new(kb_attempt, 1);
    *attempt = (kb_attempt){.id = (int)run->attempts->len + 1, .candidate = -1};
    if (!kb_choose_repair(run, attempt)) {
        g_array_unref(kb_frontier_recluster(run));
        g_autoptr(GPtrArray) needed = kb_choice_needs(run);
        KB_EACH(kb_candidate, candidate, needed)
            profile(state, candidate);
        kb_choose(run, NULL, attempt);
    }
    g_ptr_array_add(run->attempts, attempt);
    return attempt;
}

static bool is_confirmed(const game *state, kb_candidate *child, const kb_candidate *best)
{
    cJSON_Delete(child->verdict);
    child->verdict = measure(state, (guint)child->id);
    return kb_json_number(child->verdict, "speedup_low", 0) >
           sim_speedup(state->problem, &state->kernels[best->id]);
}

static void settle(game *state, kb_attempt *attempt)
{
    const kb_run *run = state->run;
    const kb_candidate *parent = run->candidates->pdata[attempt->parent], *best = kb_run_best(run);
    guint id = run->candidates->len;
    bool correct = sim_rewrite(state->problem, &state->kernels[parent->id], attempt->strategy,
                               attempt->kind == KB_REPAIR, state->random, &state->kernels[id]);
    kb_candidate *child = add_candidate(state, parent, correct ? measure(state, id) : NULL);
    double speedup = kb_candidate_speedup(child);
    attempt->state = KB_CREDITED;
    attempt->candidate = child->id;
    attempt->reward = correct ? kb_bandit_reward(1 / kb_candidate_speedup(parent), 1 / speedup) : 0;
    child->promoted = speedup > kb_candidate_speedup(best) &&
                      (!run->policy->confirm || is_confirmed(state, child, best));
}

static sim_outcome spend_budget(game *state, guint width)
{
    sim_outcome outcome = {1, 1, 0};
    g_autoptr(GPtrArray) in_flight = g_ptr_array_new();
    for (;;) {
        for (kb_attempt *next; in_flight->len < width && state->run->attempts->len < SIM_BUDGET &&
                               (next = propose(state));)
            g_ptr_array_add(in_flight, next);
        if (!in_flight->len)
            return outcome;
        /* Either of the two oldest requests is answered first. */
        guint first = (guint)gsl_rng_uniform_int(state->random, MIN(in_flight->len, 2));
        settle(state, g_ptr_array_steal_index(in_flight, first));
        outcome.end = sim_speedup(state->problem, &state->kernels[kb_run_best(state->run)->id]);
        if (++outcome.calls <= SIM_BUDGET / 2)
            outcome.halfway = outcome.end;
    }
}

sim_outcome sim_play(const sim_problem *problem, kb_policy *policy, int width, cJSON *lessons,
                     unsigned long seed)
{
    g_autoptr(gsl_rng) random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, seed);
    g_autoptr(kb_run) run = g_new(kb_run, 1);
    *run = (kb_run){.header = g_new0(kb_header, 1),
                    .policy = policy,
                    .candidates = g_ptr_array_new(),
                    .attempts = g_ptr_array_new(),
                    .clusterings = g_ptr_array_new(),
                    .priors = cJSON_CreateObject()};
    run->header->seed = g_strdup_printf("%lu", seed);
    if (policy->priors)
        cJSON_AddItemToObject(run->priors, "strategies", cJSON_Duplicate(lessons, true));

    game state = {problem, run, {problem->start}, random};
    kb_candidate *start = add_candidate(&state, NULL, measure(&state, 0));
    kb_json_set(start->verdict, "speedup", cJSON_CreateNumber(1));
    start->promoted = true;
    sim_outcome outcome = spend_budget(&state, (guint)width);

    g_autoptr(cJSON) lesson = kb_priors_lesson(run);
    kb_priors_add(lessons, lesson);
    run->policy = NULL;
    return outcome;
}
