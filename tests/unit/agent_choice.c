/* The search's decisions, on runs that are made up in memory. */
#include "agent/run/scores.h"
#include "agent/search/choose.h"
#include "agent/search/limit.h"
#include "agent/search/priors.h"
#include "agent/search/pulls.h"
#include "common/text.h"
#include "tests/unit/agent_support.h"

#include <math.h>

/* The floor is 10 times as fast as the start, and timings are good to 1%. */
static kb_candidate *add_candidate(kb_run *run, int parent, double speedup)
{
    const kb_candidate *best = kb_run_best(run);
    g_autofree char *verdict =
        g_strdup_printf("{\"verdict\": \"%s\", \"speedup\": %g, \"speedup_low\": %g,"
                        " \"cases\": [{\"time_us\": %g, \"floor_us\": 10}]}",
                        speedup ? "ok" : "wrong", speedup, 0.99 * speedup, 100 / MAX(speedup, 1));
    kb_candidate *candidate = g_new(kb_candidate, 1);
    *candidate = (kb_candidate){.id = (int)run->candidates->len,
                                .parent = parent,
                                .source = g_strdup("code"),
                                .verdict = cJSON_Parse(verdict),
                                .promoted = !best || speedup > kb_candidate_speedup(best)};
    g_ptr_array_add(run->candidates, candidate);
    return candidate;
}

/* A speed-up of 0 is a rejection, and no strategy is the user's edit. */
static kb_candidate *add_step(kb_run *run, const char *strategy, int parent, double speedup)
{
    kb_attempt *step = g_new(kb_attempt, 1);
    double before = kb_candidate_speedup(run->candidates->pdata[parent]);
    *step = (kb_attempt){.id = (int)run->attempts->len + 1,
                         .state = KB_CREDITED,
                         .kind = strategy ? KB_REWRITE : KB_EDIT,
                         .strategy = g_strdup(strategy),
                         .parent = parent,
                         .candidate = (int)run->candidates->len,
                         .reward = speedup > before ? 1 - before / speedup : 0};
    g_ptr_array_add(run->attempts, step);
    return add_candidate(run, parent, speedup);
}

static char *unused_path(void)
{
    g_autofree char *name = g_uuid_string_random();
    return g_build_filename(g_get_user_config_dir(), name, NULL);
}

static char *new_home(void)
{
    char *home = unused_path();
    g_setenv("KBAND_HOME", home, true);
    return home;
}

static kb_run *new_run(const char *policy)
{
    kb_run *run = g_new(kb_run, 1);
    *run = (kb_run){.folder = unused_path(),
                    .header = g_new0(kb_header, 1),
                    .source = kb_source_example(KB_LANGUAGE_C),
                    .method = kb_method_gather(policy, NULL),
                    .candidates = g_ptr_array_new(),
                    .attempts = g_ptr_array_new(),
                    .clusterings = g_ptr_array_new()};
    run->header->seed = g_strdup_printf("%u", (guint)g_test_rand_int());
    run->policy = kb_policy_parse(run->method, NULL);
    add_candidate(run, -1, 1);
    return run;
}

static cJSON *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    return cJSON_Parse(quoted);
}

static const struct choice_case {
    const char *name, *strategy;
    int parent;
    guint profiled;
} choice_cases[] = {
    {"default", "tiling", 1, 1},  {"no-profiling", "vectorization", 1, 0},
    {"llm-choice", "free", 1, 1}, {"no-strategies", "free", 1, 0},
    {"best-of-n", "free", 0, 0},  {"refine", "free", 2, 0},
    {"random", "tiling", 1, 1},
};

static void test_choice(const void *data)
{
    const struct choice_case *row = data;
    g_autoptr(kb_run) run = new_run(row->name);
    const char *strategy = row->profiled ? "pipeline" : "tiling";
    add_step(run, strategy, 0, 4)->signature = parse("{'sm': 90, 'dram': 90, 'l2': 5}");
    add_step(run, strategy, 1, 2);
    add_step(run, strategy, 2, 0);
    g_autoptr(GPtrArray) needed = kb_choice_needs(run);
    g_assert_cmpuint(needed->len, ==, row->profiled);

    kb_attempt *next = g_new0(kb_attempt, 1);
    kb_choose(run, NULL, next);
    g_assert_cmpstr(next->strategy, ==, row->strategy);
    g_assert_cmpint(next->parent, ==, row->parent);
    kb_record_free(KB_ATTEMPTS, next);
}

