#pragma once

/* The edits to the user's file. The original plan's one call says what each argument is. */

#include "agent/export/shipment.h"

typedef struct {
    const kb_shipment *shipment;
    const kb_invocation *call;
    const char *path;
} kb_splice;

/* Whether this text is where the call is to be diverted: at each launch, or else in the function.
 */
bool kb_splice_belongs_in(const kb_splice *splice, const char *text);

/* For C and CUDA: the header with the winner and kband_NAME_instead, and the text that uses them.
 */
char *kb_splice_header(const kb_splice *splice, GError **error);
char *kb_splice_native(const kb_splice *splice, const char *text, GError **error);

char *kb_splice_python(const kb_splice *splice, const char *text, GError **error);

/* Where an #include can go, ahead of the user's own macros. */
size_t kb_splice_top(const char *text, kb_language language);
