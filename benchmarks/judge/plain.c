#include "benchmarks/judge/plain.h"

#include "benchmarks/judge/bench.h"
#include "common/each.h"
#include "profiler/judge/call.h"

enum { DRAWS = 5, PADDING_BYTES = 2 << 20, MOST_BUFFERS = 64 };

#define ALLOWED_S 0.2

typedef struct {
    kb_machine *machine;
    const kb_problem *problem;
    const kb_shape *shape;
    kb_binding bindings[2][MOST_BUFFERS]; /* The reference's, then the candidate's. */
} layout;

/* A stray write that faults nothing goes unnoticed, as it would there. */
static bool run(const layout *plain, const kb_program *program, int side)
{
    kb_call call = {.shape = plain->shape,
                    .bindings = plain->bindings[side],
                    .binding_count = plain->problem->buffers->len,
                    .calls = 1,
                    .unwatched = true,
                    .per_call_s = ALLOWED_S};
    kb_outcome outcome;
    return kb_call_run(plain->machine, program, &call, &outcome, NULL, NULL);
}

static bool passes_draw(const layout *plain, const kb_program *reference, const kb_program *program,
                        int draw)
{
    KB_EACH(kb_buffer, buffer, plain->problem->buffers) {
        kb_fill fill = {.address = kb_place_address(&plain->bindings[0][buffer_index].place),
                        .count = plain->shape->extents[buffer_index].count,
                        .row_length = 1,
                        .seed = kb_mix((uint64_t)draw, buffer_index),
                        .format = buffer->type->format,
                        .distribution = {KB_RANGE, KB_ANY_ORDER, 2, {0, 1}}};
        if (buffer->role == KB_IN)
            plain->machine->device->fill(&fill, OR_DIE);
    }
    bool close = run(plain, reference, 0) && run(plain, program, 1);
    KB_EACH(kb_buffer, buffer, plain->problem->buffers) {
        kb_format format = buffer->type->format;
        double tolerance = format.size < 4 ? 1e-2 : 1e-4;
        kb_comparison job = {kb_place_address(&plain->bindings[1][buffer_index].place),
                             kb_place_address(&plain->bindings[0][buffer_index].place),
                             plain->shape->extents[buffer_index].count,
                             0,
                             format,
                             format,
                             tolerance,
                             tolerance};
        kb_tally tally;
        if (close && buffer->role == KB_OUT)
            close = plain->machine->device->tally(&job, &tally, OR_DIE) && !tally.wrong;
    }
    bench_check();
    return close;
}

static kb_program *build(const layout *plain, kb_cell_kind cell, const char *source)
{
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    g_ptr_array_add(shapes, (void *)plain->shape);
    kb_program *program = kb_program_new(plain->machine, cell, plain->problem, plain->problem->file,
                                         source, shapes, NULL, OR_DIE);
    bench_check();
    return program;
}

static kb_memory *lay_out(layout *plain)
{
    uint64_t used = PADDING_BYTES;
    for (int side = 0; side < 2; side++) {
        KB_EACH(kb_buffer, buffer, plain->problem->buffers) {
            uint64_t size = plain->shape->extents[buffer_index].size_bytes;
            bool shared = side && buffer->role == KB_IN;
            plain->bindings[side][buffer_index] =
                shared ? plain->bindings[0][buffer_index]
                       : (kb_binding){.place = {NULL, used, size},
                                      .access = buffer->role == KB_IN ? KB_EDITED : KB_ZEROED};
            used += shared ? 0 : (size / PADDING_BYTES + 2) * PADDING_BYTES;
        }
    }
    kb_memory *slab = NULL;
    kb_memory_fit(plain->machine, &slab, used, OR_DIE);
    bench_check();
    for (guint i = 0; i < plain->problem->buffers->len; i++)
        plain->bindings[0][i].place.memory = plain->bindings[1][i].place.memory = slab;
    return slab;
}

guint plain_count_rejected(kb_machine *machine, const kb_problem *problem, const GPtrArray *sources)
{
    layout plain = {.machine = machine, .problem = problem, .shape = problem->shapes->pdata[0]};
    kb_memory *slab = lay_out(&plain);
    g_autoptr(kb_program) reference = build(&plain, KB_TRUSTED, problem->text);
    g_autoptr(GPtrArray) programs = g_ptr_array_new_with_free_func((GDestroyNotify)kb_program_free);
    KB_EACH(char, source, sources)
        g_ptr_array_add(programs, build(&plain, KB_CANDIDATES, source));
    guint rejected = 0;
    KB_EACH(kb_program, program, programs) {
        bool passed = kb_program_wait(reference, NULL) && kb_program_wait(program, NULL);
        KB_HOLD(machine);
        for (int draw = 0; passed && draw < DRAWS; draw++)
            passed = passes_draw(&plain, reference, program, draw);
        rejected += !passed;
        kb_machine_replace_fallen(machine, machine->backend->language);
    }
    kb_memory_free(machine, slab);
    return rejected;
}
