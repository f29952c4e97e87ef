#pragma once

#include "profiler/judge/stage.h"

/* The comparison of an output as shown with what the reference gave, at the problem's tolerance. */
kb_comparison kb_check_comparison(const kb_stage *stage, guint buffer);

/* The largest seen. */
typedef struct {
    double tolerances, absolute;
    double relative; /* To |ref| + rms(ref), or to what the problem's `atol` puts in that place. */
} kb_errors;

static inline void kb_errors_raise(kb_errors *errors, kb_errors seen)
{
    *errors =
        (kb_errors){MAX(errors->tolerances, seen.tolerances), MAX(errors->absolute, seen.absolute),
                    MAX(errors->relative, seen.relative)};
}

/* Fails with KB_ERROR_WRONG, saying where and how, unless every shown output is right. Raises
 * `errors`, if they are given. */
bool kb_check_outputs(kb_stage *stage, kb_errors *errors, GError **error);

/* Whether the shown outputs are right by the rule of the problem's suite. */
bool kb_check_by_suite(const kb_stage *stage, bool *right, GError **error);
