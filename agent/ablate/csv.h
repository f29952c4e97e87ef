#pragma once

#include "common/json.h"

/* A row for each object of `rows`. A member that is a list of objects becomes columns such as
 * `by_strategy.tiling.share`, each object going by its first member; other lists are left out. */
char *kb_csv_of(const cJSON *rows);
