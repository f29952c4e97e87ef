#include "agent/search/choose.h"

#include "agent/search/request.h"
#include "bandit/bandit.h"
#include "bandit/cluster.h"
#include "common/each.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_rng, gsl_rng_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)

enum { FEATURES = 5 };

bool kb_ensure_signature(kb_search *search, kb_candidate *candidate, GError **error)
{
    if (candidate->signature)
        return true;
    search->observer->activity(search->run, "profiling");
    kb_request request = kb_request_for(search->run, candidate->source);
    request.one_case = true;
    request.case_index = kb_heaviest_case(candidate->verdict);
    g_autoptr(GError) cause = NULL;
    candidate->signature = kb_judge_profile(search->judge, &request, &cause);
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

void kb_mask_strategies(const kb_policy *policy, const cJSON *signature, bool *open)
{
    g_autofree double *busy = g_new(double, policy->strategies->len);
    KB_EACH(kb_strategy, strategy, policy->strategies)
        busy[strategy_index] = kb_json_number(signature, strategy->target, 0);
    kb_bandit_mask(busy, policy->strategies->len, policy->saturation, open);
}

/* The correct candidates; with `cluster` of 0 or more, only that cluster's. */
static GPtrArray *members_of(const kb_run *run, int cluster)
{
    GPtrArray *members = g_ptr_array_new();
    KB_EACH(kb_candidate, candidate, run->candidates) {
        if (kb_verdict_is_ok(candidate->verdict) && (cluster < 0 || candidate->cluster == cluster))
            g_ptr_array_add(members, candidate);
    }
    return members;
}

/* A repair is part of the pull that it repairs, and stands for it. */
static GArray *pulls_of(const kb_run *run)
{
    GArray *pulls = g_array_new(false, false, sizeof(kb_pull));
    g_autofree guint *pull_of_step = g_new0(guint, run->attempts->len + 1);
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (!attempt->strategy)
            continue;
        guint index = attempt->repairs ? pull_of_step[attempt->repairs] : pulls->len;
        pull_of_step[attempt->id] = index;
        g_array_set_size(pulls, MAX(pulls->len, index + 1));
        g_array_index(pulls, kb_pull, index) =
            (kb_pull){{attempt->cluster, kb_policy_find_strategy(run->policy, attempt->strategy)},
                      attempt->state != KB_CREDITED,
                      attempt->reward};
    }
    return pulls;
}

static gsl_matrix *features_of(const GPtrArray *frontier)
{
    gsl_matrix *features = gsl_matrix_alloc(frontier->len, FEATURES);
    KB_EACH(kb_candidate, member, frontier) {
        const cJSON *figures = cJSON_GetArrayItem(kb_json_get(member->verdict, "cases"),
                                                  kb_heaviest_case(member->verdict));
        /* Time in units of the baseline's, which is steadier than microseconds. */
        double row[FEATURES] = {-log(kb_candidate_speedup(member)),
                                kb_json_number(figures, "registers", 0),
                                kb_json_number(figures, "shared_bytes", 0),
                                log2(MAX(kb_json_number(figures, "block_size", 1), 1)),
                                kb_json_number(figures, "occupancy", 0)};
        memcpy(gsl_matrix_ptr(features, member_index, 0), row, sizeof row);
    }
    return features;
}

static const kb_clustering *latest_clustering(const kb_run *run)
{
    return run->clusterings->len ? run->clusterings->pdata[run->clusterings->len - 1] : NULL;
}

static bool cluster_if_due(kb_run *run, int pulls, gsl_rng *random, GError **error)
{
    g_autoptr(GPtrArray) frontier = members_of(run, -1);
    const kb_clustering *latest = latest_clustering(run);
    int count = run->policy->clusters;
    if (!kb_bandit_should_cluster(frontier->len, count, latest ? pulls - latest->pulls : -1,
                                  run->policy->recluster_every))
        return true;
    g_autoptr(gsl_matrix) features = features_of(frontier);
    g_autofree int *assignment = g_new(int, frontier->len);
    int central[KB_MAX_CLUSTERS];
    kb_cluster(features, (size_t)count, random, assignment, central);
    for (int k = 0; k < count; k++)
        central[k] = central[k] < 0 ? -1 : ((kb_candidate *)frontier->pdata[central[k]])->id;

    kb_clustering *clustering = g_new(kb_clustering, 1);
    *clustering = (kb_clustering){(int)run->clusterings->len, pulls,
                                  cJSON_CreateIntArray(central, count), cJSON_CreateObject()};
    g_ptr_array_add(run->clusterings, clustering);
    g_autofree kb_row *rows = g_new(kb_row, frontier->len + 1);
    rows[frontier->len] = (kb_row){KB_CLUSTERINGS, clustering};
    KB_EACH(kb_candidate, member, frontier) {
        bool moved = member->cluster != assignment[member_index];
        member->cluster = assignment[member_index];
        rows[member_index] = (kb_row){KB_CANDIDATE_ROWS, moved ? member : NULL};
        g_autofree char *id = g_strdup_printf("%d", member->id);
        cJSON_AddNumberToObject(clustering->assignment, id, member->cluster);
    }
    bool saved = kb_store_save(run->store, rows, frontier->len + 1, error);
    g_clear_pointer(&clustering->assignment, cJSON_Delete);
    return saved;
}

