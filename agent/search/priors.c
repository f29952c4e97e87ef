#include "agent/search/priors.h"

#include "agent/search/pulls.h"
#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "strategies/strategy.h"

#include <glib/gstdio.h>
#include <math.h>

#define SNAPSHOT "priors.json"

/* Old lessons go, since models and the user's problems change. */
enum { MOST_LESSONS = 200 };

/* So many pulls of the usual reward are mixed in, since a few pulls are mostly luck. */
enum { USUAL_PULLS = 20 };

/* Untried arms tie, so without rounding the least difference would reorder them. */
#define PROMISE_STEP 0.25

static void add_pulls(cJSON *lesson, const char *strategy, double pulls, double reward)
{
    const cJSON *before = kb_json_get(lesson, strategy);
    cJSON *after = cJSON_CreateObject();
    cJSON_AddNumberToObject(after, "pulls", kb_json_number(before, "pulls", 0) + pulls);
    cJSON_AddNumberToObject(after, "reward", kb_json_number(before, "reward", 0) + reward);
    kb_json_set(lesson, strategy, after);
}

cJSON *kb_priors_lesson(const kb_run *run)
{
    g_autoptr(GArray) all = kb_pulls_of(run);
    const kb_pull *pulls = (const kb_pull *)all->data;
    /* The first gain is the easy one, and goes to whichever strategy happens to be first. */
    guint first = 0;
    while (first < all->len && pulls[first++].reward == 0)
        continue;
    double usual = first < all->len ? kb_bandit_mean_reward(pulls + first, all->len - first) : 0;
    cJSON *lesson = cJSON_CreateObject();
    for (guint i = first; usual > 0 && i < all->len; i++) {
        if (pulls[i].pending || pulls[i].arm.strategy < 0)
            continue;
        const kb_strategy *strategy = run->policy->known->pdata[pulls[i].arm.strategy];
        add_pulls(lesson, strategy->name, 1, pulls[i].reward / usual);
    }
    return lesson;
}

void kb_priors_add(cJSON *sum, const cJSON *lesson)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, lesson) {
        double pulls = kb_json_number(entry, "pulls", 0);
        double reward = kb_json_number(entry, "reward", 0);
        if (entry->string && pulls > 0 && reward >= 0 && isfinite(pulls + reward))
            add_pulls(sum, entry->string, pulls, reward);
    }
}

double *kb_priors_promise(const kb_run *run)
{
    double *promise = g_new(double, run->policy->strategies->len);
    KB_EACH(kb_strategy, strategy, run->policy->strategies) {
        const cJSON *entry = kb_json_get(kb_json_get(run->priors, "strategies"), strategy->name);
        double mean = (USUAL_PULLS + kb_json_number(entry, "reward", 0)) /
                      (USUAL_PULLS + kb_json_number(entry, "pulls", 0));
        promise[strategy_index] = PROMISE_STEP * round(mean / PROMISE_STEP);
    }
    return promise;
}

/* A file for each run, replaced whole, so that runs need no lock. Names sort by age. */
static char *lessons_folder(const kb_run *run)
{
    g_autofree char *home = kb_home_folder();
    return g_build_filename(home, "priors", kb_audience_names[kb_run_audience(run)], NULL);
}

/* Their paths, oldest first. */
static GPtrArray *list_lessons(const kb_run *run)
{
    g_autofree char *folder = lessons_folder(run);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (g_str_has_suffix(name, ".json"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, kb_text_compare);
    return paths;
}

static bool write_json(const char *path, const cJSON *json, GError **error)
{
    g_autofree char *text = kb_json_print(json);
    return kb_text_write(path, text, error);
}

/* A lesson that has just gone, or is damaged, is passed over. */
static bool take_snapshot(const kb_run *run, const char *path, GError **error)
{
    g_autoptr(cJSON) snapshot = cJSON_CreateObject();
    g_autofree char *id =
        g_strdup_printf("%" G_GINT64_FORMAT "-%08x", g_get_real_time(), g_random_int());
    cJSON_AddStringToObject(snapshot, "id", id);
    cJSON *sum = cJSON_AddObjectToObject(snapshot, "strategies");
    g_autoptr(GPtrArray) files = list_lessons(run);
    KB_EACH(char, file, files) {
        g_autofree char *text = kb_text_read(file, NULL);
        g_autoptr(cJSON) lesson = cJSON_Parse(text);
        kb_priors_add(sum, lesson);
    }
    return write_json(path, snapshot, error);
}

bool kb_priors_begin(kb_run *run, GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, SNAPSHOT, NULL);
    if (!run->policy->priors || run->priors)
        return true;
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !take_snapshot(run, path, error))
        return false;
    /* Read back even when just written, so that a resumed run has the very same numbers. */
    g_autofree char *text = kb_text_read(path, error);
    if (!text)
        return false;
    run->priors = cJSON_Parse(text);
    return g_regex_match_simple("^[\\w-]+$", kb_json_string(run->priors, "id", ""), 0, 0) ||
           kb_fail(error, KB_ERROR_INPUT, "%s is damaged; delete it to take priors afresh", path);
}

bool kb_priors_teach(const kb_run *run, GError **error)
{
    /* Which knobs paid says nothing of what a model can do. */
    g_autoptr(cJSON) lesson =
        run->priors && kb_run_totals(run).model_calls ? kb_priors_lesson(run) : NULL;
    if (!cJSON_GetArraySize(lesson))
        return true;
    g_autofree char *folder = lessons_folder(run);
    g_autofree char *path =
        g_strdup_printf("%s/%s.json", folder, kb_json_string(run->priors, "id", ""));
    if (!write_json(path, lesson, error))
        return false;
    g_autoptr(GPtrArray) files = list_lessons(run);
    for (guint i = 0; i + MOST_LESSONS < files->len; i++)
        g_unlink(files->pdata[i]);
    return true;
}
