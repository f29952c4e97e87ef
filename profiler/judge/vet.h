#pragma once

#include "profiler/judge/stage.h"

/* Builds a problem's roles and makes sure that it can tell right from wrong, before any candidate
 * is judged. It adds hidden shapes of its own. A fault of the problem is
 * KB_ERROR_INPUT or KB_ERROR_COMPILE, with its line. */
bool kb_vet(kb_stage *stage, GError **error);

/* Fails if the reference, on this stage's first case, strays further than the tolerance from
 * itself compiled with `double` for `float`. */
bool kb_vet_precision(kb_stage *stage, GError **error);

/* Adds smaller, ragged shapes that `assume` and the reference allow. */
bool kb_vet_derive_shapes(kb_stage *stage, GError **error);

/* Sets a trial at the shape, and checks that the reference writes all its output, the same each
 * time. */
bool kb_vet_shape(kb_stage *stage, const kb_shape *shape, GError **error);

/* That, and for a case also that the baseline is right and that cheats fail. */
bool kb_vet_given_shape(kb_stage *stage, const kb_shape *shape, GError **error);

/* Fixed, so that a problem is accepted or refused the same way every time. */
enum { KB_VET_SEED = 1 };
