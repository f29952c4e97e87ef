#include "agent/ablate/words.h"

#include "agent/ablate/bootstrap.h"

#include <math.h>

/* With fewer, the intervals are so wide that "within noise" says little. */
enum { ENOUGH_PROBLEMS = 5 };

/* From here on, a difference by luck somewhere is likelier than one in ten. */
enum { MANY_COMPARISONS = 3 };

static kb_interval interval_in(const cJSON *object, const char *name)
{
    g_autofree char *low = g_strconcat(name, "_low", NULL),
                    *high = g_strconcat(name, "_high", NULL);
    return (kb_interval){kb_json_number(object, name, NAN), kb_json_number(object, low, NAN),
                         kb_json_number(object, high, NAN)};
}

/* One that rounded to 1.00 would hide on which side of that it lies. */
static char *describe_bound(double bound)
{
    double gap = fabs(bound - 1);
    return g_strdup_printf("%.*f", bound >= 100 ? 0 : gap > 1e-9 && gap < 0.005 ? 3 : 2, bound);
}

char *kb_describe_estimate(const cJSON *object, const char *name)
{
    kb_interval ratio = interval_in(object, name);
    if (isnan(ratio.mean))
        return g_strdup("–");
    if (isnan(ratio.low))
        return g_strdup_printf("%.2f×", ratio.mean);
    g_autofree char *low = describe_bound(ratio.low), *high = describe_bound(ratio.high);
    return g_strdup_printf("%.2f× (%s–%s)", ratio.mean, low, high);
}

G_GNUC_PRINTF(2, 3) static void say(cJSON *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cJSON_AddItemToArray(list, cJSON_CreateString(text));
}

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

static void compare(cJSON *list, const char *subject, const char *rival, const cJSON *object,
                    const char *name)
{
    kb_interval ratio = interval_in(object, name);
    g_autofree char *estimate = kb_describe_estimate(object, name);
    say(list, "%s reaches %s the speed of %s: %s.", subject, estimate, rival,
        isnan(ratio.low) ? "one run each cannot tell that from noise"
        : ratio.low > 1  ? "faster, beyond noise"
        : ratio.high < 1 ? "slower, beyond noise"
                         : "the difference is within noise");
}

static void compare_halfway(cJSON *list, const cJSON *figures, const cJSON *policy)
{
    int budget = kb_json_int(figures, "budget", 0), half = budget / 2;
    const char *unit = kb_json_string(figures, "unit", "");
    const char *names[] = {kb_json_string(policy, "policy", ""),
                           kb_json_string(policy, "versus", "")};
    const cJSON *point = NULL, *curve = kb_json_get(policy, "by_budget");
    cJSON_ArrayForEach(point, curve) {
        for (int side = 0; side < 2 && half && kb_json_int(point, "at", 0) == half; side++) {
            g_autofree char *subject =
                g_strdup_printf("%s at %d %s%s", names[side], half, unit, plural(half));
            g_autofree char *rival = g_strdup_printf("%s at %d", names[!side], budget);
            compare(list, subject, rival, point, side ? "first_ratio" : "ratio");
        }
    }
}

static void add_cautions(cJSON *list, const cJSON *figures)
{
    const cJSON *policy = NULL, *policies = kb_json_get(figures, "policies");
    int runs = kb_json_int(policies->child, "runs", 0);
    int problems = kb_json_int(figures, "compared_problems", 0);
    int planned = kb_json_int(figures, "planned_runs", 0);
    int finished = kb_json_int(figures, "finished_runs", 0);
    if (finished < planned && runs)
        say(list,
            "Unfinished: %d of %d runs are done. The figures cover only the problems and seeds "
            "that every policy has finished: %d of %d.",
            finished, planned, runs, kb_json_int(policies->child, "planned_runs", 0));
    else if (finished < planned)
        say(list,
            "Unfinished: %d of %d runs are done. There are no figures until every policy has "
            "finished the same problem and seed.",
            finished, planned);

    if (runs == 1)
        say(list, "One run of each policy gives no interval. Add problems or --seeds.");
    else if (problems == 1)
        say(list, "With one problem, the intervals are over its seeds and say nothing of others.");
    else if (problems && problems < ENOUGH_PROBLEMS)
        say(list, "With %d problems the intervals are wide; more problems narrow them most.",
            problems);
    if (problems > 1 && runs == problems)
        say(list, "With one seed, a single problem's figures may be luck.");
    int comparisons = cJSON_GetArraySize(policies) - 1;
    if (runs > 1 && comparisons >= MANY_COMPARISONS)
        say(list, "Each of the %d comparisons has a 5%% chance of showing a difference by luck.",
            comparisons);
    cJSON_ArrayForEach(policy, policies) {
        int early = kb_json_int(policy, "stopped_early", 0);
        if (early)
            say(list, "%s: %d of %d run%s ended with budget left, and count%s as final.",
                kb_json_string(policy, "policy", ""), early, runs, plural(runs),
                early == 1 ? "s" : "");
    }
}

static char *describe_terms(const cJSON *figures)
{
    int problems = kb_json_int(figures, "problems", 0), seeds = kb_json_int(figures, "seeds", 0);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d problem%s, %d seed%s, model %s, budget %d", problems,
                    plural(problems), seeds, plural(seeds), kb_json_string(figures, "model", ""),
                    kb_json_int(figures, "budget", 0));
    if (kb_json_get(figures, "width"))
        g_string_append_printf(text, ", width %d", kb_json_int(figures, "width", 0));
    return g_string_free(text, false);
}

cJSON *kb_words_for(const cJSON *figures)
{
    cJSON *words = cJSON_CreateObject();
    g_autofree char *terms = describe_terms(figures);
    cJSON_AddStringToObject(words, "terms", terms);
    cJSON *findings = cJSON_AddArrayToObject(words, "findings");
    cJSON *halfway = cJSON_AddArrayToObject(words, "halfway");
    const cJSON *policy = NULL, *policies = kb_json_get(figures, "policies");
    cJSON_ArrayForEach(policy, policies) {
        if (policy == policies->child || !kb_json_int(policy, "runs", 0))
            continue;
        g_autofree char *subject = g_strconcat(kb_json_bool(policy, "complete") ? "" : "So far ",
                                               kb_json_string(policy, "policy", ""), NULL);
        compare(findings, subject, kb_json_string(policy, "versus", ""), policy, "ratio");
        compare_halfway(halfway, figures, policy);
    }
    add_cautions(cJSON_AddArrayToObject(words, "cautions"), figures);
    return words;
}
