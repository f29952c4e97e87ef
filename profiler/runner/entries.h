#pragma once

/* A shared library with an entry point for each function of a unit. An entry point takes an array
 * of pointers to its arguments, each a pointer, a long long or a double, and gives NULL or the
 * cause of a failure. */

#include "common/json.h"
#include "profiler/runner/job.h"

typedef struct kb_entries kb_entries;

/* For the compiler: adds the next entry point's {symbol, parameters} to `functions`. */
cJSON *kb_entries_describe(const cJSON *function, cJSON *functions);

/* The C type in which one of a function's `arguments` arrives. */
const char *kb_entries_type(const cJSON *argument);

kb_entries *kb_entries_load(GBytes *library, const cJSON *functions, GError **error);
void kb_entries_free(kb_entries *entries);

const char *kb_entries_call(const kb_entries *entries, const kb_command *command);
