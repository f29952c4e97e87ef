/* Expected values are worked by hand from the paper's rules, with θ = 75 and c = 2. */
#include "bandit/bandit.h"
#include "tests/unit/common_support.h"

#include <math.h>

static const struct due_case {
    const char *name;
    size_t frontier;
    int rounds_since;
    bool due;
} due_cases[] = {
    /* K = 3 needs 6 members, and τ = 10. */
    {"not-under-2k-members", 5, -1, false},       {"at-once-with-2k-members", 6, -1, true},
    {"not-again-in-the-same-round", 6, 0, false}, {"not-before-the-period", 20, 9, false},
    {"again-after-the-period", 6, 10, true},      {"when-overdue", 6, 13, true},
};

static void test_due(const void *data)
{
    const struct due_case *row = data;
    g_assert_cmpint(kb_bandit_should_cluster(row->frontier, 3, row->rounds_since, 10), ==,
                    row->due);
}

static const struct mask_case {
    const char *name;
    double busy[3];
    bool available[3], open[3];
} mask_cases[] = {
    {"just-below-theta-stays", {10, 74.999, 0}, {1, 1, 1}, {1, 1, 1}},
    {"at-and-above-theta-close", {75, 10, 75.001}, {1, 1, 1}, {0, 1, 0}},
    {"most-headroom-outlasts-the-rest", {90, 76, 80}, {1, 1, 1}, {0, 1, 0}},
    {"one-of-equals-stays", {80, 80, 80}, {1, 1, 1}, {1, 0, 0}},
    {"unavailable-headroom-does-not-count", {10, 90, 80}, {0, 1, 1}, {0, 0, 1}},
    {"nothing-is-opened", {10, 10, 10}, {0, 0, 0}, {0, 0, 0}},
};

static void test_mask(const void *data)
{
    struct mask_case row = *(const struct mask_case *)data;
    kb_bandit_mask(row.busy, 3, 75, row.available);
    g_assert_cmpmem(row.available, sizeof row.open, row.open, sizeof row.open);
}

static const kb_ucb paper = {.exploration = 2};

/* t = 5, so the bonus is 2 sqrt(ln 5 / N) = 2.537272 / sqrt(N). */
static const kb_pull pulls[] = {
    {{0, 0}, false, 0.1}, {{0, 1}, false, 1},   {{0, 0}, true, 1},
    {{1, 0}, false, 0},   {{0, 0}, false, 0.3},
};

static const struct value_case {
    const char *name;
    kb_arm arm;
    size_t pull_count;
    kb_arm_value value;
} value_cases[] = {
    {"no-bonus-before-any-pull", {0, 0}, 0, {1, 0.5, 0.5}},
    {"untried-arm-has-its-prior", {1, 1}, 5, {1, 0.5, 3.037272}},
    {"reward-averages-with-the-prior", {0, 1}, 5, {2, 0.75, 2.544123}},
    {"failure-is-a-pull", {1, 0}, 5, {2, 0.25, 2.044123}},
    /* The mean is (0.5 + 0.1 + 0.3) / 3. */
    {"pending-pull-is-only-a-visit", {0, 0}, 5, {4, 0.3, 1.568636}},
};

static void assert_value(kb_arm_value value, kb_arm_value expected)
{
    g_assert_cmpfloat(value.visits, ==, expected.visits);
    g_assert_cmpfloat_with_epsilon(value.mean, expected.mean, 1e-12);
    g_assert_cmpfloat_with_epsilon(value.score, expected.score, 1e-6);
}

static void test_value(const void *data)
{
    const struct value_case *row = data;
    assert_value(kb_bandit_value(row->arm, pulls, row->pull_count, &paper), row->value);
}

static void test_open_arms_go_by_score(void)
{
    /* By the scores above, and by the means alone. */
    static const struct {
        double exploration;
        int order[4];
    } rows[] = {{2, {3, 1, 2, 0}}, {0, {1, 3, 0, 2}}};
    for (size_t r = 0; r < G_N_ELEMENTS(rows); r++) {
        kb_ucb ucb = {.exploration = rows[r].exploration};
        bool open[] = {1, 1, 1, 1};
        kb_arm arm;
        for (int i = 0; i < 4; i++) {
            g_assert_true(kb_bandit_choose(open, 2, 2, pulls, 5, &ucb, &arm));
            g_assert_cmpint(arm.cluster * 2 + arm.strategy, ==, rows[r].order[i]);
            open[rows[r].order[i]] = false;
        }
        g_assert_false(kb_bandit_choose(open, 2, 2, pulls, 5, &ucb, &arm));
    }
}

static void test_pending_pulls_spread_over_arms(void)
{
    /* With t < 2 there is no bonus, so the first arm is taken twice. */
    static const int order[] = {0, 0, 1, 2, 3, 4, 5, 1};
    static const bool open[] = {1, 1, 1, 1, 1, 1};
    kb_pull sent[G_N_ELEMENTS(order)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        g_assert_true(kb_bandit_choose(open, 2, 3, sent, i, &paper, &sent[i].arm));
        sent[i].pending = true;
        g_assert_cmpint(sent[i].arm.cluster * 3 + sent[i].arm.strategy, ==, order[i]);
    }
}

