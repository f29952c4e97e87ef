#include "agent/search/limit.h"

#include "agent/search/pulls.h"
#include "common/each.h"
#include "strategies/diagnosis.h"

/* Kernels at the limit differ by this much from one to the next. */
#define LEAST_GAIN 0.01

/* Only correct rewrites count: a rejected one says nothing of what its idea would have gained. */
static int rewrites_since_gain(const kb_run *run)
{
    g_autofree double *gains = kb_gains_of(run);
    int last_gain = 0, rewrites = 0;
    KB_EACH(kb_candidate, candidate, run->candidates)
        last_gain = gains[candidate_index] >= LEAST_GAIN ? candidate->id : last_gain;
    KB_EACH(kb_attempt, attempt, run->attempts) {
        rewrites += kb_attempt_asks_model(attempt) && attempt->state == KB_CREDITED &&
                    attempt->candidate > last_gain &&
                    kb_candidate_speedup(run->candidates->pdata[attempt->candidate]) > 0;
    }
    return rewrites;
}

bool kb_limit_is_suspected(const kb_run *run)
{
    return run->policy->patience && kb_is_near_floor(kb_run_best(run)->verdict) &&
           rewrites_since_gain(run) >= run->policy->patience;
}

char *kb_limit_reason(const kb_run *run)
{
    g_autofree char *limit =
        kb_limit_is_suspected(run) ? kb_describe_limit(kb_run_best(run)->signature) : NULL;
    return limit ? g_strdup_printf("the best is at the floor, counters show %s, and the last %d "
                                   "correct rewrites gained under %g%%",
                                   limit, rewrites_since_gain(run), 100 * LEAST_GAIN)
                 : NULL;
}
