#pragma once

#include "agent/init/draft.h"

/* Adds the `flags` and `include` lines that the user's file needs, and gives the project that all
 * such lines of the draft make, with its headers. `text` is the file's. */
kb_project *kb_find_build(kb_draft *draft, const char *text, GError **error);
