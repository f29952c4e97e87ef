#pragma once

/* Recognises the files of public suites. */

#include "common/error.h"
#include "common/json.h"

/* Sets `*task` to what kb_judge_import takes, less `tf32`, or to NULL if the path is no suite's. */
bool kb_suite_read(const char *path, cJSON **task, GError **error);

/* A message about an imported task, without its place in lines that only kband has seen. */
char *kb_suite_message(const char *message);

/* Reads a candidate. A solution's JSON comes as Python that loads it, and `*file` is the name to
 * judge it under. */
char *kb_candidate_read(const char *path, char **file, GError **error);

/* The Python file that stands for a solution's JSON. */
char *kb_solution_candidate(const char *solution);
