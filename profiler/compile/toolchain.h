#pragma once

/* For back ends whose compiler is a program, run in the current folder. */

#include "common/error.h"
#include "common/json.h"

/* Headers lie under this folder, each at its absolute path. */
#define KB_TREE "kband-tree"

/* Writes the unit's headers, and adds its flags and the folders to search to `arguments`. */
bool kb_toolchain_prepare(const cJSON *unit, GStrvBuilder *arguments, GError **error);

bool kb_toolchain_write(const char *path, const char *text, GError **error);

/* A failure of the program is KB_ERROR_COMPILE, with its log. */
bool kb_toolchain_run(GStrvBuilder *arguments, GError **error);

/* What `PROGRAM --version` prints from `word` to the end of that line. */
char *kb_toolchain_version(const char *program, const char *word, GError **error);

GBytes *kb_toolchain_read(const char *path, GError **error);
