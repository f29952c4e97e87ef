#include "agent/search/prompt.h"

#include "agent/search/choose.h"
#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/judge/judge.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

enum { HISTORY_LINES = 12, MAX_REJECTED_BYTES = 100000 };

static GHashTable *new_values(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

/* Takes `value`. */
static void give(GHashTable *values, const char *name, char *value)
{
    g_hash_table_insert(values, (void *)name, value ? value : g_strdup(""));
}

static gboolean substitute(const GMatchInfo *match, GString *result, void *values)
{
    g_autofree char *whole = g_match_info_fetch(match, 0), *name = g_match_info_fetch(match, 1);
    const char *value = g_hash_table_lookup(values, name);
    g_string_append(result, value ? value : whole);
    return false;
}

/* One pass, so that braces in a value stay as they are. */
static char *fill_text(const char *template, GHashTable *values)
{
    g_autoptr(GRegex) slot = g_regex_new("\\{\\{ *(\\w+) *\\}\\}", 0, 0, NULL);
    return g_regex_replace_eval(slot, template ? template : "", -1, 0, 0, substitute, values, NULL);
}

static const char *template_of(const kb_run *run, const char *name)
{
    g_autofree char *path = g_strdup_printf("prompts/%s.md", name);
    return g_hash_table_lookup(run->method, path);
}

/* Empty if there is no such template. */
static char *fill(const kb_run *run, const char *name, GHashTable *values)
{
    return fill_text(template_of(run, name), values);
}

/* In a fence that the text cannot close. */
static char *fenced(const char *text, const char *language)
{
    g_autoptr(GString) fence = g_string_new("```");
    while (strstr(text, fence->str))
        g_string_append(fence, fence->len < 6 ? "`" : fence->str);
    return g_strdup_printf("%s%s\n%s%s%s", fence->str, language, text,
                           g_str_has_suffix(text, "\n") ? "" : "\n", fence->str);
}

static char *fenced_kernel(const kb_run *run, const char *source)
{
    return fenced(source,
                  (const char *const[]){"cuda", "c", "python"}[kb_run_language_of(run, source)]);
}

/* Added to the system prompt without a slot, so that no template of the user's can lose it. */
static char *hint_for(const kb_run *run)
{
    g_autoptr(GHashTable) values = new_values();
    give(values, "hint", g_strdup(run->hint));
    const char *template = template_of(run, "hint");
    return fill_text(!run->hint ? NULL : template ? template : kb_asset("prompts/hint.md"), values);
}

char *kb_prompt_instructions(const kb_run *run, const cJSON *device)
{
    static const struct {
        const char *slot, *member;
        double scale;
    } figures[] = {{"sm_count", "sm_count", 1},
                   {"l2_mib", "l2_bytes", 0x1p-20},
                   {"shared_kib", "shared_bytes", 0x1p-10},
                   {"memory_gb_s", "memory_gb_s", 1},
                   {"f32_tflops", "f32_tflops", 1},
                   {"f32_gflops", "f32_tflops", 1e3},
                   {"tensor_tflops", "tensor_tflops", 1}};
    g_autoptr(GHashTable) values = new_values();
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        double ceiling = kb_json_number(kb_json_get(device, "ceilings"), figures[i].member, 0);
        double number = kb_json_number(device, figures[i].member, ceiling) * figures[i].scale;
        give(values, figures[i].slot, g_strdup_printf("%.0f", number));
    }
    const char *target = kb_json_string(device, "target", "");
    give(values, "device", g_strdup(kb_json_string(device, "name", "")));
    give(values, "driver", g_strdup(kb_json_string(device, "driver", "")));
    give(values, "target", g_strdup(target));
    give(values, "tuning", g_strchomp(fill(run, run->policy->tune_trials ? "tuning" : "", values)));
    const kb_problem *problem = run->source->problem;
    kb_language language = kb_run_language(run);
    give(values, "comment", g_strdup(kb_language_comment(language)));
    give(values, "contract", g_strchomp(kb_problem_contract(problem, language, false)));
    give(values, "tf32", g_strchomp(fill(run, problem->tf32 ? "tf32" : "", values)));
    give(values, "shapes", g_strchomp(fill(run, problem->task ? "suite" : "hidden", values)));
    give(values, "interface", g_strdup(kb_json_string(problem->task, "interface", "")));
    give(values, "calling",
         g_strchomp(fill(run, problem->task ? "python_task" : "python_call", values)));
    give(values, "python", g_strchomp(fill(run, "python", values)));
    give(values, "architecture", fill(run, target, values));
    bool helps = run->policy->helpers && strcmp(target, "sm_90a") == 0;
    give(values, "helpers", fill(run, helps ? "helpers" : "", values));
    give(values, "language",
         g_strchomp(fill(run, kb_audience_names[kb_run_audience(run)], values)));
    g_autofree char *system = fill(run, "system", values), *hint = hint_for(run);
    return g_strconcat(system, hint, NULL);
}

