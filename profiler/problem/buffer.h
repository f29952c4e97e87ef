#pragma once

#include "profiler/problem/directives.h"
#include "profiler/problem/expr.h"
#include "profiler/problem/types.h"

enum { KB_MAX_RANK = 8, KB_MAX_BUFFERS = 64 };

typedef enum { KB_IN, KB_OUT, KB_INOUT, KB_SCRATCH, KB_SCALAR } kb_role;

/* A declared buffer or scalar: `NAME TYPE[dims] [DATA]`. */
typedef struct {
    const kb_directive *directive;
    char *name;
    kb_role role;
    const kb_type *type;
    GStrv dims;
    char *data; /* The rest of the line. */
    double rtol;
    double atol; /* NAN: rtol times the root mean square of the right output. */
} kb_buffer;

/* A buffer's size and contents at one shape. */
typedef struct {
    int rank;
    int64_t dims[KB_MAX_RANK];
    uint64_t count, size_bytes;
    kb_distribution distribution;
    bool
        default_data; /* Floats whose values the user left open, so that checks may stretch them. */
    bool custom;      /* Made by the task of a suite. */
    char *file;       /* Of `file(PATH)`. */
} kb_extent;

kb_buffer *kb_buffer_parse(const kb_directive *directive, kb_role role, GError **error);
void kb_buffer_free(void *buffer);

/* Among `buffers`, or NULL. */
const kb_buffer *kb_buffer_find(const GPtrArray *buffers, const char *name);

static inline bool kb_buffer_is_input(const kb_buffer *buffer)
{
    return buffer->role == KB_IN || buffer->role == KB_INOUT;
}

static inline bool kb_buffer_is_output(const kb_buffer *buffer)
{
    return buffer->role == KB_OUT || buffer->role == KB_INOUT;
}

bool kb_buffer_measure(const kb_buffer *buffer, kb_scope *scope, kb_extent *extent, GError **error);

/* Sets the contents of a measured extent from the buffer's DATA and a shape's own, which may be
 * NULL. */
bool kb_buffer_choose_data(const kb_buffer *buffer, const char *shape_data, kb_scope *scope,
                           kb_extent *extent, GError **error);

/* "[3, 17]" for a flat index. */
char *kb_extent_position(const kb_extent *extent, uint64_t index);

kb_value kb_scalar_draw(const kb_buffer *scalar, const kb_extent *extent, uint64_t seed);
