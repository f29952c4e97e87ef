#pragma once

#include "agent/init/draft.h"
#include "profiler/source/outline.h"

/* The functions of a file that could be a problem's: CUDA's kernels, C's functions that take a
 * pointer, and the Python functions that launch Triton kernels or that no other calls. */
GStrv kb_list_kernels(const kb_outline *outline);

/* The function to call for `name`, which for a Triton kernel is its wrapper; NULL if none. */
const char *kb_find_entry(const kb_outline *outline, const char *name);

/* Adds what the outline's program tells of the draft's function. */
void kb_describe(const kb_outline *outline, kb_draft *draft);
