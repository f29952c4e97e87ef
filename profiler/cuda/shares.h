#pragma once

#include "profiler/cuda/driver.h"

/* Runs a graph once, and notes which kernels took its time and what the longest one holds. Adds
 * nodes to the graph. */
bool kb_cuda_find_shares(CUgraph graph, const kb_job *job, kb_outcome *outcome, GError **error);
