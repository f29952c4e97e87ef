#include "agent/ablate/figures.h"

#include "agent/ablate/bootstrap.h"
#include "common/each.h"

#include <math.h>

/* Even, so that half the budget is a point of the curve. */
enum { MOST_CURVE_STEPS = 40, DOLLAR_STEPS = 20 };

/* A block is one problem and seed: a finished run for each arm, side by side. */
typedef struct {
    const kb_ablation *ablation;
    GPtrArray *blocks; /* By problem. */
    int *seeds;        /* How many blocks each problem has. */
    kb_bootstrap *bootstrap;
    kb_unit budget_unit;
    double dearest_usd; /* NAN if the cost of any run is unknown. */
    /* Where the original stands unless it is beaten, no mean can be under 1×. */
    double least_log_speedup;
} sample;

/* An arm, when each of its runs had used no more than so much. */
typedef struct {
    guint arm;
    kb_unit unit;
    double used;
} stage;

static stage end_of(guint arm)
{
    return (stage){arm, KB_IN_CALLS, INFINITY};
}

static void gather_blocks(sample *all, const GArray *outcomes)
{
    guint arms = all->ablation->arms->len, problems = all->ablation->sources->len;
    for (guint problem = 0; problem < problems; problem++) {
        for (guint first = problem * arms; first < outcomes->len; first += problems * arms) {
            kb_outcome *block = &g_array_index(outcomes, kb_outcome, first);
            bool whole = true;
            for (guint arm = 0; arm < arms; arm++)
                whole &= block[arm].state == KB_RUN_FINISHED;
            all->seeds[problem] += whole;
            if (whole)
                g_ptr_array_add(all->blocks, block);
        }
    }
    KB_EACH(kb_outcome, block, all->blocks) {
        for (const kb_outcome *run = block; run < block + arms; run++) {
            double usd = run->totals.cost_usd;
            all->dearest_usd = isnan(usd) || usd > all->dearest_usd ? usd : all->dearest_usd;
            all->least_log_speedup = run->is_own_baseline ? all->least_log_speedup : -INFINITY;
        }
    }
}

/* Of the logarithm of the speed-up at `of`, less that at `over` if it is given. */
static kb_interval estimate(const sample *all, stage of, const stage *over)
{
    g_autofree double *values = g_new(double, all->blocks->len);
    KB_EACH(kb_outcome, block, all->blocks)
        values[block_index] = kb_outcome_at(block + of.arm, of.unit, of.used) -
                              (over ? kb_outcome_at(block + over->arm, over->unit, over->used) : 0);
    kb_interval interval = kb_bootstrap_mean(all->bootstrap, values);
    if (!over && interval.low < all->least_log_speedup)
        interval.low = MIN(all->least_log_speedup, interval.mean);
    return interval;
}

static void add_interval(cJSON *to, const char *name, kb_interval logarithms)
{
    g_autofree char *low = g_strconcat(name, "_low", NULL),
                    *high = g_strconcat(name, "_high", NULL);
    cJSON_AddNumberToObject(to, name, exp(logarithms.mean));
    cJSON_AddNumberToObject(to, low, exp(logarithms.low));
    cJSON_AddNumberToObject(to, high, exp(logarithms.high));
}

static void add_budget_curve(const sample *all, guint arm, cJSON *curve)
{
    int budget = kb_option_int(&all->ablation->options, KB_OPTION_BUDGET, 0);
    int steps = MIN(budget, MOST_CURVE_STEPS);
    stage first_end = end_of(0), own_end = end_of(arm);
    for (int i = 0; all->blocks->len && i <= steps; i++) {
        int used = steps ? i * budget / steps : 0;
        stage own = {arm, all->budget_unit, used}, first = {0, all->budget_unit, used};
        cJSON *point = kb_json_append_object(curve);
        cJSON_AddNumberToObject(point, "at", used);
        add_interval(point, "geomean", estimate(all, own, NULL));
        if (arm) {
            add_interval(point, "ratio", estimate(all, own, &first_end));
            add_interval(point, "first_ratio", estimate(all, first, &own_end));
        }
    }
}

