#pragma once

#include "agent/ablate/outcome.h"

/* Whether any run could go on. */
bool kb_ablation_has_work(const GArray *outcomes);

/* Checks the model and the problems that have work left, and saves the ablation. Fails before any
 * run is made. The session has the ablation's options. */
bool kb_ablation_prepare(kb_ablation *ablation, kb_session *session, const GArray *outcomes,
                         GError **error);

/* Makes the runs that are missing, and takes each unfinished one as far as it will go. A run's own
 * trouble is reported to the session, and does not hold up the others. */
bool kb_ablation_carry_out(const kb_ablation *ablation, kb_session *session, const GArray *outcomes,
                           GError **error);
