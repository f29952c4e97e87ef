#pragma once

#include "common/json.h"

/* Three lines in words: the distance to the floor, the bottleneck, and what the kernel holds.
 * `figures` is one of a verdict's cases, and `signature` is the profile of that case. */
char *kb_diagnose(const cJSON *figures, const cJSON *signature);

/* Whether counters show clearly more DRAM traffic than the problem needs. */
bool kb_wastes_traffic(const cJSON *signature);

/* Whether every case of a verdict is within a few percent of its floor. */
bool kb_is_near_floor(const cJSON *verdict);

/* The unit that real counters show to be at its limit, in words; else NULL. A busy unit may be
 * doing needless work, so this proves nothing of a kernel that is far from the floor. */
char *kb_describe_limit(const cJSON *signature);

/* The position of the case that takes longest, which is the one to profile. */
int kb_heaviest_case(const cJSON *verdict);

/* "fused 71%; gemm 29%" for a case of Python code on a GPU; else NULL. */
char *kb_describe_kernels(const cJSON *figures);
