#pragma once

#include "profiler/backend.h"

/* Reads the counters over `launch`, which makes up to so many `launches`, with `prepare` before
 * each pass. Fails with KB_ERROR_MACHINE where counters cannot be read. */
bool kb_cuda_read_counters(kb_call_part prepare, kb_call_part launch, kb_module *module,
                           const kb_job *job, int launches, kb_counters *counters, GError **error);

/* Taking the counters costs 0.2 s, so they are kept until this is called. Only one process can have
 * them. */
void kb_cuda_release_counters(void);
