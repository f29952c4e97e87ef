#pragma once

#include "profiler/judge/program.h"

/* Added to a call's time limit, for what a first launch may set off, such as the driver growing its
 * local memory. */
#define KB_GRACE_S 1.0

/* A buffer's place in shared memory. */
typedef struct {
    kb_memory *memory;
    uint64_t offset, size_bytes;
} kb_place;

/* Against the end of the memory, or its start, so that a stray access on that side faults. */
kb_place kb_place_in(kb_memory *memory, uint64_t size_bytes, bool at_end);

static inline uint64_t kb_place_address(const kb_place *place)
{
    return place->memory->address + place->offset;
}

/* Fills the margins on both sides, so that a stray read changes the result. */
bool kb_place_fence(const kb_machine *machine, const kb_place *place, uint8_t poison,
                    GError **error);

typedef enum {
    KB_READ,     /* Mapped read-only. */
    KB_POISONED, /* Filled with poison before each call. */
    KB_ZEROED,
    KB_RESTORED, /* Copied from `original` before each call. */
    KB_EDITED,   /* Writable, and left as it is. */
} kb_access;

typedef struct {
    kb_place place; /* With no memory, a scratch buffer gets its cell's. */
    kb_access access;
    kb_place original;
} kb_binding;

typedef struct {
    const kb_shape *shape;
    kb_scope *scalars;
    const kb_binding *bindings; /* For the problem's buffers, and optionally the first scratch. */
    guint binding_count;
    bool at_end;
    uint8_t poison;
    int calls;
    bool cold;
    bool uncaptured;   /* Time Python as a plain call. */
    bool unwatched;    /* Do not look for writes just outside the buffers. */
    double per_call_s; /* The time allowed. */
} kb_call;

/* Runs the program on buffers that live on `machine`, and checks that it wrote nothing just outside
 * them. With `counters` it reads those instead of the clock. */
bool kb_call_run(kb_machine *machine, const kb_program *program, const kb_call *call,
                 kb_outcome *outcome, kb_counters *counters, GError **error);
