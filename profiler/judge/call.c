#include "profiler/judge/call.h"

#include "common/each.h"
#include "profiler/judge/launch.h"
#include "profiler/python/script.h"

enum { ALIGNMENT_BYTES = 256, MARGIN_BYTES = 4096 };

kb_place kb_place_in(kb_memory *memory, uint64_t size_bytes, bool at_end)
{
    uint64_t slack = memory->size_bytes - size_bytes;
    return (kb_place){memory, at_end ? slack / ALIGNMENT_BYTES * ALIGNMENT_BYTES : 0, size_bytes};
}

static kb_place margin_of(const kb_place *place, bool after)
{
    uint64_t end = place->offset + place->size_bytes;
    uint64_t size = MIN(after ? place->memory->size_bytes - end : place->offset, MARGIN_BYTES);
    return (kb_place){place->memory, after ? end : place->offset - size, size};
}

bool kb_place_fence(const kb_machine *machine, const kb_place *place, uint8_t poison,
                    GError **error)
{
    for (int after = 0; after < 2; after++) {
        kb_place margin = margin_of(place, after);
        if (margin.size_bytes &&
            !machine->device->set(kb_place_address(&margin), poison, margin.size_bytes, error))
            return false;
    }
    return true;
}

static bool check_margins(const kb_machine *machine, const kb_place *place, const char *name,
                          uint8_t poison, GError **error)
{
    for (int after = 0; after < 2; after++) {
        kb_place margin = margin_of(place, after);
        uint8_t bytes[MARGIN_BYTES];
        if (margin.size_bytes &&
            !machine->device->read(kb_place_address(&margin), bytes, margin.size_bytes, error))
            return false;
        for (uint64_t i = 0; i < margin.size_bytes; i++) {
            if (bytes[i] != poison)
                return kb_fail(error, KB_ERROR_WRONG, "it writes out of bounds, just %s %s",
                               after ? "past the end of" : "before the start of", name);
        }
    }
    return true;
}

static void add_command(GArray *commands, kb_command_kind kind, uint64_t address, uint64_t size,
                        uint8_t byte, uint64_t source)
{
    kb_command command = {
        .kind = kind, .address = address, .size_bytes = size, .byte = byte, .source = source};
    if (size)
        g_array_append_val(commands, command);
}

static bool add_setup(kb_runner *runner, const kb_binding *binding, uint8_t poison,
                      GArray *commands, uint64_t *address, GError **error)
{
    const kb_place *place = &binding->place;
    uint64_t base = 0, source = 0;
    if (!kb_runner_address(runner, place->memory, binding->access != KB_READ, &base, error) ||
        (binding->access == KB_RESTORED &&
         !kb_runner_address(runner, binding->original.memory, false, &source, error)))
        return false;
    *address = base + place->offset;
    add_command(commands, KB_COMMAND_USE, *address, place->size_bytes, 0, 0);
    if (binding->access == KB_READ)
        return true;
    for (int after = 0; after < 2; after++) {
        kb_place margin = margin_of(place, after);
        add_command(commands, KB_COMMAND_SET, base + margin.offset, margin.size_bytes, poison, 0);
    }
    if (binding->access == KB_RESTORED)
        add_command(commands, KB_COMMAND_COPY, *address, place->size_bytes, 0,
                    source + binding->original.offset);
    else if (binding->access != KB_EDITED)
        add_command(commands, KB_COMMAND_SET, *address, place->size_bytes,
                    binding->access == KB_ZEROED ? 0 : poison, 0);
    return true;
}

static char *write_script(const kb_program *program, const kb_schedule *schedule,
                          const kb_call *call, const uint64_t *addresses)
{
    g_autoptr(cJSON) script = kb_python_script(schedule, call->scalars, addresses);
    cJSON_AddStringToObject(script, "role", program->role ? program->role : "");
    cJSON_AddBoolToObject(script, "compiled", program->compiled);
    cJSON_AddBoolToObject(script, "secret",
                          !kb_cell_is_trusted(program->cell) && !call->shape->timed);
    return kb_json_print(script);
}

/* For Python, the job borrows `*script`. */
static kb_job *make_job(const kb_program *program, const kb_schedule *schedule, const kb_call *call,
                        const GArray *bindings, kb_runner *runner, char **script, GError **error)
{
    g_autoptr(GArray) commands = g_array_new(false, false, sizeof(kb_command));
    g_autofree uint64_t *addresses = g_new0(uint64_t, bindings->len);
    for (guint i = 0; i < bindings->len; i++) {
        if (!add_setup(runner, &g_array_index(bindings, kb_binding, i), call->poison, commands,
                       &addresses[i], error))
            return NULL;
    }
    int setup_count = (int)commands->len;
    *script =
        kb_program_is_python(program) ? write_script(program, schedule, call, addresses) : NULL;
    for (guint i = 0; !*script && i < schedule->steps->len; i++) {
        const kb_step *step = schedule->steps->pdata[i];
        kb_command launch;
        if (!step->function) {
            add_command(commands, KB_COMMAND_SET, addresses[step->zeroed],
                        kb_schedule_extent(schedule, step->zeroed)->size_bytes, 0, 0);
        } else if (kb_launch_encode(program, schedule, step, addresses, &launch, error)) {
            g_array_append_val(commands, launch);
        } else {
            kb_directive_blame(program->plan->file, step->directive, error);
            return NULL;
        }
    }
    kb_job *job = g_malloc0(kb_job_size((int)commands->len));
    *job = (kb_job){.calls = call->calls,
                    .cold = call->cold,
                    .grace_s = KB_GRACE_S,
                    .per_call_s = call->per_call_s,
                    .setup_count = setup_count,
                    .command_count = (int)commands->len,
                    .script = *script,
                    .shape_id = (uint64_t)call->shape,
                    .poison = call->poison,
                    .uncaptured = call->uncaptured};
    memcpy(job->commands, commands->data, commands->len * sizeof(kb_command));
    return job;
}

