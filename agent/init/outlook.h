#pragma once

/* What a run on a new problem can gain, and what it will cost. */

#include "agent/cli/options.h"
#include "agent/run/source.h"

/* Adds to `result` the members that docs/init.md lists, from the baseline's `ok` verdict. */
bool kb_outlook(const kb_options *options, const kb_source *source, const cJSON *device,
                const cJSON *verdict, cJSON *result, GError **error);

void kb_print_outlook(const cJSON *result);

/* Why the first case is too small to tell kernels apart, or NULL. `verdict` may be NULL. */
char *kb_why_too_small(const kb_problem *problem, bool on_gpu, const cJSON *verdict);