/* The member nearest the centroid, or failing that the fastest; NULL for an empty cluster. */
static kb_candidate *representative_of(const kb_run *run, int cluster)
{
    const kb_clustering *latest = latest_clustering(run);
    const cJSON *central = latest ? cJSON_GetArrayItem(latest->central, cluster) : NULL;
    g_autoptr(GPtrArray) members = members_of(run, cluster);
    kb_candidate *fastest = NULL;
    KB_EACH(kb_candidate, member, members) {
        if (central && member->id == central->valueint)
            return member;
        if (!fastest || kb_candidate_speedup(member) > kb_candidate_speedup(fastest))
            fastest = member;
    }
    return fastest;
}

static cJSON *describe_cluster(const kb_run *run, int cluster, const kb_candidate *representative,
                               const bool *open, const GArray *pulls)
{
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "cluster", cluster);
    cJSON_AddNumberToObject(entry, "profiled", representative->id);
    cJSON *arms = cJSON_AddObjectToObject(entry, "arms");
    KB_EACH(kb_strategy, strategy, run->policy->strategies) {
        kb_arm_value value =
            kb_bandit_value((kb_arm){cluster, (int)strategy_index}, (const kb_pull *)pulls->data,
                            pulls->len, run->policy->exploration);
        cJSON *arm = cJSON_AddObjectToObject(arms, strategy->name);
        cJSON_AddBoolToObject(arm, "open", open[strategy_index]);
        cJSON_AddNumberToObject(arm, "visits", value.visits);
        cJSON_AddNumberToObject(arm, "mean", value.mean);
        cJSON_AddNumberToObject(arm, "score", value.score);
    }
    return entry;
}

static int draw_parent(const kb_run *run, int cluster, const kb_strategy *strategy, gsl_rng *random)
{
    g_autoptr(GPtrArray) members = members_of(run, cluster);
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

/* A stream for each use in each step, so that a resumed run draws what an unbroken one would. */
static gsl_rng *random_for(const kb_run *run, int step, int use)
{
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, kb_mix(g_ascii_strtoull(run->header->seed, NULL, 10),
                               2 * (uint64_t)step + (uint64_t)use));
    return random;
}

bool kb_choose(kb_search *search, const bool *available, kb_attempt *attempt, GError **error)
{
    kb_run *run = search->run;
    const kb_policy *policy = run->policy;
    g_autoptr(GArray) pulls = pulls_of(run);
    g_autoptr(gsl_rng) for_clusters = random_for(run, attempt->id, 0);
    g_autoptr(gsl_rng) for_parent = random_for(run, attempt->id, 1);
    if (!cluster_if_due(run, (int)pulls->len, for_clusters, error))
        return false;

    size_t strategies = policy->strategies->len;
    g_autofree bool *open = g_new0(bool, (size_t)policy->clusters *strategies);
    attempt->decision = cJSON_CreateArray();
    for (int cluster = 0; cluster < policy->clusters; cluster++) {
        kb_candidate *representative = representative_of(run, cluster);
        bool *row = open + (size_t)cluster * strategies;
        if (!representative)
            continue;
        if (!kb_ensure_signature(search, representative, error))
            return false;
        for (size_t s = 0; s < strategies; s++)
            row[s] = !available || available[s];
        kb_mask_strategies(policy, representative->signature, row);
        cJSON_AddItemToArray(attempt->decision,
                             describe_cluster(run, cluster, representative, row, pulls));
    }

    kb_arm arm;
    if (kb_bandit_choose(open, (size_t)policy->clusters, strategies, (const kb_pull *)pulls->data,
                         pulls->len, policy->exploration, &arm)) {
        const kb_strategy *strategy = policy->strategies->pdata[arm.strategy];
        attempt->cluster = arm.cluster;
        attempt->strategy = g_strdup(strategy->name);
        attempt->parent = draw_parent(run, arm.cluster, strategy, for_parent);
    }
    return true;
}
