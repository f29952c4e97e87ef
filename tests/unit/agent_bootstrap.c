#include "agent/ablate/bootstrap.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdbool.h>

enum { TRIALS = 1000, MOST_PROBLEMS = 20, MOST_SEEDS = 10, SEED = 1 };

typedef struct {
    int problems, seeds;
    double between, within; /* The spread of problems, and of seeds within one. */
    bool skewed;
} design;

static double noise(gsl_rng *random, bool skewed)
{
    return skewed ? gsl_ran_exponential(random, 1) - 1 : gsl_ran_ugaussian(random);
}

/* The true mean is 0. */
static double coverage_of(design plan, gsl_rng *random)
{
    int seeds[MOST_PROBLEMS], covered = 0;
    for (int i = 0; i < plan.problems; i++)
        seeds[i] = plan.seeds;
    g_autoptr(kb_bootstrap) bootstrap = kb_bootstrap_new(seeds, (size_t)plan.problems);
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[MOST_PROBLEMS * MOST_SEEDS], *value = values;
        for (int i = 0; i < plan.problems; i++) {
            double level = plan.between * noise(random, plan.skewed);
            for (int j = 0; j < plan.seeds; j++)
                *value++ = level + plan.within * noise(random, plan.skewed);
        }
        kb_interval interval = kb_bootstrap_mean(bootstrap, values);
        covered += interval.low <= 0 && interval.high >= 0;
    }
    return (double)covered / TRIALS;
}

static void intervals_cover_the_true_mean(void)
{
    /* Seeds' noise is met at both levels of resampling, so where it dominates intervals err wide.
     */
    static const struct {
        design plan;
        double least, most;
    } cases[] = {{{1, 2, 0, 1, false}, 0.90, 0.97},    {{1, 3, 0, 1, false}, 0.92, 0.97},
                 {{1, 10, 0, 1, false}, 0.92, 0.97},   {{2, 3, 1, 0.3, false}, 0.92, 1},
                 {{6, 1, 1, 0.3, false}, 0.92, 0.97},  {{6, 3, 1, 0.3, false}, 0.92, 0.98},
                 {{20, 3, 1, 0.3, false}, 0.92, 0.98}, {{6, 3, 0, 1, false}, 0.97, 1},
                 {{6, 3, 1, 0.3, true}, 0.87, 0.97},   {{20, 3, 1, 0.3, true}, 0.90, 0.97}};
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, SEED);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        design plan = cases[i].plan;
        double coverage = coverage_of(plan, random);
        g_test_message("%d problems, %d seeds, spreads %g and %g%s: %.1f%%", plan.problems,
                       plan.seeds, plan.between, plan.within, plan.skewed ? ", skewed" : "",
                       100 * coverage);
        g_assert_cmpfloat(coverage, >=, cases[i].least);
        g_assert_cmpfloat(coverage, <=, cases[i].most);
    }
    gsl_rng_free(random);
}

static void problems_weigh_the_same_whatever_their_seeds(void)
{
    g_autoptr(kb_bootstrap) bootstrap = kb_bootstrap_new((int[]){3, 0, 1}, 3);
    kb_interval interval = kb_bootstrap_mean(bootstrap, (double[]){1, 2, 3, 10});
    g_assert_cmpfloat_with_epsilon(interval.mean, 6, 1e-12);
    g_assert_true(interval.low < 2 && interval.high > 10);
}

static void fewer_than_two_values_give_no_interval(void)
{
    g_autoptr(kb_bootstrap) one = kb_bootstrap_new((int[]){0, 1}, 2);
    kb_interval interval = kb_bootstrap_mean(one, (double[]){4});
    g_assert_true(interval.mean == 4 && isnan(interval.low) && isnan(interval.high));
    g_autoptr(kb_bootstrap) none = kb_bootstrap_new((int[]){0}, 1);
    g_assert_true(isnan(kb_bootstrap_mean(none, NULL).mean));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/bootstrap/coverage", intervals_cover_the_true_mean);
    g_test_add_func("/bootstrap/weights", problems_weigh_the_same_whatever_their_seeds);
    g_test_add_func("/bootstrap/too-few", fewer_than_two_values_give_no_interval);
    return g_test_run();
}
