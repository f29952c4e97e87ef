#pragma once

#include "profiler/judge/stage.h"

/* Starts building one role for the stage's shapes. */
kb_program *kb_role_build(kb_stage *stage, kb_role_file_kind kind, GError **error);

/* Builds the reference, the baseline and the user's functions for the stage's shapes, and waits for
 * them. */
bool kb_roles_build(kb_stage *stage, GError **error);
