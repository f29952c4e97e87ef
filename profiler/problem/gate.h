#pragma once

#include "profiler/problem/directives.h"

typedef enum {
    KB_GATE_ROOT,
    KB_GATE_BUILD,
    KB_GATE_TEST,
    KB_GATE_ACCURACY,
    KB_GATE_LATENCY
} kb_gate_kind;

/* As a `gate` line spells them; ends with NULL. */
extern const char *const kb_gate_kinds[];

/* `gate KIND [rtol=R] [atol=A] COMMAND`. Borrows its directive's text. */
typedef struct {
    const kb_directive *directive;
    kb_gate_kind kind;
    const char *command; /* Or the root's path. */
    double rtol, atol;
} kb_gate_line;

/* Adds to `lines`, which owns them, if the directive is a `gate` line. */
bool kb_gate_read_line(GPtrArray *lines, const kb_directive *directive, GError **error);
