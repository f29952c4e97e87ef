#include "profiler/judge/figures.h"

#include "common/json.h"
#include "profiler/judge/ceilings.h"

/* The floor comes from a copy, which a kernel that mostly reads can beat by a little. */
#define SUSPECT_SHARE 0.8

static double floor_of(const kb_program *program, guint index, const cJSON *ceilings)
{
    const kb_build *build = program->builds->pdata[index];
    return kb_bounds_of(ceilings, program->plan->problem, build->shape).floor_us;
}

bool kb_figures_under_floor(const kb_program *program, const GArray *measurements,
                            const cJSON *ceilings)
{
    bool under = false;
    for (guint i = 0; i < measurements->len; i++)
        under |= exp(g_array_index(measurements, kb_measurement, i).time.mean) <
                 SUSPECT_SHARE * floor_of(program, i, ceilings);
    return under;
}

static void write_ratio(cJSON *to, const char *name, kb_estimate ratio)
{
    g_autofree char *low = g_strconcat(name, "_low", NULL),
                    *high = g_strconcat(name, "_high", NULL);
    cJSON_AddNumberToObject(to, name, exp(ratio.mean));
    cJSON_AddNumberToObject(to, low, exp(ratio.mean - ratio.half_width));
    cJSON_AddNumberToObject(to, high, exp(ratio.mean + ratio.half_width));
}

/* The times of `count` cases from `first` on, as geometric means. */
static void write_times(const kb_program *program, const GArray *measurements, guint first,
                        guint count, const cJSON *ceilings, const bool *opponents, cJSON *to)
{
    double log_time = 0, log_floor = 0;
    g_autofree kb_estimate *gains = g_new(kb_estimate, (gsize)KB_OPPONENTS * count);
    for (guint i = 0; i < count; i++) {
        const kb_measurement *measurement = &g_array_index(measurements, kb_measurement, first + i);
        log_time += measurement->time.mean / count;
        log_floor += log(floor_of(program, first + i, ceilings)) / count;
        for (guint opponent = 0; opponent < KB_OPPONENTS; opponent++)
            gains[opponent * count + i] = measurement->gains[opponent];
    }
    cJSON_AddNumberToObject(to, "time_us", exp(log_time));
    cJSON_AddNumberToObject(to, "floor_us", exp(log_floor));
    if (opponents[KB_AGAINST_BASELINE]) {
        kb_estimate speedup = kb_estimate_mean(gains, count);
        cJSON_AddNumberToObject(to, "baseline_us", exp(log_time + speedup.mean));
        write_ratio(to, "speedup", speedup);
    }
    if (opponents[KB_AGAINST_RIVAL])
        write_ratio(to, "gain", kb_estimate_mean(gains + count, count));
}

void kb_figures_write_errors(kb_errors errors, cJSON *to)
{
    cJSON_AddNumberToObject(to, "absolute_error", errors.absolute);
    cJSON_AddNumberToObject(to, "relative_error", errors.relative);
}

void kb_figures_write_obstacle(const char *obstacle, cJSON *to)
{
    if (!*obstacle)
        return;
    kb_json_set(to, "captured", cJSON_CreateFalse());
    kb_json_set(to, "obstacle", cJSON_CreateString(obstacle));
}

static void write_kernels(const kb_outcome *outcome, cJSON *to)
{
    kb_figures_write_obstacle(outcome->obstacle, to);
    cJSON *kernels = outcome->launches ? cJSON_AddArrayToObject(to, "kernels") : NULL;
    for (int i = 0; kernels && i < KB_NAMED_KERNELS && *outcome->kernels[i].name; i++) {
        cJSON *kernel = kb_json_append_object(kernels);
        cJSON_AddStringToObject(kernel, "name", outcome->kernels[i].name);
        cJSON_AddNumberToObject(kernel, "share", round(outcome->kernels[i].share * 1e3) / 1e3);
    }
}

