#pragma once

#include "profiler/judge/check.h"
#include "profiler/judge/stats.h"

enum { KB_AGAINST_BASELINE, KB_AGAINST_RIVAL, KB_OPPONENTS };

typedef struct {
    const kb_program *subject;
    const kb_program *opponents[KB_OPPONENTS]; /* Either may be NULL. */
    bool checked;                              /* Check the subject's outputs after every round. */
    bool patient;    /* Wait for a busy device, however much waiting there has been. */
    double budget_s; /* After this long, a wider interval will do. */
} kb_match;

typedef struct {
    kb_estimate time;                /* The logarithm of microseconds. */
    kb_estimate gains[KB_OPPONENTS]; /* The logarithm of an opponent's time over the subject's. */
    GArray *samples_us;              /* The subject's time in each round. */
    kb_outcome last;                 /* Of the subject. */
    kb_errors errors;
    guint overruled_turns;     /* Rounds in which the judge's clock gave the subject's time. */
    bool disturbed;            /* The device never became calm. */
    const kb_program *culprit; /* After a failure: who was running. */
} kb_measurement;

/* Times the programs in turns on the stage's trial, from cold caches, until the intervals are
 * tight. The caller holds the machine, and clears the result whatever comes of it. */
bool kb_measure(kb_stage *stage, const kb_match *match, kb_measurement *result, GError **error);
void kb_measurement_clear(kb_measurement *measurement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kb_measurement, kb_measurement_clear)

/* Whether the judge's clock, and not the runner's, decided the time. */
bool kb_is_overruled(const kb_measurement *measurement);
