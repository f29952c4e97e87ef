#include "agent/run/scores.h"

#include "common/each.h"

#include <math.h>

double kb_sol_score(double time_us, double baseline_us, double floor_us)
{
    /* Our floor is an estimate, which a baseline may reach. */
    if (baseline_us <= floor_us)
        return time_us <= baseline_us ? 1 : 0;
    return 1 / (1 + MAX(time_us - floor_us, 0) / (baseline_us - floor_us));
}

/* The winner if a model wrote it, since that was confirmed; else the fastest that one did write.
 * What grew from the user's own edit owes it an unknown share of its speed, and is left out. */
static const kb_candidate *best_written(const kb_run *run)
{
    const kb_candidate *winner = kb_run_best(run), *fastest = NULL;
    g_autofree bool *is_users = g_new0(bool, run->candidates->len + 1);
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->candidate < 0)
            continue;
        is_users[attempt->candidate] = attempt->kind == KB_EDIT || is_users[attempt->parent];
        if (!kb_attempt_asks_model(attempt) || is_users[attempt->candidate])
            continue;
        const kb_candidate *child = run->candidates->pdata[attempt->candidate];
        if (child == winner)
            return child;
        if (kb_candidate_speedup(child) > (fastest ? kb_candidate_speedup(fastest) : 0))
            fastest = child;
    }
    return fastest;
}

kb_score kb_score_of(const kb_run *run)
{
    const kb_candidate *best = best_written(run);
    if (!best)
        return (kb_score){.compiled_speedup = NAN};
    const cJSON *verdict = best->verdict, *figures = NULL, *cases = kb_json_get(verdict, "cases");
    kb_score score = {.correct = true,
                      .speedup = kb_candidate_speedup(best),
                      .floor_share = kb_json_number(verdict, "floor_us", 0) /
                                     kb_json_number(verdict, "time_us", 1),
                      .compiled_speedup = kb_json_number(
                          cJSON_GetArrayItem(kb_json_get(verdict, "rivals"), 0), "speedup", NAN)};
    /* The luckiest of several kernels that are no faster is no win. */
    if (best != kb_run_best(run))
        score.speedup =
            MIN(score.speedup, kb_json_number(verdict, "speedup_low", 0) > 1 ? INFINITY : 1);
    cJSON_ArrayForEach(figures, cases)
        score.sol_score += kb_sol_score(kb_json_number(figures, "time_us", 0),
                                        kb_json_number(figures, "baseline_us", 0),
                                        kb_json_number(figures, "floor_us", 0)) /
                           cJSON_GetArraySize(cases);
    return score;
}

cJSON *kb_scores_sum_up(const kb_score *scores, size_t count)
{
    static const struct {
        const char *name;
        double speedup;
    } bars[] = {{"correct", 0}, {"fast_0", 0}, {"fast_1", 1}, {"fast_1.5", 1.5}, {"fast_2", 2}};
    cJSON *sum = cJSON_CreateObject();
    cJSON_AddNumberToObject(sum, "runs", (double)count);
    for (size_t i = 0; i < G_N_ELEMENTS(bars); i++) {
        double over = 0;
        for (const kb_score *each = scores; each < scores + count; each++)
            over += each->speedup > bars[i].speedup;
        cJSON_AddNumberToObject(sum, bars[i].name, over / (double)count);
    }
    double correct = 0, log_speedup = 0, log_share = 0, sol = 0, compiled = 0, log_compiled = 0;
    for (const kb_score *each = scores; each < scores + count; each++) {
        if (!each->correct)
            continue;
        correct++;
        log_speedup += log(each->speedup);
        log_share += log(each->floor_share);
        sol += each->sol_score;
        compiled += !isnan(each->compiled_speedup);
        log_compiled += isnan(each->compiled_speedup) ? 0 : log(each->compiled_speedup);
    }
    cJSON_AddNumberToObject(sum, "geomean_correct", correct ? exp(log_speedup / correct) : NAN);
    cJSON_AddNumberToObject(sum, "geomean", exp(log_speedup / (double)count));
    cJSON_AddNumberToObject(sum, "floor_share", correct ? exp(log_share / correct) : NAN);
    cJSON_AddNumberToObject(sum, "sol_score", sol / (double)count);
    cJSON_AddNumberToObject(sum, "compiled_runs", compiled);
    cJSON_AddNumberToObject(sum, "geomean_compiled", compiled ? exp(log_compiled / compiled) : NAN);
    return sum;
}
