#pragma once

#include "agent/run/policy.h"
#include "benchmarks/policy/world.h"

enum { SIM_BUDGET = 20 };

typedef struct {
    double halfway, end; /* The best's true speed-up, after half the budget and at the end. */
    int calls;
} sim_outcome;

/* One simulated run, with kband's own clustering, choices and stopping rule. Under `priors = on` it
 * starts from `lessons`, and adds its own. */
sim_outcome sim_play(const sim_problem *problem, kb_policy *policy, int width, cJSON *lessons,
                     unsigned long seed);
