#pragma once

#include "common/json.h"

/* Appends a verdict as SOL-ExecBench's and FlashInfer-Bench's traces: a line for each workload.
 * `task` is the problem's, and `solution` the candidate's name. */
void kb_trace_append(GString *lines, const cJSON *task, const cJSON *device, const char *solution,
                     const cJSON *verdict);
