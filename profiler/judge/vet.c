#include "profiler/judge/vet.h"

#include "common/each.h"
#include "profiler/judge/check.h"
#include "profiler/judge/roles.h"

/* With few outputs, or outputs of few values, two seeds may agree by luck. */
enum { OTHER_SEEDS = 8 };

/* No order of summing changes an output by this share of its size. */
#define RANDOM_CHANGE 0.25

/* Turns a verdict on one of the user's own kernels into a mistake in the problem. */
static bool refuse(const kb_stage *stage, int line, const char *what, const GError *cause,
                   GError **error)
{
    if (kb_error_code_of(cause) < KB_ERROR_COMPILE)
        return kb_fail_with(error, cause);
    return kb_fail(error, KB_ERROR_INPUT, "%s:%d: at %s, %s: %s", stage->problem->file, line,
                   stage->trial.shape->label, what, cause->message);
}

static bool check_written(kb_stage *stage, GError **error)
{
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        if (buffer->role != KB_OUT || stage->roles[KB_VERIFY])
            continue;
        /* Poison may be a true value by chance, but not in the same place as the other poison. */
        kb_comparison job = kb_check_comparison(stage, buffer_index);
        kb_tally tally;
        if (!stage->machine->device->tally(&job, &tally, error))
            return false;
        if (!tally.unwritten)
            continue;
        g_autofree char *position =
            kb_extent_position(&stage->trial.shape->extents[buffer_index], tally.first_wrong);
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s:%d: at %s the reference leaves %s%s unwritten, or reads it before "
                       "writing; add `zero %s` or declare it `inout`",
                       stage->problem->file, buffer->directive->line, stage->trial.shape->label,
                       buffer->name, position, buffer->name);
    }
    return true;
}

/* A random reference also moves when its inputs are nudged, which would excuse any difference. */
static bool check_repeated(kb_stage *stage, GError **error)
{
    kb_errors errors = {0};
    return kb_check_outputs(stage, &errors, error) &&
           (errors.tolerances <= 1 || errors.relative < RANDOM_CHANGE ||
            kb_fail(error, KB_ERROR_WRONG, "an output changes by %.0f%%", 100 * errors.relative));
}

bool kb_vet_shape(kb_stage *stage, const kb_shape *shape, GError **error)
{
    if (!kb_stage_set(stage, &(kb_trial){.shape = shape, .seed = KB_VET_SEED}, error))
        return false;
    /* Whatever the reference does not write now differs from the first run. */
    stage->poison = KB_POISON_HUGE;
    g_autoptr(GError) cause = NULL;
    kb_outcome outcome;
    /* A tensor that Python returns is poisoned after its call, and so for the next. */
    bool ran = true;
    for (int i = 0; ran && i <= kb_program_is_python(stage->roles[KB_REFERENCE]); i++)
        ran = kb_stage_run(stage, stage->roles[KB_REFERENCE], 1, false, &outcome, &cause);
    return (ran && check_written(stage, &cause) && check_repeated(stage, &cause)) ||
           refuse(stage, shape->directive->line,
                  "the reference does not agree with itself (is it random, racy, or reading "
                  "unwritten memory?)",
                  cause, error);
}

/* Whether the outputs now shown would pass. */
static bool passes(kb_stage *stage, bool *passed, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *passed = kb_check_outputs(stage, NULL, &cause);
    return *passed || cause->code == KB_ERROR_WRONG || kb_fail_with(error, cause);
}

/* Shows zeros, or each output's mean. */
static bool show_constant(kb_stage *stage, bool zeros, GError **error)
{
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        if (!kb_buffer_is_output(buffer))
            continue;
        kb_comparison output = kb_check_comparison(stage, buffer_index);
        double mean = stage->buffers[buffer_index].summary.sum / (double)output.count;
        kb_fill fill = {.address = output.actual,
                        .count = output.count,
                        .row_length = 1,
                        .format = output.format,
                        .distribution = {KB_VALUES, KB_ANY_ORDER, 1, {zeros ? 0 : mean}}};
        if (!stage->machine->device->fill(&fill, error))
            return false;
    }
    return true;
}

static bool has_random_input(const kb_stage *stage, const kb_shape *shape)
{
    bool random = stage->problem->scalars->len > 0;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers)
        random |= kb_buffer_is_input(buffer) && !shape->extents[buffer_index].file;
    return random;
}

/* Makes sure that zeros, a constant and another seed's output all fail at the trial now set. */
static bool check_discernment(kb_stage *stage, GError **error)
{
    static const char *const cheats[] = {"all zeros", "a constant", "the output for other inputs"};
    kb_trial trial = stage->trial;
    for (size_t cheat = 0; cheat < G_N_ELEMENTS(cheats); cheat++) {
        bool by_seed = cheat == 2, passed = !by_seed || has_random_input(stage, trial.shape);
        /* One value is always its own mean, so a constant is taken from the trial before. */
        for (int attempt = 0; passed && attempt < OTHER_SEEDS; attempt++) {
            kb_outcome outcome;
            trial.seed++;
            /* A mean over very many elements hardly moves with the seed, and nobody is there to
             * give a suite's task other inputs. */
            trial.variant =
                stage->problem->task && attempt == OTHER_SEEDS - 1 ? KB_SHIFTED : KB_PLAIN;
            if (!(by_seed
                      ? kb_stage_run(stage, stage->roles[KB_REFERENCE], 1, false, &outcome, error)
                      : show_constant(stage, cheat == 0, error)) ||
                ((by_seed || attempt) && !kb_stage_set(stage, &trial, error)) ||
                !passes(stage, &passed, error))
                return false;
        }
        if (passed)
            return kb_fail(
                error, KB_ERROR_INPUT, "%s:%d: at %s, %s would pass as right; %s",
                stage->problem->file, trial.shape->directive->line, trial.shape->label,
                cheats[cheat],
                stage->problem->task
                    ? "the output hardly depends on the inputs"
                    : "tighten the tolerance, or give inputs that the output depends on");
    }
    return true;
}

static bool check_baseline(kb_stage *stage, GError **error)
{
    const kb_directive *line = stage->problem->roles[KB_BASELINE].directive;
    if (!line && !stage->problem->roles[KB_REFERENCE].path)
        return true;
    g_autoptr(GError) cause = NULL;
    kb_outcome outcome = {0};
    bool ran = kb_stage_run(stage, stage->roles[KB_BASELINE], 1, false, &outcome, &cause);
    stage->baseline_us = MAX(stage->baseline_us, outcome.times_us[0]);
    return (ran && kb_check_outputs(stage, NULL, &cause)) ||
           refuse(stage, (line ? line : stage->trial.shape->directive)->line,
                  "the baseline does not match the reference", cause, error);
}

bool kb_vet_given_shape(kb_stage *stage, const kb_shape *shape, GError **error)
{
    return kb_vet_shape(stage, shape, error) &&
           (!shape->timed || (check_baseline(stage, error) && check_discernment(stage, error)));
}

static bool vet_given_shapes(kb_stage *stage, GError **error)
{
    KB_HOLD(stage->machine);
    KB_EACH(kb_shape, shape, stage->shapes) {
        if (!kb_vet_given_shape(stage, shape, error))
            return false;
    }
    return true;
}

bool kb_vet(kb_stage *stage, GError **error)
{
    /* A suite's shapes are all that its kernels are written for. */
    bool sound = kb_roles_build(stage, error) && vet_given_shapes(stage, error) &&
                 kb_vet_precision(stage, error) &&
                 (stage->problem->task || kb_vet_derive_shapes(stage, error));
    kb_machine_tidy(stage->machine);
    return sound;
}
