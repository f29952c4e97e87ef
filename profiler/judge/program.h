#pragma once

#include "profiler/judge/machine.h"

/* A plan at one shape: its setting, its steps and its code. */
typedef struct {
    const kb_shape *shape;
    kb_setting setting;
    kb_schedule *schedule;
    kb_binary *binary;
    GHashTable *functions; /* A function's description to 1 + its place in the binary. */
} kb_build;

/* A kernel file built for a set of shapes. */
typedef struct {
    kb_machine *machine; /* Where it runs. */
    kb_cell_kind cell;
    kb_plan *plan;
    const char *role;  /* The keyword of the line that names it as a function, or NULL. */
    bool compiled;     /* Python that is to go through torch.compile. */
    GPtrArray *builds; /* kb_build */
} kb_program;

/* Resolves the plan at each shape and starts compiling. On failure `*culprit`, if given, is the
 * shape at fault or NULL. */
kb_program *kb_program_new(kb_machine *machine, kb_cell_kind cell, const kb_problem *problem,
                           const char *file, const char *text, const GPtrArray *shapes,
                           const kb_shape **culprit, GError **error);
void kb_program_free(kb_program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_program, kb_program_free)

/* Starts compiling a Python candidate's Triton kernels, into the cache that its runner reads. */
void kb_program_compile_ahead(const kb_program *program);

/* Waits for the compiler. Call it before holding the machine. */
bool kb_program_wait(const kb_program *program, GError **error);

static inline bool kb_program_is_python(const kb_program *program)
{
    return program && program->plan->language == KB_LANGUAGE_PYTHON;
}

const kb_build *kb_program_build(const kb_program *program, const kb_shape *shape);

/* What the binary says of the function that a step calls; NULL if it was not compiled. */
const cJSON *kb_build_function(const kb_build *build, const kb_step *step, int *index);

/* The name under which a trial's seed reaches a user's `inputs` function. */
#define KB_SEED_NAME "kband_seed"
