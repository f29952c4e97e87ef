#pragma once

#include "profiler/problem/plan.h"
#include "profiler/source/outline.h"

/* The items that the names in `uses` need, directly or not, as one file. `*partial`, if given, says
 * whether that leaves out a function or takes from a header. With `device_only`, CUDA's host code
 * is never taken. */
char *kb_excerpt(const kb_outline *outline, const char *uses, bool device_only, bool *partial);

/* Whether its file is a program or part of a project, and not just a kernel. */
bool kb_plan_is_program(const kb_plan *plan);

/* What the plan's lines need of `text`, a version of its file; NULL if that holds little else. */
char *kb_plan_needs(const kb_plan *plan, const char *text);

/* The same after the plan's lines, or else its whole text. */
char *kb_plan_excerpt(const kb_plan *plan);

/* The outline's includes of system headers, each under its conditions. */
char *kb_excerpt_imports(const kb_outline *outline);
