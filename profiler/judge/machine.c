#include "profiler/judge/machine.h"

#include "common/assets.h"
#include "common/each.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* In /tmp itself, which every user shares, whatever their TMPDIR. */
static int open_lock(const char *device_id)
{
    g_autofree char *path = g_strdup_printf("/tmp/kband-%s.lock", device_id);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_CREAT | O_EXCL, 0444);
    if (fd >= 0)
        fchmod(fd, 0444);
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static bool compile_support(kb_machine *machine, GError **error)
{
    if (!machine->backend->support_source)
        return true;
    g_autoptr(cJSON) unit = cJSON_CreateObject();
    cJSON_AddStringToObject(unit, "source", kb_asset(machine->backend->support_source));
    cJSON_AddStringToObject(unit, "target", machine->info.target);
    machine->support = kb_compiler_submit(machine->compiler, unit);
    g_autoptr(GError) cause = NULL;
    return kb_binary_wait(machine->support, &cause) ||
           kb_fail(error, KB_ERROR_MACHINE, "%s", cause->message);
}

kb_machine *kb_machine_open(const char *device, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(device, ":", 2);
    int index = parts[0] && parts[1] ? (int)g_ascii_strtoll(parts[1], NULL, 10) : 0;
    g_autoptr(kb_machine) machine = g_new0(kb_machine, 1);
    machine->lock_fd = -1;
    if (!(machine->backend = kb_backend_find(parts[0] ? parts[0] : "", error)))
        return NULL;
    machine->device = machine->backend->device;
    if (!machine->device->identify(index, &machine->info, error) ||
        !(machine->compiler = kb_compiler_new(machine->backend, error)) ||
        !compile_support(machine, error))
        return NULL;

    GBytes *support = machine->support ? machine->support->code : NULL;
    machine->nursery = kb_nursery_new();
    for (int i = 0; i < KB_CELLS; i++) {
        kb_cell_kind kind = i % KB_CELL_KINDS;
        bool for_candidates = kind == KB_CANDIDATES || kind == KB_SPARE;
        kb_runner *runner = kb_runner_new(machine->backend, index, support,
                                          kb_cell_is_trusted(kind) || for_candidates);
        if (i >= KB_CELL_KINDS)
            kb_runner_use_python(runner, machine->nursery, kb_cell_is_trusted(kind),
                                 for_candidates);
        machine->cells[i] = (kb_cell){runner, g_ptr_array_new()};
    }
    kb_runner_warm(machine->cells[KB_TRUSTED].runner);
    kb_runner_warm(machine->cells[KB_CANDIDATES].runner);
    machine->lock_fd = open_lock(machine->info.id);
    return machine->device->open(support, error) ? g_steal_pointer(&machine) : NULL;
}

void kb_machine_close(kb_machine *machine)
{
    g_clear_pointer(&machine->host, kb_machine_close);
    if (machine->nursery) {
        kb_machine_drop_scratch(machine);
        for (int i = 0; i < KB_CELLS; i++) {
            kb_runner_free(machine->cells[i].runner);
            g_ptr_array_unref(machine->cells[i].scratch);
        }
        kb_nursery_free(machine->nursery);
    }
    g_clear_pointer(&machine->support, kb_binary_unref);
    g_clear_pointer(&machine->compiler, kb_compiler_free);
    if (machine->lock_fd >= 0)
        close(machine->lock_fd);
    g_free(machine);
}

kb_machine *kb_machine_for(kb_machine *machine, kb_language language, GError **error)
{
    if (language == machine->backend->language || language == KB_LANGUAGE_PYTHON)
        return machine;
    if (language != KB_LANGUAGE_C)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "a CUDA file cannot run on the CPU");
    else if (!machine->host)
        machine->host = kb_machine_open("cpu", error);
    return language == KB_LANGUAGE_C ? machine->host : NULL;
}

kb_hold *kb_machine_hold(kb_machine *machine)
{
    TEMP_FAILURE_RETRY(flock(machine->lock_fd, LOCK_EX));
    if (machine->backend->shares_the_compilers_processor)
        kb_compiler_pause(machine->compiler);
    machine->held_us -= g_get_monotonic_time();
    return machine;
}

void kb_machine_release(kb_hold *hold)
{
    hold->held_us += g_get_monotonic_time();
    if (hold->backend->shares_the_compilers_processor)
        kb_compiler_resume(hold->compiler);
    flock(hold->lock_fd, LOCK_UN);
}

kb_cell *kb_machine_cell(kb_machine *machine, kb_cell_kind kind, kb_language language)
{
    return &machine->cells[kind + (language == KB_LANGUAGE_PYTHON ? KB_CELL_KINDS : 0)];
}

void kb_machine_renew_candidates(kb_machine *machine, kb_language language)
{
    kb_cell *candidates = kb_machine_cell(machine, KB_CANDIDATES, language);
    kb_cell *spare = kb_machine_cell(machine, KB_SPARE, language);
    kb_runner *used = candidates->runner;
    kb_runner_stop(used);
    candidates->runner = spare->runner;
    spare->runner = used;
    kb_runner_warm(candidates->runner);
}

void kb_machine_replace_fallen(kb_machine *machine, kb_language language)
{
    if (!kb_runner_is_started(kb_machine_cell(machine, KB_CANDIDATES, language)->runner))
        kb_machine_renew_candidates(machine, language);
    kb_runner_warm(kb_machine_cell(machine, KB_SPARE, language)->runner);
}

void kb_machine_tidy(kb_machine *machine)
{
    for (kb_cell_kind kind = 0; kind < KB_SANITIZED; kind++) {
        kb_runner *runner = kb_machine_cell(machine, kind, KB_LANGUAGE_PYTHON)->runner;
        if (kb_runner_is_started(runner))
            cJSON_Delete(kb_runner_ask(runner, "tidy", NULL, NULL));
    }
}

bool kb_memory_fit(kb_machine *machine, kb_memory **memory, uint64_t least_bytes, GError **error)
{
    if (*memory && (*memory)->size_bytes >= least_bytes)
        return true;
    kb_memory_free(machine, *memory);
    size_t granule = machine->info.granule_bytes;
    *memory = g_new0(kb_memory, 1);
    (*memory)->size_bytes = (MAX(least_bytes, 1) + granule - 1) / granule * granule;
    if (!machine->device->allocate(*memory, error))
        g_clear_pointer(memory, g_free);
    return *memory != NULL;
}

void kb_memory_free(kb_machine *machine, kb_memory *memory)
{
    if (!memory)
        return;
    for (int i = 0; i < KB_CELLS; i++)
        kb_runner_unmap(machine->cells[i].runner, memory);
    machine->device->release(memory);
    g_free(memory);
}

kb_memory *kb_cell_scratch(kb_machine *machine, kb_cell *cell, guint index, uint64_t least_bytes,
                           GError **error)
{
    if (index >= cell->scratch->len)
        g_ptr_array_set_size(cell->scratch, (int)index + 1);
    kb_memory **memory = (kb_memory **)&cell->scratch->pdata[index];
    return kb_memory_fit(machine, memory, least_bytes, error) ? *memory : NULL;
}

void kb_machine_drop_scratch(kb_machine *machine)
{
    for (int i = 0; i < KB_CELLS; i++) {
        KB_EACH(kb_memory, memory, machine->cells[i].scratch)
            kb_memory_free(machine, memory);
        g_ptr_array_set_size(machine->cells[i].scratch, 0);
    }
}
