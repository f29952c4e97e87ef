#include "profiler/judge/ceilings.h"

#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/judge/request.h"
#include "profiler/judge/stage.h"

/* A ceiling is the best of several calls: interference only ever slows one. */
enum { PROBE_CALLS = 9 };

/* In probes/empties.cu. */
enum { FURTHER_CALLS = 32 };

static const struct probe {
    const char *key, *name;
    bool doubled;
    enum { BYTES, FLOPS, TIME } measures;
} probes[] = {
    {"memory_gb_s", "copy", false, BYTES},   {"memory_gb_s", "stream", false, BYTES},
    {"cache_gb_s", "cache", false, BYTES},   {"f32_tflops", "fma", false, FLOPS},
    {"f64_tflops", "fma", true, FLOPS},      {"tensor_tflops", "tensor", false, FLOPS},
    {"empty_call_us", "empty", false, TIME}, {"many_calls_us", "empties", false, TIME},
};

/* The probe's program stands in the reference's place. NULL with no error if there is no probe. */
static kb_stage *start_probe(kb_machine *machine, const struct probe *probe, GError **error)
{
    g_autofree char *file = g_strconcat("profiler/probes/", probe->name,
                                        kb_language_suffix(machine->backend->language), NULL);
    if (!kb_asset(file))
        return NULL;
    g_autoptr(GString) text = g_string_new(kb_asset(file));
    if (probe->doubled)
        g_string_replace(text, "float", "double", 0);
    kb_problem *problem = kb_problem_parse(file, text->str, error);
    g_autoptr(kb_stage) stage = problem ? kb_stage_new(machine, problem, NULL) : NULL;
    if (stage)
        stage->roles[KB_REFERENCE] = kb_program_new(machine, KB_TRUSTED, problem, file, text->str,
                                                    stage->shapes, NULL, error);
    return stage && stage->roles[KB_REFERENCE] ? g_steal_pointer(&stage) : NULL;
}

static bool finish_probe(kb_stage *stage, const struct probe *probe, cJSON *ceilings,
                         GError **error)
{
    const kb_program *program = stage->roles[KB_REFERENCE];
    const kb_shape *shape = stage->shapes->pdata[0];
    if (!kb_program_wait(program, error))
        return false;
    KB_HOLD(stage->machine);
    kb_outcome outcome;
    if (!kb_stage_draw(stage, &(kb_trial){.shape = shape, .seed = 0}, 0, error) ||
        !kb_stage_run(stage, program, PROBE_CALLS, true, &outcome, error))
        return false;
    double time_us = INFINITY;
    for (int i = 0; i < PROBE_CALLS; i++)
        time_us = MIN(time_us, outcome.times_us[i]);
    double figure = probe->measures == BYTES   ? shape->bytes / time_us / 1e3
                    : probe->measures == FLOPS ? shape->flops / time_us / 1e6
                                               : time_us;
    double earlier = kb_json_number(ceilings, probe->key, 0);
    kb_json_set(ceilings, probe->key, cJSON_CreateNumber(MAX(figure, earlier)));
    return true;
}

/* An empty call reads as the timer's offset plus the call's own cost, which is what each further
 * one adds. On a CPU that is next to nothing, and there is no probe for it. */
static void separate_timer_offset(cJSON *ceilings)
{
    double one_us = kb_json_number(ceilings, "empty_call_us", 0);
    double each_us = (kb_json_number(ceilings, "many_calls_us", one_us) - one_us) / FURTHER_CALLS;
    each_us = CLAMP(each_us, 0, one_us);
    cJSON_DeleteItemFromObject(ceilings, "many_calls_us");
    kb_json_set(ceilings, "empty_call_us", cJSON_CreateNumber(each_us));
    cJSON_AddNumberToObject(ceilings, "timer_offset_us", one_us - each_us);
}

static cJSON *measure_ceilings(kb_machine *machine, GError **error)
{
    g_autoptr(cJSON) ceilings = cJSON_CreateObject();
    g_autoptr(GError) cause = NULL;
    kb_stage *stages[G_N_ELEMENTS(probes)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(probes) && !cause; i++)
        stages[i] = start_probe(machine, &probes[i], &cause);
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        if (stages[i] && !cause)
            finish_probe(stages[i], &probes[i], ceilings, &cause);
        g_clear_pointer(&stages[i], kb_stage_free);
    }
    if (!cause)
        separate_timer_offset(ceilings);
    else
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "cannot measure the device: %s",
                    cause->message);
    return cause ? NULL : g_steal_pointer(&ceilings);
}

cJSON *kb_ceilings_load(kb_machine *machine, GError **error)
{
    const kb_device_info *info = &machine->info;
    g_autofree char *name = g_strcanon(
        g_strdup_printf("%s-%s-%s-%d.json", info->name, info->id, info->driver, KB_JUDGE_VERSION),
        G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".", '-');
    g_autofree char *home = kb_home_folder();
    g_autofree char *path = g_build_filename(home, "ceilings", name, NULL);
    g_autofree char *stored = kb_text_read(path, NULL);
    g_autoptr(cJSON) known = stored ? cJSON_Parse(stored) : NULL;
    if (kb_json_number(known, "memory_gb_s", 0) > 0)
        return g_steal_pointer(&known);

    cJSON *ceilings = measure_ceilings(machine, error);
    g_autofree char *text = kb_json_print(ceilings);
    /* Figures from a busy device are not worth keeping. If they cannot be kept, they are only
     * measured again. */
    if (ceilings && (!machine->device->is_calm || machine->device->is_calm()))
        kb_text_write(path, text, NULL);
    return ceilings;
}

/* The rate of the fastest unit that the narrowest float input can use. */
static double tflops_for(const cJSON *ceilings, const kb_problem *problem)
{
    int size = 0;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        kb_format format = buffer->type->format;
        if (kb_buffer_is_input(buffer) && format.kind == KB_FLOAT)
            size = size ? MIN(size, format.size) : format.size;
    }
    double plain = kb_json_number(ceilings, size == 8 ? "f64_tflops" : "f32_tflops", INFINITY);
    double tensor = kb_json_number(ceilings, "tensor_tflops", 0);
    return size == 1 || size == 2 || (size == 4 && problem->tf32) ? MAX(plain, tensor * 2 / size)
                                                                  : plain;
}

kb_bounds kb_bounds_of(const cJSON *ceilings, const kb_problem *problem, const kb_shape *shape)
{
    kb_bounds bounds = {
        .memory_us = shape->bytes / kb_json_number(ceilings, "memory_gb_s", INFINITY) / 1e3,
        .cache_us = shape->bytes / kb_json_number(ceilings, "cache_gb_s", INFINITY) / 1e3,
        .compute_us = shape->flops / tflops_for(ceilings, problem) / 1e6};
    bounds.floor_us = fmax(fmax(bounds.memory_us, bounds.compute_us),
                           kb_json_number(ceilings, "empty_call_us", 0));
    return bounds;
}
