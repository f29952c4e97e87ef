#pragma once

#include "common/error.h"

/* Splits each line, such as `ssh gpu1` or `srun -n1`, into a GStrv of words, and adds this
 * program's path unless the last word ends in /kband. `lines` may be NULL. */
GPtrArray *kb_launchers_parse(const char *lines, GError **error);
