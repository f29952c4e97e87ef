#include "profiler/judge/stage.h"

#include "common/each.h"
#include "profiler/data/tensor_file.h"

enum { REFERENCE_TIMEOUT_S = 60, TIMES_SLOWER_ALLOWED = 20 };

/* Poison is NaN in half the trials and a huge number in the rest, since max() passes over a NaN.
 * Buffers abut their end in half, and their start in the rest. */
static const struct variant {
    const char *name;
    kb_distribution data;
    uint8_t poison;
    bool at_end;
} variants[KB_VARIANTS] = {
    [KB_PLAIN] = {"plain", {0}, KB_POISON_NAN, true},
    /* Past 88, where exp overflows. */
    [KB_SCALED] = {"scaled by 30", {KB_NORMAL, KB_ANY_ORDER, 2, {0, 30}}, KB_POISON_HUGE, false},
    /* Far enough that a one-pass variance loses more than f32 may. */
    [KB_SHIFTED] = {"shifted by 100", {KB_NORMAL, KB_ANY_ORDER, 2, {100, 1}}, KB_POISON_HUGE, true},
    /* Small enough that a dropped epsilon shows. */
    [KB_SHRUNK] = {"scaled by 0.01", {KB_NORMAL, KB_ANY_ORDER, 2, {0, 0.01}}, KB_POISON_NAN, false},
    [KB_IN_ORDER] = {"sorted", {KB_NORMAL, KB_SORTED, 2, {0, 1}}, KB_POISON_NAN, true},
    [KB_REPEATED] = {"repeated", {KB_VALUES, KB_ANY_ORDER, 2, {0.5, 1}}, KB_POISON_NAN, true},
    [KB_POSITIVE] = {"positive", {KB_RANGE, KB_ANY_ORDER, 2, {0, 1}}, KB_POISON_NAN, true},
};

const char *kb_variant_name(kb_variant variant)
{
    return variants[variant].name;
}

kb_stage *kb_stage_new(kb_machine *machine, kb_problem *problem, const cJSON *files)
{
    kb_stage *stage = g_new0(kb_stage, 1);
    stage->machine = machine;
    stage->problem = problem;
    stage->files = cJSON_Duplicate(files, true);
    stage->shapes = g_ptr_array_new();
    g_ptr_array_extend(stage->shapes, problem->shapes, NULL, NULL);
    stage->derived = g_ptr_array_new_with_free_func(kb_shape_free);
    stage->buffers = g_new0(kb_stage_buffer, problem->buffers->len);
    stage->scalars = kb_scope_new(NULL);
    stage->allowed_s = REFERENCE_TIMEOUT_S;
    return stage;
}

void kb_stage_unload(kb_stage *stage)
{
    for (guint i = 0; i < stage->problem->buffers->len; i++) {
        kb_memory_free(stage->machine, stage->buffers[i].shown);
        kb_memory_free(stage->machine, stage->buffers[i].original);
        kb_memory_free(stage->machine, stage->buffers[i].expected);
        stage->buffers[i] = (kb_stage_buffer){0};
    }
    kb_machine_drop_scratch(stage->machine);
}

void kb_stage_free(kb_stage *stage)
{
    kb_stage_unload(stage);
    for (int i = 0; i < KB_ROLE_FILES; i++)
        g_clear_pointer(&stage->roles[i], kb_program_free);
    g_hash_table_unref(stage->scalars);
    g_ptr_array_unref(stage->shapes);
    g_ptr_array_unref(stage->derived);
    kb_problem_free(stage->problem);
    g_free(stage->buffers);
    cJSON_Delete(stage->files);
    g_free(stage);
}

kb_place kb_stage_place(const kb_stage *stage, guint buffer, kb_memory *memory)
{
    return kb_place_in(memory, stage->trial.shape->extents[buffer].size_bytes,
                       variants[stage->trial.variant].at_end);
}

