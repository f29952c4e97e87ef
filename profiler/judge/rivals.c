#include "profiler/judge/rivals.h"

#include "common/json.h"
#include "profiler/judge/figures.h"
#include "profiler/judge/measure.h"
#include "profiler/judge/roles.h"

#define BUDGET_S 1.0

static bool time_against(kb_stage *stage, const kb_program *subject, const kb_program *rival,
                         cJSON *entry, GError **error)
{
    double log_time = 0, log_speedup = 0;
    guint count = stage->problem->case_count;
    for (guint i = 0; i < count; i++) {
        kb_trial trial = {.shape = stage->shapes->pdata[i], .seed = g_random_int()};
        kb_match match = {
            .subject = subject, .opponents = {rival}, .checked = true, .budget_s = BUDGET_S};
        g_auto(kb_measurement) measurement = {0};
        if (!kb_stage_set(stage, &trial, error) || !kb_measure(stage, &match, &measurement, error))
            return false;
        kb_figures_write_obstacle(stage->obstacle, entry);
        log_time += measurement.time.mean / count;
        log_speedup += measurement.gains[KB_AGAINST_BASELINE].mean / count;
    }
    cJSON_AddNumberToObject(entry, "time_us", exp(log_time + log_speedup));
    cJSON_AddNumberToObject(entry, "speedup", exp(log_speedup));
    return true;
}

void kb_rivals_time(kb_stage *stage, const kb_program *subject, cJSON *result)
{
    const kb_program *baseline = stage->roles[KB_BASELINE];
    if (!kb_program_is_python(baseline) || !stage->machine->backend->hosting->capture ||
        g_regex_match_simple("triton\\.jit|torch\\.compile|cpp_extension", baseline->plan->text, 0,
                             0))
        return;
    cJSON *entry = kb_json_append_object(cJSON_AddArrayToObject(result, "rivals"));
    cJSON_AddStringToObject(entry, "name", "torch.compile");
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_program) compiled = kb_role_build(stage, KB_BASELINE, &cause);
    if (compiled)
        compiled->compiled = true;
    if (!compiled || !time_against(stage, subject, compiled, entry, &cause))
        cJSON_AddStringToObject(entry, "message", cause->message);
}
