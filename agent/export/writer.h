#pragma once

/* Writes a plan's expressions in C, CUDA or Python. What is known beforehand is worked out, and the
 * rest is left to the program. */

#include "agent/export/shipment.h"

typedef struct {
    const kb_plan *plan;
    kb_language language;
    GString *out;
    int depth;
    kb_scope *known;      /* The numbers that are known beforehand. */
    kb_scope *example;    /* Every name, at the first case. */
    GHashTable *pointers; /* The names that stand for memory. */
    GHashTable *callees;  /* Optional: the new name of each function that has one. */
    GPtrArray *provided;  /* Optional, in Python: the names of outputs that exist already. */
    GPtrArray *texts;
} kb_writer;

/* Writes to `out`. With a NULL shape, the sizes are variables. */
kb_writer *kb_writer_new(const kb_shipment *shipment, const kb_plan *plan,
                         const kb_setting *setting, const kb_shape *shape, kb_language language,
                         GString *out);
void kb_writer_free(kb_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_writer, kb_writer_free)

void kb_writer_line(kb_writer *writer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These results last as long as the writer. */
const char *kb_writer_text(kb_writer *writer, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *kb_writer_variable(kb_writer *writer, const char *name);
const char *kb_writer_expression(kb_writer *writer, const char *text);
/* Its dimensions, with `between` between them. */
const char *kb_writer_dimensions(kb_writer *writer, const kb_buffer *buffer, const char *between);
const char *kb_writer_bytes(kb_writer *writer, const kb_buffer *buffer);
/* A grid or a block. */
const char *kb_writer_extent(kb_writer *writer, const char *text);
/* In Python, what a function returns: the `out` buffers, or None. */
const char *kb_writer_outputs(kb_writer *writer);
/* In Python, the call that makes an empty tensor like the buffer, on `device`. */
const char *kb_writer_tensor(kb_writer *writer, const kb_buffer *buffer);

/* Whether the expression is a number that is known beforehand. */
bool kb_writer_knows(const kb_writer *writer, const char *text, kb_value *value);
bool kb_writer_points(const kb_writer *writer, const char *text);

/* Takes up `NAME = EXPR`, and declares it unless it is known. */
void kb_writer_define(kb_writer *writer, const char *definition);

/* Defines the problem's constants. */
void kb_writer_constants(kb_writer *writer);

/* The variable that stands for one of the problem's names. */
char *kb_variable_of(const char *name, kb_language language);

/* "float" or "torch.float32" */
char *kb_type_in(const kb_type *type, kb_language language);

/* A number as all three languages write it. */
char *kb_literal_of(kb_value value);