static bool follows_variant(const kb_stage *stage, const kb_shape *shape, guint buffer,
                            kb_variant variant)
{
    const kb_buffer *declared = stage->problem->buffers->pdata[buffer];
    const kb_extent *extent = &shape->extents[buffer];
    /* The user's generator and the user's order are left alone; fp8 has no room for the shift. */
    return variant != KB_PLAIN && kb_buffer_is_input(declared) && extent->default_data &&
           !stage->problem->roles[KB_INPUTS].path &&
           (variant != KB_SHIFTED || declared->type->format.size > 1) &&
           (variant < KB_CHECKED_VARIANTS || extent->distribution.order == KB_ANY_ORDER);
}

bool kb_stage_varies(const kb_stage *stage, const kb_shape *shape, kb_variant variant)
{
    bool varies = false;
    for (guint i = 0; i < stage->problem->buffers->len; i++)
        varies |= follows_variant(stage, shape, i, variant);
    return varies;
}

bool kb_stage_rounds_coarsely(const kb_stage *stage)
{
    bool narrow = stage->problem->tf32 != KB_TF32_OFF;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers)
        narrow |= buffer->type->format.kind == KB_FLOAT && buffer->type->format.size == 2;
    return narrow && kb_program_is_python(stage->roles[KB_REFERENCE]) &&
           kb_stage_varies(stage, stage->trial.shape, stage->trial.variant);
}

static bool load_file(const kb_stage *stage, guint index, uint64_t address, GError **error)
{
    const kb_buffer *buffer = stage->problem->buffers->pdata[index];
    const kb_extent *extent = &stage->trial.shape->extents[index];
    const char *path = kb_json_string(stage->files, extent->file, "");
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &cause);
    g_autoptr(GBytes) contents = file ? g_mapped_file_get_bytes(file) : NULL;
    g_autoptr(GBytes) elements = file ? kb_tensor_read(contents, buffer, extent, &cause) : NULL;
    if (!elements)
        return kb_fail(error, KB_ERROR_INPUT, "%s:%d: %s: %s", stage->problem->file,
                       buffer->directive->line, extent->file, cause->message);
    return stage->machine->device->write(address, g_bytes_get_data(elements, NULL),
                                         extent->size_bytes, error);
}

static bool draw_buffer(kb_stage *stage, guint index, int nudge, GError **error)
{
    const kb_buffer *buffer = stage->problem->buffers->pdata[index];
    const kb_trial *trial = &stage->trial;
    const kb_extent *extent = &trial->shape->extents[index];
    kb_stage_buffer *held = &stage->buffers[index];
    kb_memory **input = buffer->role == KB_INOUT ? &held->original : &held->shown;
    if (!kb_memory_fit(stage->machine, &held->shown, extent->size_bytes, error) ||
        !kb_memory_fit(stage->machine, input, extent->size_bytes, error))
        return false;
    if (!kb_buffer_is_input(buffer))
        return true;

    kb_place place = kb_stage_place(stage, index, *input);
    kb_fill fill = {.address = kb_place_address(&place),
                    .count = extent->count,
                    .row_length = extent->rank ? (uint64_t)extent->dims[extent->rank - 1] : 1,
                    .seed = kb_mix(trial->seed + (uint64_t)trial->round, index),
                    .format = buffer->type->format,
                    .distribution = extent->distribution,
                    .nudge = nudge,
                    .coarse = nudge && kb_stage_rounds_coarsely(stage)};
    if (follows_variant(stage, trial->shape, index, trial->variant)) {
        fill.distribution = variants[trial->variant].data;
        fill.distribution.order = MAX(fill.distribution.order, extent->distribution.order);
    }
    return kb_place_fence(stage->machine, &place, stage->poison, error) &&
           (extent->file ? trial->round || load_file(stage, index, fill.address, error)
                         : extent->custom || stage->machine->device->fill(&fill, error));
}

typedef enum { RUN_SHOWN, RUN_REFERENCE, RUN_INPUTS, RUN_VERIFY } purpose;

