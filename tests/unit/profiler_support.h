#pragma once

#include "profiler/judge/program.h"

/* Enough of a machine to compile for a GPU that is not there. */
static inline kb_machine *pretend_machine(const char *target)
{
    g_autoptr(GError) error = NULL;
    const kb_backend *backend = kb_backend_find("cuda", &error);
    if (!backend) {
        g_test_skip(error->message);
        return NULL;
    }
    kb_machine *machine = g_new(kb_machine, 1);
    *machine = (kb_machine){.backend = backend,
                            .info = {.sm_count = 132, .memory_bytes = 80LL << 30},
                            .compiler = kb_compiler_new(backend, &error),
                            .lock_fd = -1};
    g_strlcpy(machine->info.target, target, sizeof machine->info.target);
    return machine;
}
