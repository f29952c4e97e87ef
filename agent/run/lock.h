#pragma once

#include "common/error.h"

/* Locks a file, making it if need be, and gives a descriptor whose closing unlocks it. On failure
 * gives -1; errno is EWOULDBLOCK if another holds it. */
int kb_lock_take(const char *path);

bool kb_lock_is_held(const char *path);
