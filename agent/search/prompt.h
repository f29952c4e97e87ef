#pragma once

#include "agent/run/run.h"

/* What the model is told before every request of this run. */
char *kb_prompt_instructions(const kb_run *run, const cJSON *device);

/* The request of a rewrite or a repair. With diagnosis or counters on, the parent must have been
 * profiled. */
char *kb_prompt_request(const kb_run *run, const kb_attempt *attempt);