/* The call's bindings, and the cell's memory for the scratch buffers that it leaves open. */
static bool bind_scratch(kb_machine *machine, kb_cell *cell, const kb_schedule *schedule,
                         const kb_call *call, GArray *bindings, GError **error)
{
    g_array_append_vals(bindings, call->bindings, call->binding_count);
    guint own = schedule->plan->problem->buffers->len;
    while (bindings->len < own + schedule->scratch->len) {
        int index = (int)bindings->len;
        uint64_t size_bytes = kb_schedule_extent(schedule, index)->size_bytes;
        kb_memory *memory = kb_cell_scratch(machine, cell, bindings->len - own, size_bytes, error);
        if (!memory)
            return false;
        kb_binding binding = {.place = kb_place_in(memory, size_bytes, call->at_end),
                              .access = *kb_schedule_buffer(schedule, index)->data ? KB_ZEROED
                                                                                   : KB_POISONED};
        g_array_append_val(bindings, binding);
    }
    return true;
}

static bool run_here(const kb_program *program, const kb_call *call, kb_outcome *outcome,
                     kb_counters *counters, GError **error)
{
    kb_machine *machine = program->machine;
    const kb_build *build = kb_program_build(program, call->shape);
    /* Scalars are drawn for each trial, so the steps are worked out again. */
    kb_target target = {call->shape, machine->info.sm_count, call->scalars};
    g_autoptr(kb_schedule) schedule =
        kb_plan_resolve(program->plan, &target, &build->setting, error);
    kb_cell *cell =
        kb_machine_cell(machine, counters ? KB_COUNTING : program->cell, program->plan->language);
    g_autoptr(GArray) bindings = g_array_new(false, false, sizeof(kb_binding));
    if (!schedule || !bind_scratch(machine, cell, schedule, call, bindings, error))
        return false;
    g_autofree char *script = NULL;
    g_autofree kb_job *job =
        make_job(program, schedule, call, bindings, cell->runner, &script, error);
    if (!job || !(counters ? kb_runner_count(cell->runner, build->binary, job, counters, error)
                           : kb_runner_run(cell->runner, build->binary, job, outcome, error)))
        return false;
    for (guint i = 0; i < bindings->len && !call->unwatched; i++) {
        const kb_binding *binding = &g_array_index(bindings, kb_binding, i);
        if (binding->access != KB_READ &&
            !check_margins(machine, &binding->place, kb_schedule_buffer(schedule, (int)i)->name,
                           call->poison, error))
            return false;
    }
    return true;
}

static bool mirror(kb_machine *from, kb_machine *host, kb_place *place, GPtrArray *owned,
                   GError **error)
{
    if (!place->memory)
        return true;
    kb_memory *memory = NULL;
    if (!kb_memory_fit(host, &memory, place->size_bytes, error))
        return false;
    g_ptr_array_add(owned, memory);
    uint64_t source = kb_place_address(place);
    *place = kb_place_in(memory, place->size_bytes, true);
    return from->device->read(source, (void *)kb_place_address(place), place->size_bytes, error);
}

/* For a C file in a CUDA problem: the buffers go to the host, and the writable ones come back. */
static bool run_on_host(kb_machine *machine, const kb_program *program, const kb_call *call,
                        kb_outcome *outcome, GError **error)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new();
    g_autofree kb_binding *copies =
        g_memdup2(call->bindings, call->binding_count * sizeof *call->bindings);
    bool ran = true;
    for (guint i = 0; ran && i < call->binding_count; i++) {
        ran = mirror(machine, program->machine, &copies[i].place, owned, error) &&
              mirror(machine, program->machine, &copies[i].original, owned, error);
    }
    kb_call mirrored = *call;
    mirrored.bindings = copies;
    ran = ran && run_here(program, &mirrored, outcome, NULL, error);
    for (guint i = 0; ran && i < call->binding_count; i++) {
        const kb_place *home = &call->bindings[i].place;
        ran = copies[i].access == KB_READ ||
              machine->device->write(kb_place_address(home),
                                     (const void *)kb_place_address(&copies[i].place),
                                     home->size_bytes, error);
    }
    KB_EACH(kb_memory, memory, owned)
        kb_memory_free(program->machine, memory);
    return ran;
}

bool kb_call_run(kb_machine *machine, const kb_program *program, const kb_call *call,
                 kb_outcome *outcome, kb_counters *counters, GError **error)
{
    return program->machine == machine ? run_here(program, call, outcome, counters, error)
                                       : run_on_host(machine, program, call, outcome, error);
}
