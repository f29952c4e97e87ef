#pragma once

#include "agent/run/run.h"

/* What a run achieved, as the public suites count it. */
typedef struct {
    bool correct; /* A model wrote a kernel that is right. */
    /* Of the best such kernel, whether or not it beat the baseline. */
    double speedup, floor_share, sol_score;
    double compiled_speedup; /* Over torch.compile; NAN where that was not timed. */
} kb_score;

kb_score kb_score_of(const kb_run *run);

/* {runs, correct, fast_0, fast_1, fast_1.5, fast_2, geomean_correct, geomean, floor_share,
 * sol_score, compiled_runs, geomean_compiled}. Shares lie from 0 to 1. */
cJSON *kb_scores_sum_up(const kb_score *scores, size_t count);

/* SOL-ExecBench's formula: 1 at the floor and 0.5 at the baseline. */
double kb_sol_score(double time_us, double baseline_us, double floor_us);
