#pragma once

/* A simulated model and device. A kernel is the time that it wastes, in parts that one strategy
 * each can remove. Prompts and knobs have no effect here. */

#include "common/error.h"
#include "common/json.h"

#include <gsl/gsl_rng.h>

enum { SIM_PARTS = 6 };

/* worlds/gradual.ini explains each field. */
typedef struct {
    double gap, gap_spread, evenness, habit, design, compute_bound;
    double own, others, scatter, blunder, failure, repair, redesign_failure, restart;
    double noise;
} sim_world;

bool sim_world_read(const char *path, sim_world *world, GError **error);

/* Wastes are natural logs of a slow-down. */
typedef struct {
    double waste[SIM_PARTS];
    double design; /* The waste that only another design removes. */
    double registers, shared_bytes, block_size;
} sim_kernel;

typedef struct {
    const sim_world *world;
    sim_kernel start;
    bool compute_bound;
} sim_problem;

/* `habits` is a permutation of the parts, the same for all of one user's problems. */
sim_problem sim_problem_draw(const sim_world *world, const int *habits, gsl_rng *random);

/* False if the rewrite is rejected. A strategy of no part has one drawn for it. */
bool sim_rewrite(const sim_problem *problem, const sim_kernel *parent, const char *strategy,
                 bool is_repair, gsl_rng *random, sim_kernel *child);

/* The truth, which the search never sees. */
double sim_speedup(const sim_problem *problem, const sim_kernel *kernel);

/* As the judge would give them. */
cJSON *sim_verdict(const sim_problem *problem, const sim_kernel *kernel, gsl_rng *random);
cJSON *sim_signature(const sim_problem *problem, const sim_kernel *kernel, gsl_rng *random);
