#pragma once

/* What an ablation needs of each run, so that thousands can be held at once. */

#include "agent/ablate/ablation.h"
#include "agent/run/scores.h"

/* A kernel became the best when so much had been used. */
typedef enum { KB_IN_CALLS, KB_IN_STEPS, KB_IN_DOLLARS, KB_UNITS } kb_unit;
typedef struct {
    double used[KB_UNITS];
    double log_speedup;
} kb_milestone;

typedef struct {
    const char *strategy; /* Interned. */
    bool correct;
    bool faster; /* Surely faster than its parent. */
    bool in_winner;
} kb_move;

typedef struct {
    char *folder;
    enum {
        KB_RUN_MISSING,
        KB_RUN_STOPPED,
        KB_RUN_IDLE, /* It waits for reply files. */
        KB_RUN_FINISHED,
        KB_RUN_UNFIT, /* It cannot be read, or was taken further on other terms. */
    } state;
    GError *error;      /* Why it is unfit. */
    GPtrArray *prompts; /* The paths of those that have no reply yet; or NULL. */

    /* The rest is set once it is finished. */
    kb_score score;
    kb_totals totals;
    bool is_own_baseline;
    GArray *milestones, *moves;
} kb_outcome;

/* Of kb_outcome, one for each cell. Reads several runs at once. */
GArray *kb_outcomes_read(const kb_ablation *ablation);

/* The logarithm of a finished run's best speed-up when it had used no more than so much. */
double kb_outcome_at(const kb_outcome *outcome, kb_unit unit, double used);
