#pragma once

#include "profiler/problem/plan.h"

/* The source as the compiler gets it: knobs set, directives blank, line numbers kept. A Python
 * knob that the source does not assign is left to the runner. */
char *kb_plan_source(const kb_plan *plan, const kb_setting *setting);

/* Whether two files have the same code and calls, whatever their knobs are set to. */
bool kb_plan_has_code_of(const kb_plan *plan, const kb_plan *other);

/* The file rewritten to use settings[i] at case i: the first becomes the default, and the cases
 * that differ get `pick` lines. With `count` 1, that setting serves every case. */
char *kb_plan_bake(const kb_plan *plan, const kb_setting *settings, guint count);
