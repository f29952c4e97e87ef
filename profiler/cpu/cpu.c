#include "profiler/cpu/cpu.h"

#include <errno.h>
#include <sys/mman.h>

/* Wide enough that a whole stray row lands in it. */
#define GAP_BYTES ((size_t)64 << 20)

const kb_backend kb_backend_cpu = {
    .name = "cpu",
    .language = KB_LANGUAGE_C,
    .shares_the_compilers_processor = true,
    .timing = {.most_calls_per_round = 1, .tight = 0.02, .bias = 0.02, .bias_us = 3},
    .device = &kb_cpu_device,
    .compiler = &kb_cpu_compiler,
    .runner = &kb_cpu_runner,
    .hosting = &kb_cpu_hosting,
};

bool kb_cpu_map(kb_memory *memory, bool writable, GError **error)
{
    char *range = mmap(NULL, memory->size_bytes + 2 * GAP_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED ||
        mmap(range + GAP_BYTES, memory->size_bytes, PROT_READ | (writable ? PROT_WRITE : 0),
             MAP_SHARED | MAP_FIXED, memory->fd, 0) == MAP_FAILED)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot map a buffer: %s", g_strerror(errno));
    memory->address = (uint64_t)(range + GAP_BYTES);
    return true;
}

void kb_cpu_unmap(kb_memory *memory)
{
    munmap((char *)memory->address - GAP_BYTES, memory->size_bytes + 2 * GAP_BYTES);
}