static const struct mask_case {
    const char *name, *policy, *signature;
    bool fusion_is_open;
} mask_cases[] = {
    {"paper-ignores-traffic", "paper", "{'dram': 80, 'traffic_ratio': 2}", false},
    {"needless-traffic-stays-open", "default", "{'dram': 80, 'traffic_ratio': 2}", true},
    {"least-traffic-closes", "default", "{'dram': 80, 'traffic_ratio': 1.1}", false},
    {"an-estimate-is-of-the-least", "default", "{'dram': 80, 'estimated': true}", false},
    {"off", "no-profiling", "{'dram': 80}", true},
};

static void test_mask(const void *data)
{
    const struct mask_case *row = data;
    g_autoptr(kb_run) run = new_run(row->policy);
    g_autoptr(cJSON) signature = parse(row->signature);
    g_autofree bool *open = g_new(bool, run->policy->strategies->len);
    memset(open, true, run->policy->strategies->len);
    kb_mask_strategies(run->policy, signature, open);
    g_assert_cmpint(open[kb_policy_find_strategy(run->policy, "fusion")], ==, row->fusion_is_open);
}

static void test_reward_and_recount(void)
{
    g_autoptr(kb_run) run = new_run("paper");
    add_step(run, "tiling", 0, 4)->cluster = 2;
    add_step(run, "tiling", 0, 2);
    add_step(run, "tiling", 1, 4.02);
    g_autoptr(GArray) plain = kb_pulls_of(run);
    run->policy->reward = KB_OVER_BEST;
    run->policy->recount = true;
    g_autoptr(GArray) other = kb_pulls_of(run);
    const kb_pull *before = (kb_pull *)plain->data, *after = (kb_pull *)other->data;
    g_assert_true(before[1].reward == 0.5 && before[2].reward > 0 && before[2].arm.cluster == 0);
    g_assert_cmpfloat_with_epsilon(after[0].reward, 1 - 1 / 3.96, 1e-12);
    g_assert_true(after[1].reward == 0 && after[2].reward == 0 && after[2].arm.cluster == 2);
}

static void test_a_slow_cluster_gives_way(void)
{
    g_autoptr(kb_run) run = new_run("default");
    add_step(run, NULL, 0, 4)->cluster = 1;
    for (int weight = 0; weight <= 1; weight++) {
        run->policy->cluster_weight = weight;
        kb_attempt *next = g_new0(kb_attempt, 1);
        kb_choose(run, NULL, next);
        g_assert_cmpint(next->parent, ==, weight);
        kb_record_free(KB_ATTEMPTS, next);
    }
}

static const struct limit_case {
    const char *name, *signature;
    double speedups[5];
    const char *words; /* NULL to go on. */
} limit_cases[] = {
    {"at-the-memory-limit", "{'dram': 88}", {9.8, 9, 9.7, 9.85, 5}, "DRAM at 88%"},
    {"at-the-arithmetic-limit", "{'sm': 91, 'traffic_ratio': 2}", {9.8, 9, 9, 9, 9}, "SMs at 91%"},
    {"not-on-an-estimate", "{'dram': 98, 'estimated': true}", {9.8, 9, 9, 9, 9}, NULL},
    {"not-on-the-floor-alone", "{'dram': 50}", {9.8, 9, 9, 9, 9}, NULL},
    {"not-with-traffic-to-spare", "{'dram': 88, 'traffic_ratio': 2}", {9.8, 9, 9, 9, 9}, NULL},
    {"not-when-busy-but-slow", "{'sm': 91}", {9, 8, 8, 8, 8}, NULL},
    {"not-while-gaining", "{'dram': 88}", {9.6, 9, 9, 9, 10}, NULL},
    {"not-for-rejections", "{'dram': 88}", {9.8, 9, 9, 9, 0}, NULL},
};

static void test_limit(const void *data)
{
    const struct limit_case *row = data;
    g_autoptr(kb_run) run = new_run("default");
    run->policy->patience = 4;
    for (size_t i = 0; i < G_N_ELEMENTS(row->speedups); i++)
        add_step(run, "tiling", 0, row->speedups[i])->signature = parse(row->signature);
    g_autofree char *reason = kb_limit_reason(run);
    g_assert_cmpint(!reason, ==, !row->words);
    if (reason && row->words)
        assert_contains(reason, row->words);
    run->policy->patience = 0;
    g_assert_null(kb_limit_reason(run));
}

