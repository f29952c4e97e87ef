#include "agent/search/choose.h"

#include "agent/search/frontier.h"
#include "agent/search/priors.h"
#include "agent/search/pulls.h"
#include "common/each.h"
#include "profiler/judge/judge.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

bool kb_choose_repair(const kb_run *run, kb_attempt *attempt)
{
    g_autofree bool *repaired = g_new0(bool, run->attempts->len + 1);
    g_autofree int *depth = g_new0(int, run->attempts->len + 1);
    KB_EACH(kb_attempt, step, run->attempts) {
        repaired[step->repairs] = true;
        depth[step->id] = step->repairs ? depth[step->repairs] + 1 : 0;
    }
    KB_EACH(kb_attempt, failed, run->attempts) {
        if (!kb_attempt_asks_model(failed) || failed->state != KB_CREDITED ||
            repaired[failed->id] || depth[failed->id] >= run->policy->repairs)
            continue;
        const kb_candidate *child = run->candidates->pdata[failed->candidate];
        /* With no kernel in the reply there is no idea to save. */
        if (kb_verdict_is_ok(child->verdict) || !*child->source)
            continue;
        attempt->kind = KB_REPAIR;
        attempt->repairs = failed->id;
        attempt->cluster = failed->cluster;
        attempt->strategy = g_strdup(failed->strategy);
        attempt->parent = failed->parent;
        return true;
    }
    return false;
}

void kb_mask_strategies(const kb_policy *policy, const cJSON *signature, bool *open)
{
    if (policy->mask == KB_MASK_NOTHING)
        return;
    /* DRAM that is busy with needless bytes is the very thing that its strategies cure. */
    bool spare_dram = policy->mask == KB_MASK_BY_TRAFFIC && kb_wastes_traffic(signature);
    g_autofree double *busy = g_new(double, policy->strategies->len);
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        bool spared = spare_dram && strcmp(strategy->target, "dram") == 0;
        busy[strategy_index] = spared ? 0 : kb_json_number(signature, strategy->target, 0);
    }
    kb_bandit_mask(busy, policy->strategies->len, policy->saturation, open);
}

/* The parent, under the rules that name one whatever the arm; else NULL. */
static const kb_candidate *fixed_parent(const kb_run *run)
{
    g_autoptr(GPtrArray) frontier = kb_frontier_members(run, -1);
    return run->policy->parent == KB_FROM_START    ? frontier->pdata[0]
           : run->policy->parent == KB_FROM_LATEST ? frontier->pdata[frontier->len - 1]
                                                   : NULL;
}

/* One for each cluster that has arms. */
static GPtrArray *representatives_of(const kb_run *run)
{
    const kb_candidate *parent = fixed_parent(run);
    GPtrArray *representatives = g_ptr_array_new();
    for (int cluster = 0; cluster < run->policy->clusters; cluster++) {
        kb_candidate *representative = kb_frontier_representative(run, cluster);
        if (representative && (!parent || parent->cluster == cluster))
            g_ptr_array_add(representatives, representative);
    }
    return representatives;
}

GPtrArray *kb_choice_needs(const kb_run *run)
{
    return run->policy->mask == KB_MASK_NOTHING ? g_ptr_array_new() : representatives_of(run);
}

static cJSON *describe_cluster(const kb_policy *policy, const kb_candidate *representative,
                               const bool *open, const GArray *pulls, const kb_ucb *ucb)
{
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "cluster", representative->cluster);
    if (representative->signature)
        cJSON_AddNumberToObject(entry, "profiled", representative->id);
    cJSON *arms = cJSON_AddObjectToObject(entry, "arms");
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        kb_arm_value value = kb_bandit_value((kb_arm){representative->cluster, (int)strategy_index},
                                             (const kb_pull *)pulls->data, pulls->len, ucb);
        cJSON *arm = cJSON_AddObjectToObject(arms, strategy->name);
        cJSON_AddBoolToObject(arm, "open", open[strategy_index]);
        cJSON_AddNumberToObject(arm, "visits", value.visits);
        cJSON_AddNumberToObject(arm, "mean", value.mean);
        cJSON_AddNumberToObject(arm, "score", value.score);
    }
    return entry;
}

