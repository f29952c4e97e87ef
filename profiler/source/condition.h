#pragma once

#include "profiler/source/outline.h"

typedef enum { KB_NO, KB_YES, KB_MAYBE } kb_answer;

/* Whether the condition of an #if holds, going by the outline's macros so far. A macro whose text
 * is NULL may or may not be defined. What the compiler and its headers define is not known. */
kb_answer kb_condition_holds(const kb_outline *outline, const char *condition);
