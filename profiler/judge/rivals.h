#pragma once

#include "profiler/judge/stage.h"

/* Where the baseline is plain PyTorch on a GPU, times the subject against torch.compile of it too,
 * and adds that to `rivals` in the result. The caller holds the machine. */
void kb_rivals_time(kb_stage *stage, const kb_program *subject, cJSON *result);
