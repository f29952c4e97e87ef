#pragma once

#include "common/json.h"

/* What kb_figures_of's object means, in sentences for the terminal and the page alike:
 * {terms, findings, halfway, cautions}. All but the first are lists. */
cJSON *kb_words_for(const cJSON *figures);

/* "1.25× (1.10–1.42)", from the members NAME, NAME_low and NAME_high; a dash if there is none. */
char *kb_describe_estimate(const cJSON *object, const char *name);
