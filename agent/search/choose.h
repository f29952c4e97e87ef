#pragma once

/* What a policy does next, as a function of the run's rows. Nothing here runs a kernel or saves a
 * row, so a simulation can drive it too. */

#include "agent/run/run.h"

/* Makes the step a repair of the oldest rejected one that has repairs left, if there is one. */
bool kb_choose_repair(const kb_run *run, kb_attempt *attempt);

/* The candidates whose signatures kb_choose reads. */
GPtrArray *kb_choice_needs(const kb_run *run);

/* Sets the step's cluster, strategy, parent and decision. Only strategies marked in `available` are
 * considered, or all if it is NULL; with none the strategy stays NULL. Where the model is to
 * choose, a rewrite's strategy is KB_NO_STRATEGY. */
void kb_choose(const kb_run *run, const bool *available, kb_attempt *attempt);

/* Whether the decision that kb_choose left in the step has this strategy open in its cluster. */
bool kb_choice_is_open(const kb_attempt *attempt, const char *strategy);

/* Closes the strategies that the signature masks; `open` has one flag for each. */
void kb_mask_strategies(const kb_policy *policy, const cJSON *signature, bool *open);