static kb_binding bind_buffer(const kb_stage *stage, guint index, purpose why)
{
    const kb_buffer *buffer = stage->problem->buffers->pdata[index];
    const kb_stage_buffer *held = &stage->buffers[index];
    kb_memory *memory = why == RUN_REFERENCE && kb_buffer_is_output(buffer) ? held->expected
                        : why == RUN_INPUTS && buffer->role == KB_INOUT     ? held->original
                                                                            : held->shown;
    kb_binding binding = {.place = kb_stage_place(stage, index, memory)};
    if (why == RUN_INPUTS)
        binding.access = KB_EDITED;
    else if (why != RUN_VERIFY && buffer->role != KB_IN)
        binding.access = buffer->role == KB_OUT ? KB_POISONED : KB_RESTORED;
    if (binding.access == KB_RESTORED)
        binding.original = kb_stage_place(stage, index, held->original);
    return binding;
}

/* `call` gives the count and coldness; `extra` are bindings of scratch buffers. */
static bool run(kb_stage *stage, const kb_program *program, purpose why, kb_call call,
                const GArray *extra, kb_outcome *outcome, kb_counters *counters, GError **error)
{
    g_autoptr(GArray) bindings = g_array_new(false, false, sizeof(kb_binding));
    for (guint i = 0; i < stage->problem->buffers->len; i++) {
        kb_binding binding = bind_buffer(stage, i, why);
        g_array_append_val(bindings, binding);
    }
    if (extra)
        g_array_append_vals(bindings, extra->data, extra->len);
    call.shape = stage->trial.shape;
    call.scalars = stage->scalars;
    call.bindings = (const kb_binding *)bindings->data;
    call.binding_count = bindings->len;
    call.at_end = variants[stage->trial.variant].at_end;
    call.poison = stage->poison;
    call.uncaptured = *stage->obstacle != '\0';
    /* Vetting has looked at the user's own kernels, and each look costs a turn of the device. */
    call.unwatched = why == RUN_REFERENCE || (kb_cell_is_trusted(program->cell) && call.cold);
    call.per_call_s = kb_cell_is_trusted(program->cell) ? REFERENCE_TIMEOUT_S : stage->allowed_s;

    g_autoptr(GError) cause = NULL;
    if (kb_call_run(stage->machine, program, &call, outcome, counters, &cause))
        return true;
    if (cause->code == KB_ERROR_TIMEOUT && cause->domain == KB_ERROR)
        return kb_fail(error, KB_ERROR_TIMEOUT, "a call hung or was far too slow (over %.1f s)",
                       KB_GRACE_S + call.per_call_s);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

/* A fault of one of the user's own files is a mistake in the problem, and no verdict. */
static bool run_role(kb_stage *stage, kb_role_file_kind role, purpose why, const GArray *extra,
                     kb_outcome *outcome, GError **error)
{
    const kb_program *program = stage->roles[role];
    g_autoptr(GError) cause = NULL;
    if (run(stage, program, why, (kb_call){.calls = 1}, extra, outcome, NULL, &cause))
        return true;
    if (kb_error_code_of(cause) < KB_ERROR_COMPILE)
        return kb_fail_with(error, cause);
    return kb_fail(error, KB_ERROR_INPUT, "%s:%d: %s fails at %s: %s", stage->problem->file,
                   stage->trial.shape->directive->line,
                   role == KB_REFERENCE ? "the reference" : program->plan->file,
                   stage->trial.shape->label, cause->message);
}

bool kb_stage_draw(kb_stage *stage, const kb_trial *trial, int nudge, GError **error)
{
    stage->trial = *trial;
    stage->poison = variants[trial->variant].poison;
    guint count = stage->problem->buffers->len;
    KB_EACH(kb_buffer, scalar, stage->problem->scalars) {
        guint index = count + scalar_index;
        kb_scope_set(
            stage->scalars, scalar->name,
            kb_scalar_draw(scalar, &trial->shape->extents[index], kb_mix(trial->seed, index)));
    }
    bool drawn_anew = false;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        const kb_extent *extent = &trial->shape->extents[buffer_index];
        drawn_anew |= extent->default_data && kb_buffer_is_input(buffer);
        if (!draw_buffer(stage, buffer_index, nudge, error))
            return false;
    }
    /* A task can be slow to make its inputs. Once they have changed, it is enough that others do.
     */
    if (!stage->roles[KB_INPUTS] || (stage->problem->task && drawn_anew && trial->round > 1))
        return true;
    kb_outcome outcome;
    kb_scope_set(stage->scalars, KB_SEED_NAME,
                 kb_integer((int64_t)(trial->seed >> 1) ^ trial->round));
    bool drawn = run_role(stage, KB_INPUTS, RUN_INPUTS, NULL, &outcome, error);
    g_hash_table_remove(stage->scalars, KB_SEED_NAME);
    return drawn;
}

