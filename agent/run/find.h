#pragma once

#include "common/error.h"

bool kb_is_run_folder(const char *folder);

/* The runs that a command's operands mean, each once. A folder of runs stands for all in it. */
GPtrArray *kb_find_runs(char *const *operands);
