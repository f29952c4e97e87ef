#pragma once

/* Plans as the Python adapter reads them. */

#include "profiler/problem/resolve.h"

/* {file, source, knobs, tf32, task}, as text. */
char *kb_python_unit(const kb_plan *plan, const kb_setting *setting);

/* One call: {buffers: [{name, type, dims, role, address}], values, steps}. A step is
 * {function, arguments} or {zero}; an argument is a number or {buffer, offset}. `scalars` and
 * `addresses` may be NULL. */
cJSON *kb_python_script(const kb_schedule *schedule, kb_scope *scalars, const uint64_t *addresses);
