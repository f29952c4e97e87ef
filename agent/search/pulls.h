#pragma once

/* A run's steps as the bandit counts them. */

#include "agent/run/run.h"
#include "bandit/bandit.h"

/* Of kb_pull, in order, with arms and rewards as the policy defines them. A repair is part of the
 * pull that it repairs, and stands for it. */
GArray *kb_pulls_of(const kb_run *run);

/* For each candidate, the share of the time of the best before it that it surely saved. */
double *kb_gains_of(const kb_run *run);
