#include "agent/gate/latency.h"

#include "common/each.h"
#include "profiler/judge/stats.h"

#include <math.h>

#define LEAST_RATIO 0.98

enum { FEWEST_ROUNDS = 4, MOST_ROUNDS = 12 };

typedef struct {
    cJSON *original[MOST_ROUNDS], *patched[MOST_ROUNDS];
    int rounds;
} samples;

static void samples_clear(samples *taken)
{
    for (int i = 0; i < MOST_ROUNDS; i++) {
        cJSON_Delete(taken->original[i]);
        cJSON_Delete(taken->patched[i]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(samples, samples_clear)

/* False for a figure that never changes, such as a batch size, which is no latency. */
static bool gain_of(const samples *taken, const cJSON *figure, kb_estimate *gain)
{
    double logs[MOST_ROUNDS];
    bool varies = false, sound = true;
    for (int i = 0; i < taken->rounds; i++) {
        double before = kb_json_number(taken->original[i], figure->string, NAN),
               after = kb_json_number(taken->patched[i], figure->string, NAN);
        varies |= before != figure->valuedouble || after != before;
        logs[i] = before == after ? 0 : log(before / after);
        sound &= isfinite(logs[i]);
    }
    *gain = sound ? kb_estimate_of(logs, (size_t)taken->rounds) : (kb_estimate){-INFINITY, 0};
    return varies;
}

static bool is_decided(const samples *taken)
{
    bool all_clear = true;
    const cJSON *figure = NULL;
    cJSON_ArrayForEach(figure, taken->original[0]) {
        kb_estimate gain;
        if (gain_of(taken, figure, &gain) && gain.mean + gain.half_width < log(LEAST_RATIO))
            return true;
        all_clear &= gain.mean - gain.half_width >= log(LEAST_RATIO);
    }
    return all_clear;
}

static bool take_samples(const kb_tree *original, const kb_tree *patched, const kb_gate_line *line,
                         samples *taken, GError **error)
{
    /* The original has had its first run, which fills caches. */
    if (!kb_tree_run(patched, line, NULL, error))
        return false;
    while (taken->rounds < MOST_ROUNDS && (taken->rounds < FEWEST_ROUNDS || !is_decided(taken))) {
        /* The order flips, so that drift and going first favour neither. */
        for (int turn = 0; turn < 2; turn++) {
            bool is_patched = (turn + taken->rounds) % 2;
            cJSON *figures = kb_tree_figures(is_patched ? patched : original, line, error);
            if (!((is_patched ? taken->patched : taken->original)[taken->rounds] = figures))
                return false;
        }
        taken->rounds++;
    }
    return true;
}

static void add_figures(const samples *taken, cJSON *all)
{
    const cJSON *figure = NULL;
    cJSON_ArrayForEach(figure, taken->original[0]) {
        kb_estimate gain;
        if (!gain_of(taken, figure, &gain))
            continue;
        cJSON *entry = kb_json_append_object(all);
        cJSON_AddStringToObject(entry, "name", figure->string);
        cJSON_AddNumberToObject(entry, "ratio", exp(gain.mean));
        cJSON_AddNumberToObject(entry, "ratio_low", exp(gain.mean - gain.half_width));
        cJSON_AddNumberToObject(entry, "ratio_high", exp(gain.mean + gain.half_width));
        cJSON_AddNumberToObject(entry, "rounds", taken->rounds);
    }
}

bool kb_latency_compare(const kb_tree *original, const kb_tree *patched, const GPtrArray *lines,
                        cJSON *result, GError **error)
{
    cJSON *all = cJSON_AddArrayToObject(result, "latency");
    KB_EACH(kb_gate_line, line, lines) {
        g_auto(samples) taken = {0};
        if (line->kind == KB_GATE_LATENCY && !take_samples(original, patched, line, &taken, error))
            return false;
        add_figures(&taken, all);
    }
    const cJSON *entry = NULL, *worst = all->child;
    double log_sum = 0;
    cJSON_ArrayForEach(entry, all) {
        log_sum += log(kb_json_number(entry, "ratio", 0));
        if (kb_json_number(entry, "ratio", 0) < kb_json_number(worst, "ratio", 0))
            worst = entry;
    }
    if (worst)
        cJSON_AddNumberToObject(result, "speedup", exp(log_sum / cJSON_GetArraySize(all)));
    double least = kb_json_number(worst, "ratio", 1);
    return least >= LEAST_RATIO ||
           kb_fail(error, KB_ERROR_WRONG,
                   least > 0 ? "%s is at %.3f× the original's speed" : "%s is missing, or no time",
                   kb_json_string(worst, "name", ""), least);
}
