#include "profiler/judge/check.h"

#include "common/each.h"

/* An error of up to this many times what the inputs' last bits cause is rounding, not a fault. */
#define ROUNDING_ALLOWANCE 8.0
/* Beyond this many tolerances no conditioning excuses an error: a tie that flips could be any size.
 */
#define MOST_SLACK 200.0
/* Where the reference rounds coarsely, it may be further than that from the truth itself. */
#define MOST_COARSE_SLACK 1e6
/* With few outputs, the effects of one nudge may themselves cancel. */
enum { MOST_NUDGES = 8 };

kb_comparison kb_check_comparison(const kb_stage *stage, guint index)
{
    const kb_buffer *buffer = stage->problem->buffers->pdata[index];
    const kb_stage_buffer *held = &stage->buffers[index];
    kb_place shown = kb_stage_place(stage, index, held->shown);
    kb_place expected = kb_stage_place(stage, index, held->expected);
    kb_format format = buffer->type->format;
    uint64_t count = stage->trial.shape->extents[index].count;

    double rms =
        sqrt(held->summary.sum_of_squares / (double)MAX(count - held->summary.not_finite, 1));
    double atol = !isnan(buffer->atol) ? buffer->atol : isfinite(rms) ? buffer->rtol * rms : 0;
    /* Near zero, floats are coarser than any relative bound: allow their smallest step. */
    if (format.kind == KB_FLOAT && buffer->rtol > 0)
        atol = MAX(atol, kb_decode(format, 1));
    uint64_t poison_bits = 0;
    memset(&poison_bits, stage->poison, (size_t)format.size);
    return (kb_comparison){.actual = kb_place_address(&shown),
                           .expected = kb_place_address(&expected),
                           .count = count,
                           .poison_bits = poison_bits,
                           .format = format,
                           .expected_format = format,
                           .rtol = buffer->rtol * stage->slack,
                           .atol = atol * stage->slack};
}

static double element_at(const kb_stage *stage, uint64_t address, kb_format format, uint64_t index)
{
    uint64_t bits = 0;
    stage->machine->device->read(address + index * (uint64_t)format.size, &bits,
                                 (size_t)format.size, NULL);
    return kb_decode(format, bits);
}

/* A hidden shape's place in words, since indices would give its sizes away. */
static char *relative_position(const kb_buffer *buffer, const kb_extent *extent, uint64_t index)
{
    GString *words = g_string_new(NULL);
    for (int axis = extent->rank - 1; axis >= 0; axis--) {
        uint64_t size = (uint64_t)extent->dims[axis], at = index % size;
        index /= size;
        g_autofree char *part = g_strdup_printf("%sthe %s of `%s`", axis ? ", " : "",
                                                at == 0              ? "start"
                                                : at + 1 == size     ? "end"
                                                : at * 4 >= size * 3 ? "tail"
                                                                     : "middle",
                                                buffer->dims[axis]);
        g_string_prepend(words, part);
    }
    return g_string_free(words, false);
}

static char *describe(const kb_stage *stage, guint index, const kb_comparison *job,
                      const kb_tally *tally)
{
    const kb_buffer *buffer = stage->problem->buffers->pdata[index];
    const kb_extent *extent = &stage->trial.shape->extents[index];
    bool shown = stage->trial.shape->timed;
    g_autofree char *first = shown ? kb_extent_position(extent, tally->first_wrong)
                                   : relative_position(buffer, extent, tally->first_wrong);
    GString *text = g_string_new(NULL);
    if (shown)
        g_string_printf(text,
                        "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " elements of %s are wrong",
                        tally->wrong, job->count, buffer->name);
    else
        g_string_printf(text, "%s elements of %s are wrong",
                        tally->wrong == job->count      ? "all"
                        : tally->wrong * 2 > job->count ? "most"
                                                        : "some",
                        buffer->name);
    g_string_append_printf(text, "; the first is at %s: got %.9g, expected %.9g", first,
                           element_at(stage, job->actual, job->format, tally->first_wrong),
                           element_at(stage, job->expected, job->format, tally->first_wrong));
    if (shown && tally->wrong > 1) {
        g_autofree char *last = kb_extent_position(extent, tally->last_wrong);
        g_string_append_printf(text, "; the last is at %s", last);
    }
    if (tally->unwritten)
        g_string_append_printf(text,
                               "; %s of them were never written, or copied from unwritten memory",
                               tally->unwritten == tally->wrong ? "all" : "some");
    else if (tally->worst > 1 && tally->worst < MOST_SLACK)
        g_string_append_printf(text,
                               "; the worst is %.1f times the tolerance, which suggests lost "
                               "precision",
                               tally->worst);
    return g_string_free(text, false);
}

