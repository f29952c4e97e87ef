#pragma once

/* The options that all of an ablation's runs share, and that it keeps from command to command. */

#include "agent/cli/options.h"
#include "common/json.h"

/* Those of a new ablation: their values as text, by their names. */
cJSON *kb_terms_new(const kb_options *options, int width);

/* A flag may repeat a term, or raise the budget or a cap for every run. Any other is refused. */
bool kb_terms_amend(cJSON *terms, const kb_options *options, GError **error);

/* `options` with the terms put in, and with flags only for what a stopped run has to take up.
 * Borrows from both. */
kb_options kb_terms_apply(const cJSON *terms, const kb_options *options);
