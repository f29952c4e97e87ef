#include "profiler/judge/measure.h"

#include <gsl/gsl_statistics_double.h>

enum {
    FEWEST_ROUNDS = 4,
    /* A few samples can agree by luck, so an interval is trusted to be tight only from here. */
    SETTLED_ROUNDS = 8,
    MOST_ROUNDS = 200,
    LANES = 1 + KB_OPPONENTS,
    /* A turn is about this long, so that handing the device over is a small part of it. */
    TURN_US = 400,
    FIRST_WAIT_MS = 50,
    MOST_WAIT_MS = 4000,
    /* On a device that stays busy, one part in so many of the time goes to waiting, after a start.
     */
    WAITING_PART = 10,
    FREE_WAITING_S = 6,
};

/* A kernel surely this much slower than the baseline needs no exact figure. */
#define CLEAR_LOSS 0.8
/* The timer's offset is itself an estimate, so a reading is never reduced to less than this. */
#define LEAST_SHARE 0.1

/* PyTorch chooses where results and temporaries lie, and that differs from process to process. */
#define PYTHON_BIAS 0.005
#define PYTHON_BIAS_US 0.25

/* All that a runner does around a call takes less than this, and this many copies of the buffers.
 */
#define UPKEEP_US 2000.0
#define UPKEEP_COPIES 8.0

typedef struct {
    const kb_program *program;
    int calls;
    double logs[MOST_ROUNDS];
} lane;

void kb_measurement_clear(kb_measurement *measurement)
{
    g_clear_pointer(&measurement->samples_us, g_array_unref);
}

bool kb_is_overruled(const kb_measurement *measurement)
{
    /* Fewer than this are trimmed from the mean. */
    return measurement->overruled_turns > measurement->samples_us->len / 5;
}

/* Python code shares a process with its clock, so the judge's own clock bounds what it claims. */
static double least_credible_us(const kb_stage *stage, const lane *runner,
                                const kb_outcome *outcome)
{
    if (!kb_program_is_python(runner->program) || kb_cell_is_trusted(runner->program->cell))
        return 0;
    double bytes = 0;
    for (guint i = 0; i < stage->problem->buffers->len; i++)
        bytes += (double)stage->trial.shape->extents[i].size_bytes;
    return outcome->round_trip_us / runner->calls - UPKEEP_US -
           UPKEEP_COPIES * bytes / stage->machine->copy_bytes_per_us;
}

/* Python code could keep results or half-done work, so it never sees the same inputs twice. */
static bool needs_new_inputs(const kb_match *match)
{
    return match->checked && kb_program_is_python(match->subject);
}

static bool draw_next_round(kb_stage *stage, kb_measurement *result, GError **error)
{
    kb_trial trial = stage->trial;
    trial.round++;
    result->culprit = stage->roles[KB_REFERENCE];
    return kb_stage_set(stage, &trial, error);
}

static double offset_us(kb_machine *machine, const kb_outcome *outcome)
{
    if (!outcome->replays)
        return machine->timer_offset_us;
    /* The first figure serves all runners, so that its noise cannot favour one. Least times would
     * vary twice as much as these means, since a few calls read short. */
    if (machine->graph_offset_us == 0)
        machine->graph_offset_us = kb_estimate_of(outcome->empty.graph_us, KB_EMPTY_CALLS).mean -
                                   kb_estimate_of(outcome->empty.plain_us, KB_EMPTY_CALLS).mean;
    return machine->timer_offset_us + machine->graph_offset_us;
}

static bool take_turn(kb_stage *stage, const kb_match *match, const lane *runner, double *time_us,
                      kb_measurement *result, GError **error)
{
    kb_outcome outcome;
    result->culprit = runner->program;
    if (!kb_stage_run(stage, runner->program, runner->calls, true, &outcome, error))
        return false;
    double read_us = gsl_stats_median(outcome.times_us, 1, (size_t)runner->calls);
    *time_us = MAX(read_us - offset_us(runner->program->machine, &outcome), LEAST_SHARE * read_us);
    double credible_us = least_credible_us(stage, runner, &outcome);
    result->overruled_turns += runner->program == match->subject && credible_us > *time_us;
    *time_us = fmax(*time_us, credible_us);
    /* If one lane cannot be captured, all are timed alike. */
    if (*outcome.obstacle)
        g_strlcpy(stage->obstacle, outcome.obstacle, KB_OBSTACLE_BYTES);
    if (runner->program != match->subject)
        return true;
    g_strlcpy(outcome.obstacle, stage->obstacle, KB_OBSTACLE_BYTES);
    result->last = outcome;
    return !match->checked || kb_check_outputs(stage, &result->errors, error);
}