/* Compares every output at `slack` tolerances. `*message` describes the first that is wrong. */
static bool compare(kb_stage *stage, double slack, kb_tally *total, kb_errors *errors,
                    char **message, GError **error)
{
    stage->slack = slack;
    *total = (kb_tally){0};
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        if (!kb_buffer_is_output(buffer))
            continue;
        kb_comparison job = kb_check_comparison(stage, buffer_index);
        kb_tally tally;
        if (!stage->machine->device->tally(&job, &tally, error))
            return false;
        if (tally.wrong && message && !*message)
            *message = describe(stage, buffer_index, &job, &tally);
        if (errors)
            kb_errors_raise(errors, (kb_errors){tally.worst * slack, tally.largest_error,
                                                tally.worst * job.rtol});
        kb_tally_add(total, &tally);
    }
    return true;
}

/* How many tolerances the reference itself moves when its inputs change in their last bit. Large
 * for a sum that happens to cancel, say, where no two right kernels would agree. */
static bool measure_sensitivity(kb_stage *stage, double enough, double *sensitivity, GError **error)
{
    kb_trial trial = stage->trial;
    for (int nudge = 1; nudge <= MOST_NUDGES && *sensitivity < enough; nudge++) {
        kb_outcome outcome;
        kb_tally moved;
        if (!kb_stage_draw(stage, &trial, nudge, error) ||
            !kb_stage_run(stage, stage->roles[KB_REFERENCE], 1, false, &outcome, error) ||
            !compare(stage, 1, &moved, NULL, NULL, error))
            return false;
        *sensitivity = MAX(*sensitivity, moved.worst);
    }
    return kb_stage_draw(stage, &trial, 0, error);
}

bool kb_check_by_suite(const kb_stage *stage, bool *right, GError **error)
{
    const cJSON *rule = kb_json_get(stage->problem->task, "rule");
    bool returns = false;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers)
        returns |= buffer->role == KB_OUT;
    *right = true;
    KB_EACH(kb_buffer, buffer, stage->problem->buffers) {
        if (buffer->role != (returns ? KB_OUT : KB_INOUT))
            continue;
        kb_comparison job = kb_check_comparison(stage, buffer_index);
        job.rtol = kb_json_number(rule, "rtol", 0);
        job.atol = kb_json_number(rule, "atol", 0);
        kb_tally tally;
        if (!stage->machine->device->tally(&job, &tally, error))
            return false;
        *right &=
            (double)tally.wrong <= (1 - kb_json_number(rule, "matched", 1)) * (double)job.count;
    }
    return true;
}

bool kb_check_outputs(kb_stage *stage, kb_errors *errors, GError **error)
{
    bool right = false;
    if (stage->roles[KB_VERIFY])
        return kb_stage_verify(stage, &right, error) &&
               (right ||
                kb_fail(error, KB_ERROR_WRONG, "the problem's `verify` function rejects it"));

    double slack = stage->slack, sensitivity = 0;
    g_autofree char *message = NULL;
    kb_tally tally, loosely;
    if (!compare(stage, slack, &tally, errors, &message, error))
        return false;
    if (!tally.wrong)
        return true;
    double most_slack = kb_stage_rounds_coarsely(stage) ? MOST_COARSE_SLACK : MOST_SLACK;
    if (!compare(stage, most_slack, &loosely, NULL, NULL, error) ||
        (!loosely.wrong && !measure_sensitivity(stage, tally.worst * slack / ROUNDING_ALLOWANCE,
                                                &sensitivity, error)))
        return false;
    stage->slack = CLAMP(ROUNDING_ALLOWANCE * sensitivity, 1, most_slack);
    return (!loosely.wrong && tally.worst * slack <= stage->slack) ||
           kb_fail(error, KB_ERROR_WRONG, "%s", message);
}
