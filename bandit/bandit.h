#pragma once

/* The arithmetic of KernelBand's choices. Nothing here keeps state: a choice is a function of the
 * frontier and the pulls so far. Clusters and strategies are numbered from 0. */

#include <gsl/gsl_rng.h>
#include <stdbool.h>

typedef struct {
    int cluster, strategy;
} kb_arm;

typedef struct {
    kb_arm arm;
    bool pending; /* Counts as a visit, and leaves the mean alone. */
    double reward;
} kb_pull;

typedef struct {
    double visits, mean, score;
} kb_arm_value;

/* Whether k-means is due, `rounds_since` pulls after it last ran; negative if it never has. */
bool kb_bandit_should_cluster(size_t frontier_size, int clusters, int rounds_since, int period);

/* Masks each strategy whose target is at `saturation` percent or more. `busy` is the load on each
 * one's target, and `open` comes in holding which are available at all. If that would close them
 * all, the one with most headroom stays. */
void kb_bandit_mask(const double *busy, size_t strategies, double saturation, bool *open);

/* How arms are scored. With only `exploration` set, this is the paper's rule. */
typedef struct {
    double exploration;
    double sharing;        /* What a pull counts for in the other clusters' arms of its strategy. */
    bool scaled;           /* The first mean and the bonus are in units of the mean reward. */
    const double *promise; /* Optional: for each strategy, a factor on its first mean. */
    const double *worth;   /* Optional: for each cluster, a factor on its scores. */
} kb_ucb;

/* mean + exploration * sqrt(ln t / N), where an arm starts with one visit of mean 0.5 and t counts
 * all pulls. */
kb_arm_value kb_bandit_value(kb_arm arm, const kb_pull *pulls, size_t pull_count,
                             const kb_ucb *ucb);

/* The open arm of highest score; of equals, the first. `open` has a row of strategies for each
 * cluster. False if none is open. */
bool kb_bandit_choose(const bool *open, size_t clusters, size_t strategies, const kb_pull *pulls,
                      size_t pull_count, const kb_ucb *ucb, kb_arm *arm);

/* The same, with every open arm as likely. */
bool kb_bandit_draw_arm(const bool *open, size_t clusters, size_t strategies, gsl_rng *random,
                        kb_arm *arm);

/* Of the pulls that are not pending; 0 if there are none. */
double kb_bandit_mean_reward(const kb_pull *pulls, size_t pull_count);

typedef struct {
    double time;
    double busy; /* Its load on the strategy's target, or NAN if it was never profiled. */
} kb_parent_option;

/* Draws by softmax of headroom, `saturation - busy`; an unprofiled member scores 0. With a
 * `speed_weight` over 0 the score is instead -speed_weight * ln(time). */
size_t kb_bandit_draw_parent(const kb_parent_option *members, size_t count, double saturation,
                             double speed_weight, gsl_rng *random);

/* The share of the parent's time that the child saved, and never below 0. */
double kb_bandit_reward(double parent_time, double child_time);
