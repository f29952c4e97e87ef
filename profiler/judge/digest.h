#pragma once

/* Data files go to a judge by their paths. These make sure that on another machine the same paths
 * lead to the same bytes. */

#include "common/error.h"
#include "common/json.h"

/* A checksum by the path of each data file in `files`, which is as kb_judge_open takes it. */
cJSON *kb_digests_of(const cJSON *files);

bool kb_digests_check(const cJSON *digests, GError **error);
