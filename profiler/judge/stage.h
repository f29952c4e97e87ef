#pragma once

#include "profiler/judge/call.h"

/* How inputs whose values the user left open are drawn. */
typedef enum {
    KB_PLAIN,
    KB_SCALED,
    KB_SHIFTED,
    KB_SHRUNK,
    KB_CHECKED_VARIANTS,
    /* These are only timed, since ties make many right answers. */
    KB_IN_ORDER = KB_CHECKED_VARIANTS,
    KB_REPEATED,
    KB_POSITIVE, /* As some suites draw them, for a verdict by their rule. */
    KB_VARIANTS,
} kb_variant;

/* "scaled by 30" */
const char *kb_variant_name(kb_variant variant);

/* As floats, these bytes make NaN and a huge number. */
enum { KB_POISON_NAN = 0xFF, KB_POISON_HUGE = 0x7B };

typedef struct {
    const kb_shape *shape;
    kb_variant variant;
    uint64_t seed;
    int round; /* Each has other buffers, but the same scalars. */
} kb_trial;

typedef struct {
    kb_memory *shown;    /* What kernels read or write. */
    kb_memory *original; /* An inout buffer's input. */
    kb_memory *expected; /* An output as the reference left it. */
    kb_tally summary;    /* Of `expected`. */
} kb_stage_buffer;

/* A problem's buffers on a machine, holding one trial at a time. */
typedef struct {
    kb_machine *machine;
    kb_problem *problem;
    cJSON *files;                     /* As kb_judge_open takes them. */
    GPtrArray *shapes;                /* kb_shape: the problem's, then `derived`. */
    GPtrArray *derived;               /* Hidden shapes that kband chose. */
    kb_program *roles[KB_ROLE_FILES]; /* `verify` and `inputs` may be NULL. */
    kb_stage_buffer *buffers;

    double baseline_us; /* Its longest call, where it is not the reference. */

    kb_trial trial;
    uint8_t poison;
    kb_scope *scalars;
    char obstacle[KB_OBSTACLE_BYTES]; /* Why Python is timed as plain calls, or empty. */
    double allowed_s;                 /* For one call of a candidate. */
    double slack; /* Tolerances are this many times wider on this trial's data. */
} kb_stage;

/* Takes the problem. The caller fills in `roles`. */
kb_stage *kb_stage_new(kb_machine *machine, kb_problem *problem, const cJSON *files);
void kb_stage_free(kb_stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_stage, kb_stage_free)

/* Gives its device memory back, until the next trial. */
void kb_stage_unload(kb_stage *stage);

/* Whether the variant's inputs differ in kind from the plain ones. */
bool kb_stage_varies(const kb_stage *stage, const kb_shape *shape, kb_variant variant);

/* Whether the trial is one on which PyTorch's own rounding between operations may be large. */
bool kb_stage_rounds_coarsely(const kb_stage *stage);

/* Draws the inputs. `nudge` is kb_fill's. */
bool kb_stage_draw(kb_stage *stage, const kb_trial *trial, int nudge, GError **error);

/* Draws the inputs and runs the reference on them. */
bool kb_stage_pose(kb_stage *stage, const kb_trial *trial, GError **error);

/* Sums up the reference's outputs, which checks need. */
bool kb_stage_sum_up(kb_stage *stage, GError **error);

/* Both of those. */
bool kb_stage_set(kb_stage *stage, const kb_trial *trial, GError **error);

bool kb_stage_expects_finite(const kb_stage *stage);

/* Runs a program on the trial, into the outputs that are shown. */
bool kb_stage_run(kb_stage *stage, const kb_program *program, int calls, bool cold,
                  kb_outcome *outcome, GError **error);
bool kb_stage_count(kb_stage *stage, const kb_program *program, kb_counters *counters,
                    GError **error);

/* Asks the user's `verify` function whether the shown outputs are right. */
bool kb_stage_verify(kb_stage *stage, bool *right, GError **error);

kb_place kb_stage_place(const kb_stage *stage, guint buffer, kb_memory *memory);
