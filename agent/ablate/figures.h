#pragma once

#include "agent/ablate/outcome.h"

/* All that is shown of an ablation: {folder, model, budget, width, problems, seeds, planned_runs,
 * finished_runs, compared_problems, unit, policies}. docs/ablations.md describes a policy's object.
 *
 * A problem and a seed count only when every policy has finished its run of them. So all policies
 * are measured on the same work, and none gains by finishing its easy runs first. */
cJSON *kb_figures_of(const kb_ablation *ablation, const GArray *outcomes);
