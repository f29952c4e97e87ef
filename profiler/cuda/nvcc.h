#pragma once

#include "common/error.h"
#include "common/json.h"

/* kb_compiler_ops.compile for a unit with host code. It gives a cubin of the device code alone or,
 * if the plan calls host functions, a library as kb_entries_load takes one. */
GBytes *kb_nvcc_compile(const cJSON *unit, cJSON *functions, GError **error);
