#pragma once

#include "profiler/problem/problem.h"

enum { KB_MAX_KNOBS = 16, KB_MAX_KNOB_VALUES = 32, KB_MAX_LOOP_DEPTH = 8 };

typedef struct {
    const kb_directive *directive;
    char *name;
    char *strategy; /* NULL when the line names none. */
    int value_count;
    int64_t values[KB_MAX_KNOB_VALUES];
} kb_knob;

/* For each knob, the position of its value. All zeros is the default. */
typedef struct {
    uint8_t choice[KB_MAX_KNOBS];
} kb_setting;

/* A kernel file's source and plan lines. Read-only once parsed; borrows its problem. */
typedef struct {
    const kb_problem *problem;
    char *file, *text;
    kb_language language;
    GPtrArray *directives; /* kb_directive */
    GPtrArray *knobs;      /* kb_knob */
    GPtrArray *scratch;    /* kb_buffer */
    bool calls_host;       /* CUDA whose lines call host functions. */
} kb_plan;

/* Reads what does not depend on a shape; kb_plan_resolve finds the remaining mistakes. */
kb_plan *kb_plan_parse(const kb_problem *problem, const char *file, const char *text,
                       kb_language language, GError **error);
void kb_plan_free(kb_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_plan, kb_plan_free)

/* The absolute path from which the file's includes start. A candidate stands where the problem
 * does.
 */
char *kb_plan_place(const kb_plan *plan);

/* Its plan lines, without their comments. */
char *kb_plan_lines(const kb_plan *plan);

/* Among its directives, the position of the `end` of the `repeat` at `start`. */
guint kb_plan_loop_end(const kb_plan *plan, guint start);

/* The position of a value, or -1. */
int kb_knob_find(const kb_knob *knob, int64_t value);

/* "BLOCK=256 VEC=4" */
char *kb_setting_describe(const kb_plan *plan, const kb_setting *setting);