static void write_case(const kb_build *build, const kb_measurement *measurement, cJSON *to)
{
    g_autofree char *knobs = kb_setting_describe(build->schedule->plan, &build->setting);
    double scratch_bytes = 0;
    for (guint i = 0; i < build->schedule->scratch->len; i++)
        scratch_bytes += (double)g_array_index(build->schedule->scratch, kb_extent, i).size_bytes;
    const kb_resources *resources = &measurement->last.resources;
    cJSON_AddStringToObject(to, "knobs", knobs);
    cJSON_AddNumberToObject(to, "steps",
                            measurement->last.launches ? measurement->last.launches
                                                       : (int)build->schedule->steps->len);
    kb_figures_write_errors(measurement->errors, to);
    write_kernels(&measurement->last, to);
    cJSON_AddNumberToObject(to, "scratch_bytes", scratch_bytes);
    cJSON_AddNumberToObject(to, "peak_bytes", resources->peak_bytes);
    cJSON_AddNumberToObject(to, "registers", resources->registers);
    cJSON_AddNumberToObject(to, "spill_bytes", resources->spill_bytes);
    cJSON_AddNumberToObject(to, "shared_bytes", resources->shared_bytes);
    cJSON_AddNumberToObject(to, "block_size", resources->block_size);
    cJSON_AddNumberToObject(to, "occupancy", resources->occupancy);
    kb_json_copy(to, cJSON_GetArrayItem(build->binary->functions, 0),
                 (const char *const[]){"slowdown", NULL});
    cJSON *samples = cJSON_AddArrayToObject(to, "samples_us");
    for (guint i = 0; i < measurement->samples_us->len; i++) {
        double time_us = g_array_index(measurement->samples_us, double, i);
        cJSON_AddItemToArray(samples, cJSON_CreateNumber(round(time_us * 1e3) / 1e3));
    }
}

void kb_figures_write(const kb_program *program, const GArray *measurements, const cJSON *ceilings,
                      bool with_baseline, bool with_rival, double worst_error, cJSON *result)
{
    const bool opponents[KB_OPPONENTS] = {with_baseline, with_rival};
    const kb_build *first = program->builds->pdata[0];
    bool disturbed = false, under = kb_figures_under_floor(program, measurements, ceilings);
    bool overruled = false;
    for (guint i = 0; i < measurements->len; i++) {
        const kb_measurement *measurement = &g_array_index(measurements, kb_measurement, i);
        overruled |= kb_is_overruled(measurement);
        disturbed |= measurement->disturbed || overruled;
    }
    cJSON_AddStringToObject(result, "verdict", "ok");
    cJSON_AddStringToObject(result, "message",
                            overruled   ? "timed by the judge's clock, since its runner took far "
                                          "longer than it reported; was the device busy?"
                            : disturbed ? "timed while the device was busy or throttled"
                            : under     ? "faster than the floor, which is only an estimate"
                                        : "");
    write_times(program, measurements, 0, measurements->len, ceilings, opponents, result);
    cJSON_AddBoolToObject(result, "memory_only_floor", first->shape->flops == 0);
    cJSON_AddBoolToObject(result, "under_floor", under);
    cJSON_AddBoolToObject(result, "disturbed", disturbed);
    cJSON_AddNumberToObject(result, "error", worst_error);
    const kb_problem *problem = program->plan->problem;
    if (kb_program_is_python(program) || problem->language == KB_LANGUAGE_PYTHON || problem->tf32)
        cJSON_AddStringToObject(result, "tf32", kb_tf32_names[problem->tf32]);
    cJSON_AddStringToObject(result, "compiler", first->binary->compiler);
    cJSON_AddNumberToObject(result, "compile_s", first->binary->compile_s);

    cJSON *cases = cJSON_AddArrayToObject(result, "cases");
    for (guint i = 0; i < measurements->len; i++) {
        const kb_build *build = program->builds->pdata[i];
        cJSON *entry = kb_json_append_object(cases);
        cJSON_AddStringToObject(entry, "shape", build->shape->label);
        write_times(program, measurements, i, 1, ceilings, opponents, entry);
        write_case(build, &g_array_index(measurements, kb_measurement, i), entry);
    }
}
