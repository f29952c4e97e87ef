#include "agent/search/frontier.h"

#include "agent/search/pulls.h"
#include "bandit/cluster.h"
#include "common/each.h"
#include "profiler/judge/judge.h"
#include "strategies/diagnosis.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)

enum { FEATURES = 5 };

gsl_rng *kb_random_for(const kb_run *run, kb_random_use use)
{
    uint64_t step = run->attempts->len + 1;
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random,
                kb_mix(g_ascii_strtoull(run->header->seed, NULL, 10), KB_RANDOM_USES * step + use));
    return random;
}

GPtrArray *kb_frontier_members(const kb_run *run, int cluster)
{
    GPtrArray *members = g_ptr_array_new();
    KB_EACH(kb_candidate, candidate, run->candidates) {
        if (kb_verdict_is_ok(candidate->verdict) && (cluster < 0 || candidate->cluster == cluster))
            g_ptr_array_add(members, candidate);
    }
    return members;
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

GArray *kb_frontier_recluster(kb_run *run)
{
    GArray *rows = g_array_new(false, false, sizeof(kb_row));
    g_autoptr(GPtrArray) frontier = kb_frontier_members(run, -1);
    g_autoptr(GArray) all_pulls = kb_pulls_of(run);
    const kb_clustering *latest = latest_clustering(run);
    int count = run->policy->clusters, pulls = (int)all_pulls->len;
    if (!kb_bandit_should_cluster(frontier->len, count, latest ? pulls - latest->pulls : -1,
                                  run->policy->recluster_every))
        return rows;
    g_autoptr(gsl_rng) random = kb_random_for(run, KB_FOR_CLUSTERS);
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
    g_array_append_vals(rows, &(kb_row){KB_CLUSTERINGS, clustering}, 1);
    KB_EACH(kb_candidate, member, frontier) {
        if (member->cluster != assignment[member_index])
            g_array_append_vals(rows, &(kb_row){KB_CANDIDATE_ROWS, member}, 1);
        member->cluster = assignment[member_index];
        g_autofree char *id = g_strdup_printf("%d", member->id);
        cJSON_AddNumberToObject(clustering->assignment, id, member->cluster);
    }
    return rows;
}

kb_candidate *kb_frontier_fastest(const kb_run *run, int cluster)
{
    g_autoptr(GPtrArray) members = kb_frontier_members(run, cluster);
    kb_candidate *fastest = NULL;
    KB_EACH(kb_candidate, member, members) {
        if (!fastest || kb_candidate_speedup(member) > kb_candidate_speedup(fastest))
            fastest = member;
    }
    return fastest;
}

kb_candidate *kb_frontier_representative(const kb_run *run, int cluster)
{
    const kb_clustering *latest = latest_clustering(run);
    const cJSON *central = latest ? cJSON_GetArrayItem(latest->central, cluster) : NULL;
    g_autoptr(GPtrArray) members = kb_frontier_members(run, cluster);
    KB_EACH(kb_candidate, member, members) {
        if (central && member->id == central->valueint)
            return member;
    }
    return kb_frontier_fastest(run, cluster);
}
