#include "common/each.h"
#include "profiler/judge/check.h"
#include "profiler/judge/roles.h"
#include "profiler/judge/vet.h"

/* Code that depends on a float's size would mean something else with doubles. */
#define DEPENDS_ON_SIZE                                                                            \
    "float[234]|float32x|__m\\d|_mm\\d*_|_as_|asm|union|vector_size|_cast|memcpy|memset|\\* *\\)"

/* Fewer wrong elements than this share are ties that fell the other way, not drift. */
#define DRIFTING_SHARE 0.05

static char *widen(const char *text)
{
    g_autoptr(GRegex) code = g_regex_new("\\bfloat\\b", 0, 0, NULL);
    g_autoptr(GRegex) lines = g_regex_new("\\bf32\\b", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *half_done = g_regex_replace_literal(code, text, -1, 0, "double", 0, NULL);
    return g_regex_replace_literal(lines, half_done, -1, 0, "f64", 0, NULL);
}

static bool is_rounded_f32(const kb_buffer *buffer)
{
    return kb_buffer_is_output(buffer) && buffer->rtol > 0 && buffer->type == kb_type_find("f32");
}

/* NULL where the comparison cannot be made, which says nothing against the problem. */
static kb_stage *widened_stage(const kb_stage *stage)
{
    const kb_problem *problem = stage->problem;
    bool applies = false;
    KB_EACH(kb_buffer, buffer, problem->buffers)
        applies |= is_rounded_f32(buffer);
    for (int role = 0; role < KB_ROLE_FILES; role++)
        applies &= role == KB_BASELINE || !problem->roles[role].path;
    if (!applies || problem->language == KB_LANGUAGE_PYTHON || problem->task ||
        g_regex_match_simple(DEPENDS_ON_SIZE, problem->text, 0, 0))
        return NULL;

    g_autofree char *text = widen(problem->text);
    kb_problem *wide = kb_problem_parse(problem->file, text, NULL);
    if (!wide)
        return NULL;
    g_clear_pointer(&wide->roles[KB_BASELINE].path, g_free);
    g_clear_pointer(&wide->roles[KB_BASELINE].function, g_free);
    g_autoptr(kb_stage) widened = kb_stage_new(stage->machine, wide, stage->files);
    return kb_roles_build(widened, NULL) ? g_steal_pointer(&widened) : NULL;
}

/* The output's drift in tolerances, or 0 if it keeps within them. */
static double drift_of(kb_stage *stage, kb_stage *wide, guint buffer)
{
    kb_comparison job = kb_check_comparison(stage, buffer);
    job.actual = job.expected;
    job.expected = kb_check_comparison(wide, buffer).expected;
    job.expected_format = kb_type_find("f64")->format;
    kb_tally tally;
    return stage->machine->device->tally(&job, &tally, NULL) &&
                   (double)tally.wrong >= DRIFTING_SHARE * (double)job.count
               ? tally.worst
               : 0;
}

bool kb_vet_precision(kb_stage *stage, GError **error)
{
    g_autoptr(kb_stage) wide = widened_stage(stage);
    if (!wide)
        return true;
    KB_HOLD(stage->machine);
    const kb_buffer *worst = NULL;
    double least_drift = INFINITY;
    /* Drift shows on every seed, while a sum that cancels by chance shows on one. */
    for (uint64_t seed = KB_VET_SEED; seed < KB_VET_SEED + 3 && least_drift > 1; seed++) {
        if (!kb_stage_set(stage, &(kb_trial){.shape = stage->shapes->pdata[0], .seed = seed},
                          error))
            return false;
        if (!kb_stage_set(wide, &(kb_trial){.shape = wide->shapes->pdata[0], .seed = seed}, NULL) ||
            !kb_stage_expects_finite(wide))
            return true;
        double drift = 0;
        KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
            double own = is_rounded_f32(buffer) ? drift_of(stage, wide, buffer_index) : 0;
            worst = own > drift ? buffer : worst;
            drift = MAX(drift, own);
        }
        least_drift = MIN(least_drift, drift);
    }
    return least_drift <= 1 || !worst ||
           kb_fail(
               error, KB_ERROR_INPUT,
               "%s:%d: the reference is too imprecise for its tolerance: %s is %.0f tolerances "
               "from the same code in double, so a better kernel would look wrong. Accumulate "
               "in double, name a precise file with `reference`, or add `tolerance %s rtol=%.1g`",
               stage->problem->file, worst->directive->line, worst->name, ceil(least_drift),
               worst->name, 4 * least_drift * worst->rtol);
}
