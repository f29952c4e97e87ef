#pragma once

#include "common/json.h"

/* Three lines in words: the distance to the floor, the bottleneck, and what the kernel holds.
 * `figures` is one of a verdict's cases, and `signature` is the profile of that case. */
char *kb_diagnose(const cJSON *figures, const cJSON *signature);

/* The position of the case that takes longest, which is the one to profile. */
int kb_heaviest_case(const cJSON *verdict);

/* "fused 71%; gemm 29%" for a case of Python code on a GPU; else NULL. */
char *kb_describe_kernels(const cJSON *figures);
