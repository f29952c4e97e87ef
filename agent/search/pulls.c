#include "agent/search/pulls.h"

#include "common/each.h"

double *kb_gains_of(const kb_run *run)
{
    double *gains = g_new0(double, run->candidates->len + 1), record = 0;
    KB_EACH(kb_candidate, candidate, run->candidates) {
        double speedup = candidate->promoted ? kb_candidate_speedup(candidate) : 0;
        double surely = kb_json_number(candidate->verdict, "speedup_low", speedup);
        if (speedup > 0 && record > 0)
            gains[candidate_index] = kb_bandit_reward(1 / record, 1 / surely);
        record = MAX(record, speedup);
    }
    return gains;
}

GArray *kb_pulls_of(const kb_run *run)
{
    const kb_policy *policy = run->policy;
    GArray *pulls = g_array_new(false, false, sizeof(kb_pull));
    g_autofree guint *pull_of_step = g_new0(guint, run->attempts->len + 1);
    g_autofree double *gains = policy->reward == KB_OVER_BEST ? kb_gains_of(run) : NULL;
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (!attempt->strategy)
            continue;
        guint index = attempt->repairs ? pull_of_step[attempt->repairs] : pulls->len;
        pull_of_step[attempt->id] = index;
        g_array_set_size(pulls, MAX(pulls->len, index + 1));
        const kb_candidate *parent = run->candidates->pdata[attempt->parent];
        g_array_index(pulls, kb_pull, index) = (kb_pull){
            {policy->recount ? parent->cluster : attempt->cluster,
             kb_policy_find_strategy(policy, attempt->strategy)},
            attempt->state != KB_CREDITED,
            gains && attempt->candidate >= 0 ? gains[attempt->candidate] : attempt->reward};
    }
    return pulls;
}