/* Updates the estimates, and says whether more rounds are worth their time. */
static bool estimate(const lane *lanes, int rounds, const kb_timing_rules *rules,
                     kb_measurement *result)
{
    result->time = kb_estimate_of(lanes[0].logs, (size_t)rounds);
    double bias = rules->bias + rules->bias_us / exp(result->time.mean);
    double tight = MAX(rules->tight, bias / 2);
    bool alone = true, undecided = false;
    for (int i = 0; i < KB_OPPONENTS; i++) {
        if (!lanes[1 + i].program)
            continue;
        double differences[MOST_ROUNDS];
        for (int round = 0; round < rounds; round++)
            differences[round] = lanes[1 + i].logs[round] - lanes[0].logs[round];
        kb_estimate *gain = &result->gains[i];
        *gain = kb_estimate_of(differences, (size_t)rounds);
        bool settled = rounds >= SETTLED_ROUNDS && gain->half_width <= tight;
        gain->half_width += bias;
        bool lost = gain->mean + gain->half_width < (i == KB_AGAINST_RIVAL ? 0 : log(CLEAR_LOSS));
        undecided |= !settled && !lost;
        alone = false;
    }
    return alone ? rounds < SETTLED_ROUNDS || result->time.half_width > tight : undecided;
}

static bool run_rounds(kb_stage *stage, const kb_match *match, lane *lanes, kb_measurement *result,
                       GError **error)
{
    gint64 deadline_us = g_get_monotonic_time() + (gint64)(match->budget_s * G_USEC_PER_SEC);
    kb_timing_rules rules = match->subject->machine->backend->timing;
    if (kb_program_is_python(match->subject) ||
        kb_program_is_python(match->opponents[KB_AGAINST_BASELINE])) {
        rules.bias += PYTHON_BIAS;
        rules.bias_us += PYTHON_BIAS_US;
    }
    g_array_set_size(result->samples_us, 0);
    result->overruled_turns = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (needs_new_inputs(match) && !draw_next_round(stage, result, error))
            return false;
        /* The order flips, so that drift and going first favour nobody. */
        for (int turn = 0; turn < LANES; turn++) {
            lane *runner = &lanes[round % 2 ? LANES - 1 - turn : turn];
            double time_us = 1;
            if (runner->program && !take_turn(stage, match, runner, &time_us, result, error))
                return false;
            runner->logs[round] = log(time_us);
            if (runner == lanes)
                g_array_append_val(result->samples_us, time_us);
        }
        if (round + 1 >= FEWEST_ROUNDS &&
            (!estimate(lanes, round + 1, &rules, result) || g_get_monotonic_time() > deadline_us))
            break;
    }
    return true;
}

static bool measure(kb_stage *stage, const kb_match *match, kb_measurement *result, GError **error)
{
    lane lanes[LANES] = {{.program = match->subject}};
    for (int i = 0; i < LANES; i++) {
        if (i && !(lanes[i].program = match->opponents[i - 1]))
            continue;
        /* The first call warms up, and sizes the turns. */
        double time_us = 0;
        lanes[i].calls = 1;
        if (!take_turn(stage, match, &lanes[i], &time_us, result, error))
            return false;
        int most_calls = lanes[i].program->machine->backend->timing.most_calls_per_round;
        lanes[i].calls = needs_new_inputs(match) ? 1 : (int)MIN(TURN_US / time_us, most_calls) | 1;
    }

    kb_machine *machine = stage->machine;
    const kb_runner *ahead = kb_machine_cell(machine, KB_AHEAD, KB_LANGUAGE_PYTHON)->runner;
    for (gulong wait_ms = FIRST_WAIT_MS;;) {
        gint64 start_us = g_get_monotonic_time();
        /* It runs candidates' code, and its compilers would keep a runner from its core. */
        kb_runner_freeze(ahead, true);
        bool timed = run_rounds(stage, match, lanes, result, error);
        kb_runner_freeze(ahead, false);
        if (!timed)
            return false;
        result->disturbed =
            machine->device->is_calm && (kb_is_overruled(result) || !machine->device->is_calm());
        gint64 owed_us = MAX(machine->waited_until_us - start_us, 0);
        bool may_wait =
            match->patient || owed_us / WAITING_PART < FREE_WAITING_S * G_TIME_SPAN_SECOND;
        if (!result->disturbed || !may_wait || wait_ms > MOST_WAIT_MS)
            return true;
        do
            g_usleep(wait_ms * 1000);
        while ((wait_ms *= 2) <= MOST_WAIT_MS && !machine->device->is_calm());
        machine->waited_until_us =
            start_us + owed_us + WAITING_PART * (g_get_monotonic_time() - start_us);
    }
}

bool kb_measure(kb_stage *stage, const kb_match *match, kb_measurement *result, GError **error)
{
    *result = (kb_measurement){.samples_us = g_array_new(false, false, sizeof(double))};
    *stage->obstacle = '\0';
    g_autoptr(GError) cause = NULL;
    if (measure(stage, match, result, &cause))
        return true;
    /* A recording misses work on a stream of the kernel's own, and plain calls count it. */
    if (cause->code != KB_ERROR_WRONG || result->culprit != match->subject ||
        !needs_new_inputs(match) || *stage->obstacle || !stage->machine->backend->hosting->capture)
        return kb_fail_with(error, cause);
    g_snprintf(stage->obstacle, KB_OBSTACLE_BYTES, "its replay was wrong: %s", cause->message);
    result->errors = (kb_errors){0};
    return measure(stage, match, result, error);
}