static const struct switch_case {
    const char *name;
    kb_ucb ucb;
    kb_arm_value value; /* Of the arm {1, 0}, whose own pull earned 0. */
} switch_cases[] = {
    /* Three pulls at half weight, one of them pending: (0.5 + 0 + 0.05 + 0.15) / 3. */
    {"other-clusters-count-in-part", {.exploration = 2, .sharing = 0.5}, {3.5, 0.7 / 3, 1.589563}},
    /* The mean reward is 0.35, so the unit is 0.7. */
    {"scaled-to-the-mean-reward", {.exploration = 2, .scaled = true}, {2, 0.175, 1.430886}},
    {"promise-moves-the-first-mean", {.promise = (double[]){3, 1}}, {2, 0.75, 0.75}},
    {"worth-moves-only-the-score", {.worth = (double[]){1, 0.1}}, {2, 0.25, 0.025}},
};

static void test_switch(const void *data)
{
    const struct switch_case *row = data;
    assert_value(kb_bandit_value((kb_arm){1, 0}, pulls, 5, &row->ucb), row->value);
}

static void test_scaled_scores_follow_the_rewards_unit(void)
{
    enum { PULLS = 12 };
    for (int round = 0; round < 200; round++) {
        kb_ucb ucb = {.exploration = 2, .sharing = g_test_rand_double(), .scaled = true};
        kb_pull large[PULLS], small[PULLS];
        double factor = g_test_rand_double_range(0.001, 1);
        for (int i = 0; i < PULLS; i++) {
            large[i] = small[i] = (kb_pull){{g_test_rand_bit(), g_test_rand_bit()},
                                            i && g_test_rand_bit(),
                                            g_test_rand_double_range(0.01, 1)};
            small[i].reward *= factor;
        }
        kb_arm arm = {g_test_rand_bit(), g_test_rand_bit()};
        g_assert_cmpfloat_with_epsilon(kb_bandit_value(arm, small, PULLS, &ucb).score,
                                       factor * kb_bandit_value(arm, large, PULLS, &ucb).score,
                                       1e-9);
    }
}

static void test_random_arms_are_open_and_even(void)
{
    enum { DRAWS = 9000 };
    static const bool open[] = {0, 1, 1, 0, 0, 1};
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, (guint32)g_test_rand_int());
    double drawn[6] = {0};
    kb_arm arm;
    for (int i = 0; i < DRAWS; i++) {
        g_assert_true(kb_bandit_draw_arm(open, 2, 3, random, &arm));
        drawn[arm.cluster * 3 + arm.strategy]++;
    }
    for (int i = 0; i < 6; i++)
        g_assert_cmpfloat_with_epsilon(drawn[i] / DRAWS, open[i] / 3.0, open[i] ? 0.03 : 1e-9);
    g_assert_false(kb_bandit_draw_arm(open, 1, 1, random, &arm));
    gsl_rng_free(random);
}

static const struct parent_case {
    const char *name;
    kb_parent_option members[3];
    double speed_weight, shares[3];
} parent_cases[] = {
    /* e^1 : e^0 : e^-1 */
    {"by-softmax-of-headroom", {{9, 74}, {1, 75}, {1, 76}}, 0, {0.66524, 0.24473, 0.09003}},
    {"unprofiled-scores-zero", {{1, NAN}, {1, 74}, {1, NAN}}, 0, {0.21194, 0.57612, 0.21194}},
    {"wide-headroom-always-wins", {{1, NAN}, {1, 99}, {1, 5}}, 0, {0, 0, 1}},
    /* 1 : 1/4 : 1/16 */
    {"by-speed-when-weighted", {{1, 99}, {2, 5}, {4, NAN}}, 2, {16 / 21., 4 / 21., 1 / 21.}},
    {"huge-weights-do-not-overflow", {{1e-9, 0}, {1e-9, 0}, {1, 0}}, 100, {0.5, 0.5, 0}},
};

static void test_parent(const void *data)
{
    enum { DRAWS = 20000 };
    const struct parent_case *row = data;
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, (guint32)g_test_rand_int());
    double drawn[3] = {0};
    for (int i = 0; i < DRAWS; i++)
        drawn[kb_bandit_draw_parent(row->members, 3, 75, row->speed_weight, random)]++;
    for (int i = 0; i < 3; i++) {
        double deviation = sqrt(row->shares[i] * (1 - row->shares[i]) / DRAWS);
        g_assert_cmpfloat_with_epsilon(drawn[i] / DRAWS, row->shares[i], 6 * deviation + 1e-9);
    }
    gsl_rng_free(random);
}

static void test_reward_is_the_share_saved(void)
{
    static const double rows[][3] = {{8, 2, 0.75}, {8, 4, 0.5}, {8, 8, 0}, {8, 80, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_assert_cmpfloat(kb_bandit_reward(rows[i][0], rows[i][1]), ==, rows[i][2]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/clustering/", due_cases, test_due);
    ADD_CASES("/mask/", mask_cases, test_mask);
    ADD_CASES("/value/", value_cases, test_value);
    ADD_CASES("/switch/", switch_cases, test_switch);
    g_test_add_func("/scaled-scores-follow-the-unit", test_scaled_scores_follow_the_rewards_unit);
    g_test_add_func("/random-arms-are-open-and-even", test_random_arms_are_open_and_even);
    ADD_CASES("/parent/", parent_cases, test_parent);
    g_test_add_func("/open-arms-go-by-score", test_open_arms_go_by_score);
    g_test_add_func("/pending-pulls-spread-over-arms", test_pending_pulls_spread_over_arms);
    g_test_add_func("/reward-is-the-share-saved", test_reward_is_the_share_saved);
    return g_test_run();
}
