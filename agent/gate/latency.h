#pragma once

#include "agent/gate/tree.h"

/* Runs each latency line of `lines` in both trees by turns, and adds `latency` and `speedup` to
 * `result`. A figure whose ratio is under 0.98 is KB_ERROR_WRONG. */
bool kb_latency_compare(const kb_tree *original, const kb_tree *patched, const GPtrArray *lines,
                        cJSON *result, GError **error);
