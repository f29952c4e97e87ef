#include "profiler/judge/ceilings.h"
#include "profiler/judge/evaluate.h"
#include "profiler/judge/measure.h"

#define ESTIMATE_BUDGET_S 0.2

/* From the least work that the problem needs, so traffic that a kernel wastes does not show. */
static bool estimate(kb_stage *stage, const kb_program *program, const cJSON *ceilings,
                     kb_counters *counters, GError **error)
{
    g_auto(kb_measurement) measurement = {0};
    if (!kb_measure(stage, &(kb_match){.subject = program, .budget_s = ESTIMATE_BUDGET_S},
                    &measurement, error))
        return false;
    kb_bounds bounds = kb_bounds_of(ceilings, stage->problem, stage->trial.shape);
    double percent_per_us = 100 / exp(measurement.time.mean);
    *counters = (kb_counters){.sm_percent = MIN(bounds.compute_us * percent_per_us, 100),
                              .dram_percent = MIN(bounds.memory_us * percent_per_us, 100),
                              .l2_percent = MIN(bounds.cache_us * percent_per_us, 100)};
    return true;
}

bool kb_profile(kb_stage *stage, const cJSON *ceilings, const kb_request *request,
                char **no_counters, cJSON *result, GError **error)
{
    g_autoptr(kb_program) program = kb_candidate_new(stage, request, request->source, NULL, error);
    if (!program)
        return false;
    /* So that Python is loaded where it will run, before the device is taken. */
    bool will_count = stage->machine->backend->runner->count && !*no_counters;
    program->cell = will_count ? KB_COUNTING : KB_CANDIDATES;
    if (!kb_program_wait(program, error))
        return false;
    program->cell = KB_CANDIDATES;
    const kb_shape *shape = stage->shapes->pdata[request->case_index];
    KB_HOLD(stage->machine);
    if (!kb_stage_pose(stage, &(kb_trial){.shape = shape, .seed = g_random_int()}, error))
        return false;

    kb_counters counters;
    g_autoptr(GError) cause = NULL;
    if (!stage->machine->backend->runner->count && !*no_counters)
        *no_counters = g_strdup("kband reads no counters on a CPU");
    bool counted = !*no_counters && kb_stage_count(stage, program, &counters, &cause);
    if (cause && kb_error_code_of(cause) == KB_ERROR_MACHINE) {
        /* Another judge may have just had the counters, and be about to let go. */
        g_usleep((gulong)KB_REST_AFTER_S * G_USEC_PER_SEC);
        g_clear_error(&cause);
        counted = kb_stage_count(stage, program, &counters, &cause);
    }
    if (cause && kb_error_code_of(cause) == KB_ERROR_MACHINE)
        *no_counters = g_strdup(cause->message);
    if (!counted && !estimate(stage, program, ceilings, &counters, error))
        return false;

    kb_machine_tidy(stage->machine);
    cJSON_AddStringToObject(result, "shape", shape->label);
    cJSON_AddNumberToObject(result, "sm", counters.sm_percent);
    cJSON_AddNumberToObject(result, "dram", counters.dram_percent);
    cJSON_AddNumberToObject(result, "l2", counters.l2_percent);
    cJSON_AddBoolToObject(result, "estimated", !counted);
    if (counted)
        cJSON_AddNumberToObject(result, "traffic_ratio", counters.dram_bytes / shape->bytes);
    else
        cJSON_AddStringToObject(result, "why_estimated", cause ? cause->message : *no_counters);
    return true;
}
