#pragma once

/* When a search has nothing left to gain. */

#include "agent/run/run.h"

/* Whether the best is near the floor and the policy's patience with rewrites is used up. The floor
 * is only an estimate, so this is a reason to profile the best, and not yet to stop. */
bool kb_limit_is_suspected(const kb_run *run);

/* Why to stop, if the best's counters bear that out; else NULL. */
char *kb_limit_reason(const kb_run *run);
