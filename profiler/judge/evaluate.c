#include "profiler/judge/evaluate.h"

#include "common/each.h"
#include "profiler/judge/check.h"
#include "profiler/judge/figures.h"
#include "profiler/judge/rivals.h"
#include "profiler/judge/sanitize.h"
#include "profiler/problem/rewrite.h"

#define USUAL_BUDGET_S 1.0
#define THOROUGH_BUDGET_S 3.0
#define KNOB_BUDGET_S 0.4
/* More cases than this share their time, since their mean is tighter than any one of them. */
#define CASES_AT_FULL_BUDGET 2.0

typedef struct {
    kb_stage *stage;
    const cJSON *ceilings;
    const kb_request *request;
    uint64_t seed;
    kb_program *subject, *rival;
    kb_trial failed;     /* Where the subject failed; no shape if it never ran. */
    bool problem_failed; /* The reference did, which is no verdict on the subject. */
    GArray *measurements;
    kb_errors errors;
    cJSON *result;
} evaluation;

/* Host code could reach the clock. Other mistakes are left for kb_program_new to name. */
static bool check_host_code(const kb_problem *problem, const char *file, const char *source,
                            GError **error)
{
    kb_language language = KB_LANGUAGE_C;
    kb_language_of(file, &language, NULL);
    g_autoptr(kb_plan) plan =
        language == KB_LANGUAGE_CUDA ? kb_plan_parse(problem, file, source, language, NULL) : NULL;
    if (!plan || !plan->calls_host)
        return true;
    g_autoptr(kb_plan) start = kb_plan_parse(problem, problem->file, problem->text, language, NULL);
    return (start && start->calls_host && kb_plan_has_code_of(plan, start)) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s:1: a candidate cannot `call` host code; use `launch KERNEL<<<GRID, "
                   "BLOCK>>>(ARGS)`",
                   file);
}

kb_program *kb_candidate_new(kb_stage *stage, const kb_request *request, const char *source,
                             const kb_shape **culprit, GError **error)
{
    if (!request->own && !check_host_code(stage->problem, request->file, source, error))
        return NULL;
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    KB_EACH(kb_shape, shape, stage->shapes) {
        if (!request->one_case || (int)shape_index == request->case_index)
            g_ptr_array_add(shapes, shape);
    }
    return kb_program_new(stage->machine, KB_CANDIDATES, stage->problem, request->file, source,
                          shapes, culprit, error);
}

/* Draws the trial and runs the reference. `*usable` is false when stretched inputs bring it down.
 */
static bool pose_trial(evaluation *job, guint shape_index, kb_variant variant, bool *usable,
                       GError **error)
{
    const kb_build *build = job->subject->builds->pdata[shape_index];
    job->failed = (kb_trial){.shape = build->shape,
                             .variant = variant,
                             .seed = kb_mix(job->seed, shape_index * KB_VARIANTS + variant)};
    bool stretched = kb_stage_varies(job->stage, build->shape, variant);
    g_autoptr(GError) cause = NULL;
    *usable = kb_stage_pose(job->stage, &job->failed, &cause);
    job->problem_failed = cause && (!stretched || kb_error_code_of(cause) != KB_ERROR_INPUT);
    return !job->problem_failed || kb_fail_with(error, cause);
}

/* Clears `*usable` too when stretched inputs make the reference overflow. */
static bool sum_up_trial(const evaluation *job, bool *usable, GError **error)
{
    if (!*usable)
        return true;
    bool summed = kb_stage_sum_up(job->stage, error);
    *usable = !kb_stage_varies(job->stage, job->failed.shape, job->failed.variant) ||
              kb_stage_expects_finite(job->stage);
    return summed;
}

static bool set_trial(evaluation *job, guint shape_index, kb_variant variant, bool *usable,
                      GError **error)
{
    return pose_trial(job, shape_index, variant, usable, error) && sum_up_trial(job, usable, error);
}

static bool measure(evaluation *job, bool checked, kb_measurement *measurement, GError **error)
{
    const kb_request *request = job->request;
    kb_match match = {.subject = job->subject,
                      .opponents = {request->one_case ? NULL : job->stage->roles[KB_BASELINE],
                                    checked ? job->rival : NULL},
                      .checked = checked,
                      .patient = request->thorough && checked,
                      .budget_s = request->one_case || !checked ? KNOB_BUDGET_S
                                  : request->thorough           ? THOROUGH_BUDGET_S
                                                                : USUAL_BUDGET_S};
    if (!request->one_case && !request->thorough)
        match.budget_s *= MIN(CASES_AT_FULL_BUDGET / job->stage->problem->case_count, 1);
    g_autoptr(GError) cause = NULL;
    if (kb_measure(job->stage, &match, measurement, &cause))
        return true;
    if (measurement->culprit == job->subject || kb_error_code_of(cause) == KB_ERROR_MACHINE)
        return kb_fail_with(error, cause);
    if (measurement->culprit != job->rival)
        return kb_fail(error, KB_ERROR_MACHINE, "the baseline failed: %s", cause->message);
    /* A rival that fails is no bar to the subject. */
    g_clear_pointer(&job->rival, kb_program_free);
    kb_measurement_clear(measurement);
    return measure(job, checked, measurement, error);
}

