#include "bandit/bandit.h"

#include <glib.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#define FIRST_MEAN 0.5

bool kb_bandit_should_cluster(size_t frontier_size, int clusters, int rounds_since, int period)
{
    return frontier_size >= 2 * (size_t)clusters && (rounds_since < 0 || rounds_since >= period);
}

void kb_bandit_mask(const double *busy, size_t strategies, double saturation, bool *open)
{
    size_t roomiest = strategies;
    for (size_t s = 0; s < strategies; s++) {
        if (open[s] && (roomiest == strategies || busy[s] < busy[roomiest]))
            roomiest = s;
    }
    for (size_t s = 0; s < strategies; s++)
        open[s] = open[s] && (busy[s] < saturation || s == roomiest);
}

double kb_bandit_mean_reward(const kb_pull *pulls, size_t pull_count)
{
    double mean = 0, rewarded = 0;
    for (const kb_pull *pull = pulls; pull < pulls + pull_count; pull++) {
        if (!pull->pending)
            mean += (pull->reward - mean) / ++rewarded;
    }
    return mean;
}

kb_arm_value kb_bandit_value(kb_arm arm, const kb_pull *pulls, size_t pull_count, const kb_ucb *ucb)
{
    /* Until something has paid, any unit gives the same order. */
    double seen = ucb->scaled ? kb_bandit_mean_reward(pulls, pull_count) : 0;
    double unit = seen > 0 ? seen / FIRST_MEAN : 1;
    kb_arm_value value = {
        .visits = 1, .mean = unit * FIRST_MEAN * (ucb->promise ? ucb->promise[arm.strategy] : 1)};
    double rewarded = 1;
    for (const kb_pull *pull = pulls; pull < pulls + pull_count; pull++) {
        if (pull->arm.strategy != arm.strategy)
            continue;
        double weight = pull->arm.cluster == arm.cluster ? 1 : ucb->sharing;
        value.visits += weight;
        if (!pull->pending)
            value.mean += weight * (pull->reward - value.mean) / (rewarded += weight);
    }
    double bonus = ucb->exploration * sqrt(log((double)MAX(pull_count, 1)) / value.visits);
    value.score = (value.mean + unit * bonus) * (ucb->worth ? ucb->worth[arm.cluster] : 1);
    return value;
}

static kb_arm arm_at(size_t index, size_t strategies)
{
    return (kb_arm){(int)(index / strategies), (int)(index % strategies)};
}

bool kb_bandit_choose(const bool *open, size_t clusters, size_t strategies, const kb_pull *pulls,
                      size_t pull_count, const kb_ucb *ucb, kb_arm *arm)
{
    double highest = -INFINITY;
    for (size_t i = 0; i < clusters * strategies; i++) {
        kb_arm option = arm_at(i, strategies);
        double score = open[i] ? kb_bandit_value(option, pulls, pull_count, ucb).score : -INFINITY;
        if (score > highest) {
            highest = score;
            *arm = option;
        }
    }
    return highest > -INFINITY;
}

bool kb_bandit_draw_arm(const bool *open, size_t clusters, size_t strategies, gsl_rng *random,
                        kb_arm *arm)
{
    size_t seen = 0;
    for (size_t i = 0; i < clusters * strategies; i++) {
        if (open[i] && gsl_rng_uniform_int(random, ++seen) == 0)
            *arm = arm_at(i, strategies);
    }
    return seen > 0;
}

size_t kb_bandit_draw_parent(const kb_parent_option *members, size_t count, double saturation,
                             double speed_weight, gsl_rng *random)
{
    g_autofree double *weights = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = speed_weight > 0         ? -speed_weight * log(members[i].time)
                     : isnan(members[i].busy) ? 0
                                              : saturation - members[i].busy;
    double highest = gsl_stats_max(weights, 1, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = exp(weights[i] - highest);
    gsl_ran_discrete_t *table = gsl_ran_discrete_preproc(count, weights);
    size_t drawn = gsl_ran_discrete(random, table);
    gsl_ran_discrete_free(table);
    return drawn;
}

double kb_bandit_reward(double parent_time, double child_time)
{
    return fmax(0, (parent_time - child_time) / parent_time);
}
