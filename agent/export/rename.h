#pragma once

#include <glib.h>

/* Python code with each top-level name that is in `taken` changed to one that is not. Its names are
 * added to `taken`, and each change to `renamed`. Both tables own their strings. */
char *kb_python_rename(const char *code, GHashTable *taken, GHashTable *renamed);
