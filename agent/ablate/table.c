#include "agent/ablate/table.h"

#include "agent/ablate/words.h"
#include "agent/cli/output.h"
#include "common/each.h"

#include <math.h>

enum { MOST_COLUMNS = 10, CURVE_COLUMNS = 4 };

/* Cells in reading order. The first `names` columns are text, and the rest are figures. */
typedef struct {
    GPtrArray *cells;
    guint columns, names;
} table;

static table table_new(guint columns, guint names, const char *const *titles)
{
    table grid = {g_ptr_array_new_with_free_func(g_free), columns, names};
    for (; *titles; titles++)
        g_ptr_array_add(grid.cells, g_strdup(*titles));
    return grid;
}

/* Takes `cell`. */
static void add(table grid, char *cell)
{
    g_ptr_array_add(grid.cells, cell);
}

static void add_text(table grid, const cJSON *object, const char *name)
{
    add(grid, g_strdup(kb_json_string(object, name, "")));
}

static void add_share(table grid, const cJSON *object, const char *name)
{
    double share = kb_json_number(object, name, NAN);
    add(grid, isnan(share) ? g_strdup("–") : g_strdup_printf("%.0f%%", 100 * share));
}

static glong width_of(const char *cell)
{
    return g_utf8_strlen(cell, -1);
}

static void print_and_free(table grid)
{
    glong widths[MOST_COLUMNS] = {0};
    KB_EACH(char, cell, grid.cells)
        widths[cell_index % grid.columns] = MAX(widths[cell_index % grid.columns], width_of(cell));
    g_autoptr(GString) text = g_string_new(NULL);
    KB_EACH(char, cell, grid.cells) {
        guint column = cell_index % grid.columns;
        int gap = (int)(widths[column] - width_of(cell));
        g_string_append_printf(text, "%s%*s%s%*s", column ? "  " : "\n",
                               column < grid.names ? 0 : gap, "", cell,
                               column < grid.names ? gap : 0, "");
    }
    if (grid.cells->len > grid.columns)
        kb_print("%s", text->str);
    g_ptr_array_unref(grid.cells);
}

static void print_policies(const cJSON *policies)
{
    table grid =
        table_new(8, 1,
                  (const char *const[]){"POLICY", "RUNS", "CORRECT", "FAST_1", "GEOMEAN (95%)",
                                        "OVER THE FIRST (95%)", "CALLS", "COST", NULL});
    const cJSON *policy = NULL;
    cJSON_ArrayForEach(policy, policies) {
        double calls = kb_json_number(policy, "model_calls", NAN);
        double usd = kb_json_number(policy, "cost_usd", NAN);
        add_text(grid, policy, "policy");
        add(grid, g_strdup_printf("%d/%d", kb_json_int(policy, "runs", 0),
                                  kb_json_int(policy, "planned_runs", 0)));
        /* These two are about a model's kernels. */
        add_share(grid, calls > 0 ? policy : NULL, "correct");
        add_share(grid, calls > 0 ? policy : NULL, "fast_1");
        add(grid, kb_describe_estimate(policy, "geomean"));
        add(grid, kb_describe_estimate(policy, "ratio"));
        add(grid, isnan(calls) ? g_strdup("–") : g_strdup_printf("%.1f", calls));
        add(grid, isnan(usd) ? g_strdup("–") : g_strdup_printf("$%.2f", usd));
    }
    print_and_free(grid);
}

/* A few evenly spaced points, after the start. A curve that ends sooner has dashes. */
static void print_curves(const cJSON *policies, const char *name, const char *unit)
{
    const cJSON *policy = NULL, *longest = NULL;
    cJSON_ArrayForEach(policy, policies) {
        if (cJSON_GetArraySize(kb_json_get(policy, name)) > cJSON_GetArraySize(longest))
            longest = kb_json_get(policy, name);
    }
    int last = cJSON_GetArraySize(longest) - 1, shown = MIN(last, CURVE_COLUMNS);
    if (shown < 1)
        return;
    table grid = table_new((guint)shown + 1, 1, (const char *const[]){"GEOMEAN AFTER", NULL});
    for (int i = 1; i <= shown; i++) {
        double at = kb_json_number(cJSON_GetArrayItem(longest, i * last / shown), "at", 0);
        add(grid, unit ? g_strdup_printf("%.0f %s%s", at, unit, at == 1 ? "" : "s")
                       : g_strdup_printf("$%.3g", at));
    }
    cJSON_ArrayForEach(policy, policies) {
        const cJSON *curve = kb_json_get(policy, name);
        int own_last = cJSON_GetArraySize(curve) - 1;
        add_text(grid, policy, "policy");
        for (int i = 1; i <= shown; i++) {
            bool has_ended = i > 1 && (i - 1) * last / shown >= own_last;
            const cJSON *point = cJSON_GetArrayItem(curve, MIN(i * last / shown, own_last));
            add(grid, kb_describe_estimate(has_ended ? NULL : point, "geomean"));
        }
    }
    print_and_free(grid);
}

static void print_strategies(const cJSON *policies)
{
    static const char *const shares[] = {"share", "correct", "success", "lineage"};
    table grid = table_new(2 + G_N_ELEMENTS(shares), 2,
                           (const char *const[]){"POLICY", "STRATEGY", "SHARE", "CORRECT",
                                                 "SUCCESS", "LINEAGE", NULL});
    const cJSON *policy = NULL, *strategy = NULL;
    cJSON_ArrayForEach(policy, policies) {
        const cJSON *strategies = kb_json_get(policy, "by_strategy");
        cJSON_ArrayForEach(strategy, strategies) {
            add_text(grid, strategy == strategies->child ? policy : NULL, "policy");
            add_text(grid, strategy, "strategy");
            for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
                add_share(grid, strategy, shares[i]);
        }
    }
    print_and_free(grid);
}

static void print_sentences(const cJSON *words, const char *name)
{
    const cJSON *sentence = NULL, *sentences = kb_json_get(words, name);
    cJSON_ArrayForEach(sentence, sentences)
        kb_print("%s%s", sentence == sentences->child ? "\n" : "", sentence->valuestring);
}

/* What matters most comes last, where a terminal leaves it in view. */
void kb_table_print(const cJSON *figures, const cJSON *words)
{
    const cJSON *policies = kb_json_get(figures, "policies");
    kb_print("%s: %s", kb_json_string(figures, "folder", ""), kb_json_string(words, "terms", ""));
    print_strategies(policies);
    print_curves(policies, "by_dollars", NULL);
    print_curves(policies, "by_budget", kb_json_string(figures, "unit", ""));
    print_sentences(words, "halfway");
    print_policies(policies);
    print_sentences(words, "findings");
    print_sentences(words, "cautions");
}