static bool time_cases(evaluation *job, GError **error)
{
    g_array_set_size(job->measurements, 0);
    KB_EACH(kb_build, build, job->subject->builds) {
        bool usable = false;
        if (!build->shape->timed)
            continue;
        g_array_set_size(job->measurements, build_index + 1);
        kb_measurement *measurement =
            &g_array_index(job->measurements, kb_measurement, build_index);
        bool timed = set_trial(job, build_index, KB_PLAIN, &usable, error) &&
                     measure(job, true, measurement, error);
        kb_errors_raise(&job->errors, measurement->errors);
        if (!timed)
            return false;
    }
    return true;
}

/* The subject runs straight after the reference, since each change of process costs more than a
 * small shape's work. */
static bool check_trial(evaluation *job, guint shape_index, kb_variant variant, GError **error)
{
    bool usable = false;
    if (!pose_trial(job, shape_index, variant, &usable, error))
        return false;
    kb_outcome outcome;
    g_autoptr(GError) fault = NULL;
    if (usable)
        kb_stage_run(job->stage, job->subject, 1, false, &outcome, &fault);
    if (!sum_up_trial(job, &usable, error))
        return false;
    if (usable && fault)
        return kb_fail_with(error, fault);
    return !usable || kb_check_outputs(job->stage, &job->errors, error);
}

static bool check_the_rest(evaluation *job, GError **error)
{
    KB_EACH(kb_build, build, job->subject->builds) {
        const kb_shape *shape = build->shape;
        for (kb_variant variant = shape->timed; variant < KB_CHECKED_VARIANTS; variant++) {
            /* The first two differ in placement and poison, even where their data are alike. */
            bool differs = variant <= KB_SCALED || kb_stage_varies(job->stage, shape, variant);
            bool wanted =
                !shape->variants || shape->variants & 1U << variant || job->request->thorough;
            if (differs && wanted && !check_trial(job, build_index, variant, error))
                return false;
        }
    }
    return true;
}

/* Reports the least speed-up over the cases on sorted data, and on repeated data. */
static bool time_other_data(evaluation *job, GError **error)
{
    cJSON *speedups = cJSON_AddObjectToObject(job->result, "other_data");
    for (kb_variant variant = KB_IN_ORDER; variant <= KB_REPEATED; variant++) {
        double least = INFINITY;
        KB_EACH(kb_build, build, job->subject->builds) {
            if (!build->shape->timed || !kb_stage_varies(job->stage, build->shape, variant))
                continue;
            bool usable = false;
            g_auto(kb_measurement) measurement = {0};
            if (!set_trial(job, build_index, variant, &usable, error) ||
                (usable && !measure(job, false, &measurement, error)))
                return false;
            if (usable)
                least = MIN(least, exp(measurement.gains[KB_AGAINST_BASELINE].mean));
        }
        if (isfinite(least))
            cJSON_AddNumberToObject(speedups, kb_variant_name(variant), least);
    }
    return true;
}

static bool build(evaluation *job, GError **error)
{
    const kb_request *request = job->request;
    job->subject =
        kb_candidate_new(job->stage, request, request->source, &job->failed.shape, error);
    if (job->subject && request->thorough)
        kb_machine_renew_candidates(job->stage->machine, job->subject->plan->language);
    if (job->subject && request->rival)
        job->rival = kb_candidate_new(job->stage, request, request->rival, NULL, NULL);
    if (job->rival && !kb_program_wait(job->rival, NULL))
        g_clear_pointer(&job->rival, kb_program_free);
    return job->subject && kb_program_wait(job->subject, error);
}

static bool run(evaluation *job, GError **error)
{
    const kb_request *request = job->request;
    kb_machine *machine = job->stage->machine;
    KB_HOLD(machine);
    if (!time_cases(job, error) || (!request->one_case && !check_the_rest(job, error)))
        return false;
    if (!request->thorough && !request->one_case &&
        kb_figures_under_floor(job->subject, job->measurements, job->ceilings)) {
        kb_machine_renew_candidates(machine, job->subject->plan->language);
        job->seed++;
        return time_cases(job, error);
    }
    if (!request->thorough)
        return true;
    if (!time_other_data(job, error))
        return false;
    job->failed = (kb_trial){0};
    kb_rivals_time(job->stage, job->subject, job->result);
    return kb_program_is_python(job->subject) ||
           kb_sanitize(job->stage, job->subject, cJSON_AddArrayToObject(job->result, "sanitizers"),
                       error);
}