bool kb_stage_pose(kb_stage *stage, const kb_trial *trial, GError **error)
{
    if (!kb_stage_draw(stage, trial, 0, error))
        return false;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        if (kb_buffer_is_output(buffer) &&
            !kb_memory_fit(stage->machine, &stage->buffers[buffer_index].expected,
                           trial->shape->extents[buffer_index].size_bytes, error))
            return false;
    }
    kb_outcome outcome;
    if (!run_role(stage, KB_REFERENCE, RUN_REFERENCE, NULL, &outcome, error))
        return false;
    stage->allowed_s = TIMES_SLOWER_ALLOWED * MAX(outcome.times_us[0], stage->baseline_us) / 1e6;
    stage->slack = 1;
    return true;
}

bool kb_stage_sum_up(kb_stage *stage, GError **error)
{
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        kb_stage_buffer *held = &stage->buffers[buffer_index];
        if (!held->expected)
            continue;
        kb_place place = kb_stage_place(stage, buffer_index, held->expected);
        kb_comparison sum = {.expected = kb_place_address(&place),
                             .count = stage->trial.shape->extents[buffer_index].count,
                             .format = buffer->type->format,
                             .expected_format = buffer->type->format};
        if (!stage->machine->device->tally(&sum, &held->summary, error))
            return false;
    }
    return true;
}

bool kb_stage_set(kb_stage *stage, const kb_trial *trial, GError **error)
{
    return kb_stage_pose(stage, trial, error) && kb_stage_sum_up(stage, error);
}

bool kb_stage_expects_finite(const kb_stage *stage)
{
    bool finite = true;
    for (guint i = 0; i < stage->problem->buffers->len; i++) {
        const kb_tally *summary = &stage->buffers[i].summary;
        finite &= summary->not_finite == 0 && isfinite(summary->sum_of_squares);
    }
    return finite;
}

bool kb_stage_run(kb_stage *stage, const kb_program *program, int calls, bool cold,
                  kb_outcome *outcome, GError **error)
{
    return run(stage, program, RUN_SHOWN, (kb_call){.calls = calls, .cold = cold}, NULL, outcome,
               NULL, error);
}

bool kb_stage_count(kb_stage *stage, const kb_program *program, kb_counters *counters,
                    GError **error)
{
    return run(stage, program, RUN_SHOWN, (kb_call){.calls = 1, .cold = true}, NULL, NULL, counters,
               error);
}

bool kb_stage_verify(kb_stage *stage, bool *right, GError **error)
{
    /* In the order of the scratch lines that roles.c writes. */
    g_autoptr(GArray) extra = g_array_new(false, false, sizeof(kb_binding));
    for (guint i = 0; i < stage->problem->buffers->len; i++) {
        if (!stage->buffers[i].expected)
            continue;
        kb_binding expected = {.place = kb_stage_place(stage, i, stage->buffers[i].expected)};
        g_array_append_val(extra, expected);
    }
    int32_t wrong = 1;
    kb_memory *flag =
        kb_cell_scratch(stage->machine, &stage->machine->cells[KB_TRUSTED], 0, sizeof wrong, error);
    if (!flag)
        return false;
    kb_binding verdict = {.place = kb_place_in(flag, sizeof wrong, false), .access = KB_ZEROED};
    g_array_append_val(extra, verdict);
    kb_outcome outcome;
    bool ran = run_role(stage, KB_VERIFY, RUN_VERIFY, extra, &outcome, error) &&
               stage->machine->device->read(flag->address, &wrong, sizeof wrong, error);
    *right = wrong == 0;
    return ran;
}
