#include "agent/run/scores.h"

#include <math.h>

static void check(const cJSON *sum, const char *key, double expected)
{
    g_assert_cmpfloat_with_epsilon(kb_json_number(sum, key, NAN), expected, 1e-12);
}

static void failures_count_in_every_denominator(void)
{
    const kb_score scores[] = {{true, 4, 0.9, 0.8, 2},
                               {true, 2, 0.4, 0.6, NAN},
                               {true, 1, 0.6, 0.5, 0.5},
                               {.compiled_speedup = NAN}};
    g_autoptr(cJSON) sum = kb_scores_sum_up(scores, G_N_ELEMENTS(scores));
    check(sum, "correct", 0.75);
    check(sum, "fast_0", 0.75);
    check(sum, "fast_1", 0.5);
    check(sum, "fast_1.5", 0.5);
    check(sum, "fast_2", 0.25);
    check(sum, "geomean_correct", 2);
    check(sum, "geomean", pow(8, 0.25));
    check(sum, "floor_share", 0.6);
    check(sum, "sol_score", 0.475);
    check(sum, "compiled_runs", 2);
    check(sum, "geomean_compiled", 1);
}

static void sol_score_falls_from_the_floor_through_the_baseline(void)
{
    g_assert_cmpfloat(kb_sol_score(10, 30, 10), ==, 1);
    g_assert_cmpfloat(kb_sol_score(30, 30, 10), ==, 0.5);
    g_assert_cmpfloat(kb_sol_score(70, 30, 10), ==, 0.25);
    for (int i = 0; i < 1000; i++) {
        double time_us = g_test_rand_double_range(1, 100);
        double baseline_us = g_test_rand_double_range(1, 100),
               floor_us = g_test_rand_double_range(1, 100);
        double score = kb_sol_score(time_us, baseline_us, floor_us);
        g_assert_true(score >= 0 && score <= 1);
        g_assert_cmpfloat(kb_sol_score(time_us + 1, baseline_us, floor_us), <=, score);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scores/failures-count", failures_count_in_every_denominator);
    g_test_add_func("/scores/sol-score", sol_score_falls_from_the_floor_through_the_baseline);
    return g_test_run();
}
