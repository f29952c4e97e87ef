#pragma once

/* What running a plan shares with running host code. */

#include "profiler/cuda/driver.h"

/* For results that are the kernel's doing. */
bool kb_kernel_ok(CUresult result, GError **error);

/* Queues the commands of kind SET and COPY. */
bool kb_cuda_write_memory(const kb_command *commands, size_t count, GError **error);

/* Queues the job's set-up. If it is cold, a flush follows that keeps the GPU busy until the host
 * has queued so many commands. */
bool kb_cuda_prepare(const kb_job *job, int commands_to_queue, GError **error);

/* Counts a launch's spills, and takes its other figures too if it is the `leading` one so far. */
void kb_cuda_note_launch(CUfunction function, int block_size, unsigned shared_bytes, bool leading,
                         kb_resources *resources);
