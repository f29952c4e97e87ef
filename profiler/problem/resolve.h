#pragma once

#include "profiler/problem/invocation.h"
#include "profiler/problem/plan.h"

enum { KB_MAX_STEPS = 4096, KB_MAX_ARGUMENTS = 64, KB_MAX_MAP_RANK = 5 };

typedef struct {
    const kb_directive *directive;
    char *function; /* With its template arguments filled in. NULL for a `zero` step. */
    int zeroed;     /* The buffer of a `zero` step. */
    int64_t grid[3], block[3], shared_bytes;
    bool cooperative;
    GPtrArray *arguments; /* Each a GArray of kb_value: one, or the fields of a struct. */
} kb_step;

typedef struct {
    const kb_directive *directive;
    int buffer;
    int64_t box[KB_MAX_MAP_RANK]; /* In the order of the buffer's dimensions. */
    int64_t swizzle_bytes;
} kb_tensor_map;

/* A plan at one shape and setting. Buffers are numbered: the problem's, then the scratch. */
typedef struct {
    const kb_plan *plan;
    const kb_shape *shape;
    GArray *scratch;     /* kb_extent */
    GArray *tensor_maps; /* kb_tensor_map */
    GPtrArray *steps;    /* kb_step */
} kb_schedule;

/* What a plan is resolved for. */
typedef struct {
    const kb_shape *shape;
    int sm_count;
    kb_scope *scalars; /* Values drawn for this call; NULL for the shape's typical ones. */
} kb_target;

/* Whether the setting meets every `require`. A line that cannot be evaluated counts as unmet. */
bool kb_plan_allows(const kb_plan *plan, const kb_target *target, const kb_setting *setting);

/* The setting for a shape: the first `pick` that applies, else the default; if that breaks a
 * `require`, the nearest setting that does not. */
bool kb_plan_choose(const kb_plan *plan, const kb_target *target, kb_setting *setting,
                    GError **error);

kb_schedule *kb_plan_resolve(const kb_plan *plan, const kb_target *target,
                             const kb_setting *setting, GError **error);
void kb_schedule_free(kb_schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_schedule, kb_schedule_free)

const kb_buffer *kb_schedule_buffer(const kb_schedule *schedule, int index);
const kb_extent *kb_schedule_extent(const kb_schedule *schedule, int index);

/* Reads a `launch`, `call` or `zero` line. Sets `*step` to NULL when its `if` is false. */
bool kb_step_read(const kb_schedule *schedule, const kb_directive *directive, kb_scope *scope,
                  kb_step **step, GError **error);
void kb_step_free(void *step);

/* Its name, with the scope's values in its template arguments. */
char *kb_step_callee(const kb_invocation *invocation, kb_scope *scope);
