#pragma once

#include "common/error.h"

/* `CALLEE(ARGUMENTS)` or `CALLEE<<<CONFIGURATION>>>(ARGUMENTS)`, cut into its texts. */
typedef struct {
    char *name;
    GStrv template_arguments; /* NULL with no `<...>`. */
    GStrv configuration;      /* NULL in a plain call. */
    GStrv arguments;
} kb_invocation;

/* Moves `*at` past the closing bracket. */
bool kb_invocation_read(const char **at, bool is_launch, kb_invocation *invocation, GError **error);
void kb_invocation_clear(kb_invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kb_invocation, kb_invocation_clear)