/* A suite's own rule is often looser, and its users will want to know. */
static void write_suite_verdict(evaluation *job)
{
    kb_stage *stage = job->stage;
    bool positive = kb_json_bool(kb_json_get(stage->problem->task, "rule"), "positive"),
         right = true;
    KB_HOLD(stage->machine);
    for (guint i = 0; right && i < stage->problem->case_count; i++) {
        kb_outcome outcome;
        kb_trial trial = {.shape = stage->shapes->pdata[i],
                          .variant = positive ? KB_POSITIVE : KB_PLAIN,
                          .seed = job->seed};
        if (!kb_stage_set(stage, &trial, NULL))
            return;
        right = kb_stage_run(stage, job->subject, 1, false, &outcome, NULL) &&
                kb_check_by_suite(stage, &right, NULL) && right;
    }
    cJSON_AddStringToObject(job->result, "suite_verdict", right ? "ok" : "wrong");
}

/* A kernel that has passed as the reference, and then fails as a candidate, is not at odds with the
 * problem but with itself. */
static bool is_unsteady_reference(const evaluation *job, const GError *cause)
{
    const kb_problem *problem = job->stage->problem;
    return (cause->code == KB_ERROR_WRONG || cause->code == KB_ERROR_CRASH) && job->failed.shape &&
           !problem->roles[KB_REFERENCE].path && !problem->roles[KB_VERIFY].path &&
           strcmp(job->request->source, problem->text) == 0;
}

/* The message never gives a hidden shape away, so it can go to the model as it is. */
static void write_rejection(const evaluation *job, const GError *cause)
{
    static const char *const verdicts[] = {[KB_ERROR_INPUT] = "invalid",
                                           [KB_ERROR_COMPILE] = "compile_error",
                                           [KB_ERROR_WRONG] = "wrong",
                                           [KB_ERROR_CRASH] = "crash",
                                           [KB_ERROR_TIMEOUT] = "timeout"};
    const kb_shape *shape = job->failed.shape;
    g_autoptr(GString) message = g_string_new(cause->message);
    if (shape && (cause->code != KB_ERROR_INPUT || shape != job->stage->shapes->pdata[0])) {
        g_string_append_printf(message, " (at %s", shape->timed ? shape->label : "a hidden shape");
        if (kb_stage_varies(job->stage, shape, job->failed.variant))
            g_string_append_printf(message, ", with inputs %s",
                                   kb_variant_name(job->failed.variant));
        g_string_append_c(message, ')');
    }
    if (is_unsteady_reference(job, cause))
        g_string_prepend(message, "this is the reference itself, which does not do the same every "
                                  "time (a race, a stray access, or an autotuner's choice): ");
    cJSON_AddStringToObject(job->result, "verdict", verdicts[cause->code]);
    cJSON_AddStringToObject(job->result, "message", message->str);
    if (cause->code == KB_ERROR_WRONG)
        kb_figures_write_errors(job->errors, job->result);
    if (shape && !shape->timed)
        cJSON_AddStringToObject(job->result, "hidden_shape", shape->label);
}

bool kb_evaluate(kb_stage *stage, const cJSON *ceilings, const kb_request *request, cJSON *result,
                 GError **error)
{
    g_autoptr(GArray) measurements = g_array_new(false, true, sizeof(kb_measurement));
    g_array_set_clear_func(measurements, (GDestroyNotify)kb_measurement_clear);
    /* Drawn only now, when the candidate can no longer change. */
    uint64_t seed = request->seed ? g_ascii_strtoull(request->seed, NULL, 10)
                                  : (uint64_t)g_random_int() << 32 | g_random_int();
    evaluation job = {stage,           ceilings, request, seed, .measurements = measurements,
                      .result = result};
    g_autofree char *seed_text = g_strdup_printf("%" G_GUINT64_FORMAT, seed);
    cJSON_AddStringToObject(result, "seed", seed_text);

    g_autoptr(GError) cause = NULL;
    bool decided = true;
    if (build(&job, &cause) && run(&job, &cause))
        kb_figures_write(job.subject, measurements, ceilings, !request->one_case, job.rival != NULL,
                         job.errors.tolerances, result);
    else if (kb_error_code_of(cause) == KB_ERROR_MACHINE || job.problem_failed)
        decided = kb_fail_with(error, cause);
    else
        write_rejection(&job, cause);
    if (decided && cause && cause->code == KB_ERROR_WRONG && stage->problem->task &&
        !request->one_case)
        write_suite_verdict(&job);
    kb_machine_tidy(stage->machine);
    g_clear_pointer(&job.subject, kb_program_free);
    g_clear_pointer(&job.rival, kb_program_free);
    return decided;
}