/* It ends with the arm's dearest run: what more money would have bought was not measured. */
static void add_dollar_curve(const sample *all, guint arm, cJSON *curve)
{
    double own_dearest_usd = 0;
    KB_EACH(kb_outcome, block, all->blocks)
        own_dearest_usd = fmax(own_dearest_usd, block[arm].totals.cost_usd);
    for (int i = 0, last = !(all->dearest_usd > 0); !last; i++) {
        double usd = all->dearest_usd * i / DOLLAR_STEPS;
        last = usd >= own_dearest_usd || i == DOLLAR_STEPS;
        cJSON *point = kb_json_append_object(curve);
        cJSON_AddNumberToObject(point, "at", usd);
        /* Sums in another order differ in the last place, which must not hide the last reply. */
        stage now = {arm, KB_IN_DOLLARS, usd * (1 + 1e-9)};
        add_interval(point, "geomean", estimate(all, now, NULL));
    }
}

typedef struct {
    double steps, correct, faster, in_winner;
} tally;

static void count_move(tally *counts, const kb_move *move)
{
    counts->steps++;
    counts->correct += move->correct;
    counts->faster += move->faster;
    counts->in_winner += move->in_winner;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void add_strategies(const sample *all, guint arm, cJSON *list)
{
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tally total = {0};
    KB_EACH(kb_outcome, block, all->blocks) {
        for (guint i = 0; i < block[arm].moves->len; i++) {
            const kb_move *move = &g_array_index(block[arm].moves, kb_move, i);
            if (!g_hash_table_contains(tallies, move->strategy))
                g_hash_table_insert(tallies, (void *)move->strategy, g_new0(tally, 1));
            count_move(g_hash_table_lookup(tallies, move->strategy), move);
            count_move(&total, move);
        }
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(tallies), compare_names);
    for (const GList *name = names; name; name = name->next) {
        const tally *own = g_hash_table_lookup(tallies, name->data);
        cJSON *entry = kb_json_append_object(list);
        cJSON_AddStringToObject(entry, "strategy", name->data);
        cJSON_AddNumberToObject(entry, "steps", own->steps);
        cJSON_AddNumberToObject(entry, "share", own->steps / total.steps);
        cJSON_AddNumberToObject(entry, "correct", own->correct / own->steps);
        cJSON_AddNumberToObject(entry, "success", own->faster / own->steps);
        cJSON_AddNumberToObject(entry, "lineage", own->in_winner / total.in_winner);
    }
}

static void add_problems(const sample *all, guint arm, cJSON *list)
{
    kb_outcome *const *block = (kb_outcome *const *)all->blocks->pdata;
    KB_EACH(kb_source, source, all->ablation->sources) {
        double sum = 0, least = NAN, most = NAN;
        for (int i = 0; i < all->seeds[source_index]; i++) {
            double value = kb_outcome_at(*block++ + arm, KB_IN_CALLS, INFINITY);
            sum += value;
            least = fmin(least, value);
            most = fmax(most, value);
        }
        cJSON *entry = kb_json_append_object(list);
        cJSON_AddStringToObject(entry, "problem", source->name);
        cJSON_AddNumberToObject(entry, "runs", all->seeds[source_index]);
        cJSON_AddNumberToObject(entry, "geomean", exp(sum / all->seeds[source_index]));
        cJSON_AddNumberToObject(entry, "least", exp(least));
        cJSON_AddNumberToObject(entry, "most", exp(most));
    }
}

static void add_scores(const sample *all, guint arm, cJSON *to)
{
    g_autofree kb_score *scores = g_new(kb_score, all->blocks->len);
    int budget = kb_option_int(&all->ablation->options, KB_OPTION_BUDGET, 0), stopped_early = 0;
    double calls = 0, usd = 0;
    KB_EACH(kb_outcome, block, all->blocks) {
        const kb_totals *totals = &block[arm].totals;
        scores[block_index] = block[arm].score;
        calls += totals->model_calls;
        usd += totals->cost_usd;
        stopped_early += totals->steps - totals->pending < budget;
    }
    g_autoptr(cJSON) sum = kb_scores_sum_up(scores, all->blocks->len);
    kb_json_copy(to, sum, (const char *const[]){"correct", "fast_1", "geomean_correct", NULL});
    cJSON_AddNumberToObject(to, "model_calls", calls / all->blocks->len);
    cJSON_AddNumberToObject(to, "cost_usd", usd / all->blocks->len);
    cJSON_AddNumberToObject(to, "stopped_early", stopped_early);
}

static void add_comparison(const sample *all, guint arm, cJSON *to)
{
    stage first_end = end_of(0);
    kb_interval gap = estimate(all, end_of(arm), &first_end);
    cJSON_AddStringToObject(to, "versus", ((kb_arm *)all->ablation->arms->pdata[0])->name);
    add_interval(to, "ratio", gap);
    cJSON_AddStringToObject(to, "difference",
                            isnan(gap.low) ? "unknown"
                            : gap.low > 0  ? "faster"
                            : gap.high < 0 ? "slower"
                                           : "within noise");
}

/* Gives the number of the arm's runs that are finished. */
static int add_arm(const sample *all, const GArray *outcomes, guint arm, cJSON *to)
{
    const GPtrArray *arms = all->ablation->arms;
    int planned = (int)(outcomes->len / arms->len), finished = 0;
    cJSON *prompts = cJSON_CreateArray();
    for (guint i = arm; i < outcomes->len; i += arms->len) {
        const kb_outcome *outcome = &g_array_index(outcomes, kb_outcome, i);
        finished += outcome->state == KB_RUN_FINISHED;
        for (guint j = 0; outcome->prompts && j < outcome->prompts->len; j++)
            cJSON_AddItemToArray(prompts, cJSON_CreateString(outcome->prompts->pdata[j]));
    }
    cJSON_AddStringToObject(to, "policy", ((kb_arm *)arms->pdata[arm])->name);
    cJSON_AddBoolToObject(to, "complete", (int)all->blocks->len == planned);
    cJSON_AddNumberToObject(to, "runs", all->blocks->len);
    cJSON_AddNumberToObject(to, "finished_runs", finished);
    cJSON_AddNumberToObject(to, "planned_runs", planned);
    add_interval(to, "geomean", estimate(all, end_of(arm), NULL));
    add_scores(all, arm, to);
    if (arm)
        add_comparison(all, arm, to);
    add_budget_curve(all, arm, cJSON_AddArrayToObject(to, "by_budget"));
    add_dollar_curve(all, arm, cJSON_AddArrayToObject(to, "by_dollars"));
    add_problems(all, arm, cJSON_AddArrayToObject(to, "by_problem"));
    add_strategies(all, arm, cJSON_AddArrayToObject(to, "by_strategy"));
    cJSON_AddItemToObject(to, "prompts", prompts);
    return finished;
}

cJSON *kb_figures_of(const kb_ablation *ablation, const GArray *outcomes)
{
    const kb_options *options = &ablation->options;
    bool has_model = strcmp(options->values[KB_OPTION_MODEL], "none") != 0;
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    g_autofree int *seeds = g_new0(int, ablation->sources->len);
    sample all = {ablation, blocks, seeds, .budget_unit = has_model ? KB_IN_CALLS : KB_IN_STEPS};
    gather_blocks(&all, outcomes);
    g_autoptr(kb_bootstrap) bootstrap = kb_bootstrap_new(seeds, ablation->sources->len);
    all.bootstrap = bootstrap;

    cJSON *figures = cJSON_CreateObject(), *policies = cJSON_AddArrayToObject(figures, "policies");
    int finished = 0, compared = 0;
    for (guint arm = 0; arm < ablation->arms->len; arm++)
        finished += add_arm(&all, outcomes, arm, kb_json_append_object(policies));
    for (guint problem = 0; problem < ablation->sources->len; problem++)
        compared += seeds[problem] > 0;
    cJSON_AddStringToObject(figures, "folder", ablation->folder);
    cJSON_AddStringToObject(figures, "model", options->values[KB_OPTION_MODEL]);
    cJSON_AddStringToObject(figures, "unit", has_model ? "call" : "step");
    cJSON_AddNumberToObject(figures, "budget", kb_option_int(options, KB_OPTION_BUDGET, 0));
    if (!kb_arm_varies_width(ablation->arms->pdata[0]))
        cJSON_AddNumberToObject(figures, "width", kb_option_int(options, KB_OPTION_WIDTH, 1));
    cJSON_AddNumberToObject(figures, "problems", ablation->sources->len);
    cJSON_AddNumberToObject(figures, "seeds", ablation->seeds);
    cJSON_AddNumberToObject(figures, "planned_runs", outcomes->len);
    cJSON_AddNumberToObject(figures, "finished_runs", finished);
    cJSON_AddNumberToObject(figures, "compared_problems", compared);
    return figures;
}
