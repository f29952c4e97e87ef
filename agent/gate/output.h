#pragma once

/* What the user's commands print. */

#include "common/json.h"

/* Each `name=value` or `name: value` as a member; with none, each line that is a number. A value
 * that is not finite stays so. */
cJSON *kb_output_figures(const char *output);

typedef struct {
    int passed, total;
} kb_test_counts;

/* From the summary of pytest, CTest or GoogleTest; any other command is one test. */
kb_test_counts kb_output_tests(const char *output, bool succeeded);