bool kb_choice_is_open(const kb_attempt *attempt, const char *strategy)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, attempt->decision) {
        if (kb_json_int(entry, "cluster", -1) == attempt->cluster)
            return kb_json_bool(kb_json_get(kb_json_get(entry, "arms"), strategy), "open");
    }
    return false;
}

static int choose_parent(const kb_run *run, int cluster, const kb_strategy *strategy,
                         gsl_rng *random)
{
    const kb_candidate *parent = run->policy->parent == KB_FROM_FASTEST
                                     ? kb_frontier_fastest(run, cluster)
                                     : fixed_parent(run);
    if (parent)
        return parent->id;
    g_autoptr(GPtrArray) members = kb_frontier_members(run, cluster);
    g_autofree kb_parent_option *options = g_new(kb_parent_option, members->len);
    KB_EACH(kb_candidate, member, members) {
        options[member_index] =
            (kb_parent_option){1 / kb_candidate_speedup(member),
                               kb_json_number(member->signature, strategy->target, NAN)};
    }
    size_t drawn = kb_bandit_draw_parent(options, members->len, run->policy->saturation,
                                         run->policy->speed_weight, random);
    return ((kb_candidate *)members->pdata[drawn])->id;
}

static double worth_of(const kb_run *run, int cluster)
{
    return pow(kb_candidate_speedup(kb_frontier_fastest(run, cluster)) /
                   kb_candidate_speedup(kb_frontier_fastest(run, -1)),
               run->policy->cluster_weight);
}

void kb_choose(const kb_run *run, const bool *available, kb_attempt *attempt)
{
    const kb_policy *policy = run->policy;
    size_t clusters = (size_t)policy->clusters, strategies = policy->strategies->len;
    g_autoptr(GArray) pulls = kb_pulls_of(run);
    g_autofree double *promise = kb_priors_promise(run), *worth = g_new0(double, clusters);
    kb_ucb ucb = {policy->exploration, policy->sharing, policy->scaled, promise, worth};

    g_autofree bool *open = g_new0(bool, clusters *strategies);
    g_autoptr(GPtrArray) representatives = representatives_of(run);
    attempt->decision = cJSON_CreateArray();
    KB_EACH(kb_candidate, representative, representatives) {
        bool *row = open + (size_t)representative->cluster * strategies;
        for (size_t s = 0; s < strategies; s++)
            row[s] = !available || available[s];
        kb_mask_strategies(policy, representative->signature, row);
        worth[representative->cluster] = worth_of(run, representative->cluster);
        cJSON_AddItemToArray(attempt->decision,
                             describe_cluster(policy, representative, row, pulls, &ucb));
    }

    /* Where the model chooses the strategy, chance gives it the cluster and the parent. */
    g_autoptr(gsl_rng) random = kb_random_for(run, KB_FOR_CHOICE);
    kb_arm arm = {0};
    if (!(policy->choice == KB_BY_UCB
              ? kb_bandit_choose(open, clusters, strategies, (const kb_pull *)pulls->data,
                                 pulls->len, &ucb, &arm)
              : kb_bandit_draw_arm(open, clusters, strategies, random, &arm)))
        return;
    const kb_strategy *strategy = policy->strategies->pdata[arm.strategy];
    bool left_open = policy->choice == KB_BY_MODEL && attempt->kind == KB_REWRITE && strategies > 1;
    attempt->cluster = arm.cluster;
    attempt->strategy = g_strdup(left_open ? KB_NO_STRATEGY : strategy->name);
    attempt->parent = choose_parent(run, arm.cluster, strategy, random);
}
