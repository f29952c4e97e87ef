#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "agent/run/find.h"
#include "agent/run/scores.h"
#include "common/each.h"

#include <math.h>

static void print_run(const kb_run *run, const kb_score *score)
{
    const kb_problem *problem = run->source->problem;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s (%s, TF32 %s): ", run->folder, run->header->state,
                    kb_tf32_names[problem->tf32]);
    if (score->correct)
        g_string_append_printf(line, "%.2f×, %.0f%% of the floor", score->speedup,
                               100 * score->floor_share);
    else
        g_string_append(line, "no model's kernel is right");
    if (!isnan(score->compiled_speedup))
        g_string_append_printf(line, ", %.2f× torch.compile", score->compiled_speedup);
    kb_print("%s", line->str);
}

static void print_sum(const cJSON *sum)
{
    static const struct {
        const char *key, *label;
        enum { SHARE, RATIO, PLAIN } kind;
    } rows[] = {{"correct", "correct, or fast_0", SHARE},
                {"fast_1", "fast_1", SHARE},
                {"fast_1.5", "fast_1.5", SHARE},
                {"fast_2", "fast_2", SHARE},
                {"geomean_correct", "geometric mean of the correct", RATIO},
                {"geomean", "geometric mean, with failures at 1×", RATIO},
                {"geomean_compiled", "over torch.compile, where it was timed", RATIO},
                {"floor_share", "share of the floor, of the correct", SHARE},
                {"sol_score", "SOL score on kband's floor; not the official one", PLAIN}};
    kb_print("\nOver %d runs:", kb_json_int(sum, "runs", 0));
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        double value = kb_json_number(sum, rows[i].key, NAN);
        if (!isnan(value))
            kb_print("%8.*f%s  %s", rows[i].kind == SHARE ? 0 : 2,
                     value * (rows[i].kind == SHARE ? 100 : 1),
                     (const char *const[]){"%", "×", " "}[rows[i].kind], rows[i].label);
    }
}

bool kb_command_score(kb_session *session, GError **error)
{
    if (!session->options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT,
                       "name a run, or a folder of runs: kband score RUN...");
    bool as_json = session->options->values[KB_OPTION_JSON];
    g_autoptr(GPtrArray) folders = kb_find_runs(session->options->operands);
    g_autofree kb_score *scores = g_new(kb_score, folders->len);
    KB_EACH(char, folder, folders) {
        /* A sum that passed over a run would be a wrong one. */
        g_autoptr(kb_run) run = kb_run_peek(folder, error);
        if (!run)
            return false;
        scores[folder_index] = kb_score_of(run);
        if (!as_json)
            print_run(run, &scores[folder_index]);
    }
    g_autoptr(cJSON) sum = kb_scores_sum_up(scores, folders->len);
    if (as_json)
        kb_print_json(sum);
    else
        print_sum(sum);
    return true;
}
