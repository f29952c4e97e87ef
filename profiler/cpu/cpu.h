#pragma once

#include "profiler/backend.h"

extern const kb_backend kb_backend_cpu;
extern const kb_device_ops kb_cpu_device;
extern const kb_compiler_ops kb_cpu_compiler;
extern const kb_runner_ops kb_cpu_runner;
extern const kb_hosting_ops kb_cpu_hosting;

/* Maps a memory file between inaccessible gaps. */
bool kb_cpu_map(kb_memory *memory, bool writable, GError **error);
void kb_cpu_unmap(kb_memory *memory);