/* The latest rewrites of any parent: an idea that failed elsewhere is worth knowing of too. */
static char *history_for(const kb_run *run, const kb_candidate *parent)
{
    GString *history = g_string_new(NULL);
    for (guint i = run->attempts->len, lines = 0; i-- > 0 && lines < HISTORY_LINES;) {
        const kb_attempt *attempt = run->attempts->pdata[i];
        if (!kb_attempt_asks_model(attempt) || attempt->state != KB_CREDITED)
            continue;
        const kb_candidate *child = run->candidates->pdata[attempt->candidate];
        g_autofree char *idea = kb_candidate_idea(child);
        g_autofree char *outcome = child == parent ? g_strdup("this kernel")
                                   : kb_verdict_is_ok(child->verdict)
                                       ? g_strdup_printf("%.2fx", kb_candidate_speedup(child) /
                                                                      kb_candidate_speedup(parent))
                                       : g_strdup(kb_json_string(child->verdict, "verdict", ""));
        g_string_append_printf(history, "%s- %s (%s): %s", lines++ ? "\n" : "", attempt->strategy,
                               outcome, idea);
    }
    return g_string_free(history->len ? history : g_string_append(history, "Nothing yet."), false);
}

static char *counters_of(const cJSON *figures, const cJSON *signature)
{
    g_autoptr(cJSON) counters = cJSON_CreateObject();
    kb_json_copy(counters, figures,
                 (const char *const[]){"shape", "time_us", "registers", "shared_bytes",
                                       "spill_bytes", "block_size", "occupancy", NULL});
    kb_json_copy(counters, signature, (const char *const[]){"traffic_ratio", "estimated", NULL});
    kb_json_copy(cJSON_AddObjectToObject(counters, "throughput_percent_of_peak"), signature,
                 (const char *const[]){"sm", "dram", "l2", NULL});
    g_autofree char *text = kb_json_print(counters);
    return fenced(text, "json");
}

/* What the policy lets the model know of the parent's measurements. */
static char *measurements_for(const kb_run *run, const kb_candidate *parent, const cJSON *figures)
{
    g_autoptr(GHashTable) values = new_values();
    give(values, "diagnosis", kb_diagnose(figures, parent->signature));
    give(values, "history", history_for(run, parent));
    give(values, "counters", counters_of(figures, parent->signature));
    g_autofree char *diagnosis = fill(run, run->policy->diagnosis ? "diagnosis" : "", values);
    g_autofree char *counters = fill(run, run->policy->counters ? "counters" : "", values);
    return g_strconcat(diagnosis, counters, NULL);
}

static char *menu_for(const kb_run *run, const kb_attempt *attempt)
{
    GString *menu = g_string_new(NULL);
    KB_EACH(kb_strategy, strategy, run->policy->strategies) {
        const char *advice = strategy->advice[kb_run_audience(run)];
        if (kb_choice_is_open(attempt, strategy->name))
            g_string_append_printf(menu, "%s## %s\n\n%s\n\n%s\n", menu->len ? "\n" : "",
                                   strategy->name, strategy->goal, advice ? advice : "");
    }
    return g_string_free(menu, false);
}

static char *rewrite_for(const kb_run *run, const kb_attempt *attempt, GHashTable *values)
{
    const kb_candidate *parent = run->candidates->pdata[attempt->parent];
    const cJSON *figures = cJSON_GetArrayItem(kb_json_get(parent->verdict, "cases"),
                                              kb_heaviest_case(parent->verdict));
    give(values, "diagnosis", measurements_for(run, parent, figures));
    give(values, "shape", g_strdup(kb_json_string(figures, "shape", "")));
    give(values, "time", g_strdup(kb_label_time(kb_json_number(figures, "time_us", 0)).text));
    give(values, "floor", g_strdup(kb_label_time(kb_json_number(figures, "floor_us", 0)).text));
    give(values, "comment", g_strdup(kb_language_comment(kb_run_language(run))));
    give(values, "menu", menu_for(run, attempt));
    /* A strategy may have a template of its own. */
    g_autofree char *own = g_strconcat("rewrite_", attempt->strategy, NULL);
    bool has_menu = run->policy->choice == KB_BY_MODEL && run->policy->strategies->len > 1;
    return fill(run, has_menu ? "choice" : template_of(run, own) ? own : "rewrite", values);
}

char *kb_prompt_request(const kb_run *run, const kb_attempt *attempt)
{
    const kb_candidate *parent = run->candidates->pdata[attempt->parent];
    const kb_strategy *strategy =
        run->policy->known->pdata[kb_policy_find_strategy(run->policy, attempt->strategy)];
    g_autoptr(GHashTable) values = new_values();
    g_autofree char *shown = kb_run_excerpt(run, parent->source);
    give(values, "parent", fenced_kernel(run, shown));
    bool translates = kb_run_language_of(run, parent->source) != kb_run_language(run);
    give(values, "translate", fill(run, translates ? "translate" : "", values));
    give(values, "strategy", g_strdup(strategy->name));
    give(values, "goal", g_strdup(strategy->goal));
    give(values, "advice", g_strdup(strategy->advice[kb_run_audience(run)]));
    if (attempt->kind == KB_REWRITE)
        return rewrite_for(run, attempt, values);
    const kb_attempt *failed = run->attempts->pdata[attempt->repairs - 1];
    const kb_candidate *rejected = run->candidates->pdata[failed->candidate];
    g_autofree char *source =
        g_utf8_make_valid(rejected->source, (gssize)strnlen(rejected->source, MAX_REJECTED_BYTES));
    give(values, "rejected", *source ? fenced_kernel(run, source) : NULL);
    give(values, "verdict", g_strdup(kb_json_string(rejected->verdict, "verdict", "")));
    give(values, "message", fenced(kb_json_string(rejected->verdict, "message", ""), ""));
    return fill(run, "repair", values);
}
