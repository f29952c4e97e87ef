#pragma once

#include "common/error.h"
#include "common/json.h"

/* Confines a Python runner to reading the system's tools and the `readable` paths, to writing
 * `folder`, and to the GPU. */
bool kb_python_confine(const cJSON *readable, const char *folder, GError **error);
