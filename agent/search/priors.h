#pragma once

/* What runs learn from earlier ones: how well each strategy has paid, against the others in the
 * same run. A lesson is {STRATEGY: {pulls, reward}}, and lessons add up. */

#include "agent/run/run.h"

/* What this run has to teach. */
cJSON *kb_priors_lesson(const kb_run *run);
void kb_priors_add(cJSON *sum, const cJSON *lesson);

/* For each strategy in use, its expected reward as a multiple of the usual one, by the lessons in
 * the member "strategies" of `run->priors`. */
double *kb_priors_promise(const kb_run *run);

/* Under `priors = on`, sets `run->priors` from the run's folder, where the first call puts the sum
 * of the lessons under $KBAND_HOME. */
bool kb_priors_begin(kb_run *run, GError **error);

/* Leaves the run's lesson under $KBAND_HOME, in place of any that it left before. */
bool kb_priors_teach(const kb_run *run, GError **error);