static void test_the_users_edit_is_no_models_work(void)
{
    g_autoptr(kb_run) run = new_run("default");
    add_step(run, NULL, 0, 5);
    add_step(run, "tiling", 1, 6);
    g_assert_false(kb_score_of(run).correct);
    add_step(run, "tiling", 0, 2);
    g_assert_cmpfloat(kb_score_of(run).speedup, ==, 2);
    kb_totals totals = kb_run_totals(run);
    g_assert_true(totals.steps == 2 && totals.model_calls == 2);
}

/* After the first gain, only layout pays: {layout: 1 pull, reward 2; fusion: 1 pull, reward 0}. */
static void *teach_twice(G_GNUC_UNUSED void *unused)
{
    g_autoptr(kb_run) run = new_run("default");
    add_step(run, "tiling", 0, 4);
    add_step(run, "fusion", 1, 3);
    add_step(run, "layout", 1, 5);
    g_assert_true(kb_priors_begin(run, NULL) && kb_priors_teach(run, NULL) &&
                  kb_priors_teach(run, NULL));
    return NULL;
}

static double pulls_known(kb_run *run, const char *strategy)
{
    g_clear_pointer(&run->priors, cJSON_Delete);
    g_assert_true(kb_priors_begin(run, NULL));
    return kb_json_number(kb_json_get(kb_json_get(run->priors, "strategies"), strategy), "pulls",
                          0);
}

static void test_priors(void)
{
    enum { TEACHERS = 12 };
    g_autofree char *home = new_home();
    g_autoptr(kb_run) early = new_run("default");
    g_assert_cmpfloat(pulls_known(early, "layout"), ==, 0);
    GThread *threads[TEACHERS];
    for (int i = 0; i < TEACHERS; i++)
        threads[i] = g_thread_new("teacher", teach_twice, NULL);
    for (int i = 0; i < TEACHERS; i++)
        g_thread_join(threads[i]);
    g_autofree char *damaged = g_strconcat(home, "/priors/c/0.json", NULL);
    g_assert_true(kb_text_write(damaged, "[{\"pulls\": 1}, 7]", NULL));

    g_autoptr(kb_run) late = new_run("default");
    g_assert_cmpfloat(pulls_known(early, "layout"), ==, 0);
    g_assert_cmpfloat(pulls_known(late, "layout"), ==, TEACHERS);
    g_assert_cmpfloat(pulls_known(late, "tiling"), ==, 0);
    kb_attempt *next = g_new0(kb_attempt, 1);
    kb_choose(late, NULL, next);
    g_assert_cmpstr(next->strategy, ==, "layout");
    kb_record_free(KB_ATTEMPTS, next);

    g_autoptr(kb_run) aloof = new_run("paper");
    g_assert_cmpfloat(pulls_known(aloof, "layout"), ==, 0);
}

static void test_the_oldest_lessons_go(void)
{
    g_autofree char *home = new_home(), *folder = g_strconcat(home, "/priors/c", NULL);
    g_mkdir_with_parents(folder, 0777);
    for (int i = 0; i < 200; i++) {
        g_autofree char *path = g_strdup_printf("%s/%03d.json", folder, i);
        g_assert_true(
            g_file_set_contents_full(path, "{\"tiling\": {\"pulls\": 1}}", -1, 0, 0666, NULL));
    }
    teach_twice(NULL);
    g_autoptr(kb_run) run = new_run("default");
    g_assert_true(pulls_known(run, "tiling") == 199 && pulls_known(run, "layout") == 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/choice/", choice_cases, test_choice);
    ADD_CASES("/mask/", mask_cases, test_mask);
    ADD_CASES("/limit/", limit_cases, test_limit);
    g_test_add_func("/reward-and-recount", test_reward_and_recount);
    g_test_add_func("/a-slow-cluster-gives-way", test_a_slow_cluster_gives_way);
    g_test_add_func("/the-users-edit-is-no-models-work", test_the_users_edit_is_no_models_work);
    g_test_add_func("/priors-are-shared-once-and-then-fixed", test_priors);
    g_test_add_func("/the-oldest-lessons-go", test_the_oldest_lessons_go);
    return run_with_private_settings();
}
