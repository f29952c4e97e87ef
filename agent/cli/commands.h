#pragma once

#include "agent/cli/session.h"

typedef struct {
    const char *name, *operands, *summary;
    const char *examples[3]; /* What follows the name; ends with NULL. */
    guint64 options;
    bool (*run)(kb_session *session, GError **error);
} kb_command_row;

/* Ends with an empty row. */
extern const kb_command_row kb_commands[];

void kb_help_list(void (*print)(const char *format, ...));
char *kb_help_examples(const kb_command_row *command);
