#include "agent/run/summary.h"

#include "common/text.h"

#include <sys/stat.h>

#define COPY "status.json"

static GMutex writing;

static void set_place(cJSON *summary, const char *folder, const char *best_path)
{
    g_autofree char *name = best_path ? g_path_get_basename(best_path) : NULL;
    g_autofree char *path = name ? g_build_filename(folder, name, NULL) : NULL;
    cJSON_ReplaceItemInObject(summary, "run", cJSON_CreateString(folder));
    cJSON_ReplaceItemInObject(summary, "best",
                              path ? cJSON_CreateString(path) : cJSON_CreateNull());
}

cJSON *kb_summary_of(const kb_run *run)
{
    const kb_candidate *best = kb_run_best(run);
    g_autofree char *best_path = best ? kb_run_best_path(run) : NULL;
    kb_totals totals = kb_run_totals(run);
    kb_balance balance = kb_account_balance(run->account);
    cJSON *summary = cJSON_CreateObject();
    cJSON_AddNullToObject(summary, "run");
    cJSON_AddStringToObject(summary, "problem", run->source->name);
    cJSON_AddStringToObject(summary, "state", run->header->state);
    cJSON_AddStringToObject(summary, "model", run->header->model);
    cJSON_AddNullToObject(summary, "speedup");
    kb_json_copy(summary, best ? best->verdict : NULL,
                 (const char *const[]){"speedup", "speedup_low", "speedup_high", "time_us",
                                       "baseline_us", "floor_us", "other_data", NULL});
    cJSON_AddNullToObject(summary, "best");
    set_place(summary, run->folder, best_path);
    const struct {
        const char *name;
        double value;
    } numbers[] = {{"steps", MAX(totals.steps - totals.pending, 0)},
                   {"budget", run->header->budget},
                   {"model_calls", totals.model_calls},
                   {"judged", totals.judged},
                   {"knob_trials", totals.trials},
                   {"input_tokens", totals.input_tokens},
                   {"cached_tokens", totals.cached_tokens},
                   {"output_tokens", totals.output_tokens},
                   {"cost_usd", totals.cost_usd},
                   {"spent_usd", balance.spent_usd}};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        cJSON_AddNumberToObject(summary, numbers[i].name, numbers[i].value);
    if (kb_run_why_stopped(run))
        cJSON_AddStringToObject(summary, "stopped", kb_run_why_stopped(run));
    if (run->note)
        cJSON_AddStringToObject(summary, "note", run->note);
    return summary;
}

static void write_copy(const char *folder, const cJSON *summary)
{
    g_autofree char *path = g_build_filename(folder, COPY, NULL), *text = kb_json_print(summary);
    g_file_set_contents(path, text, -1, NULL);
}

static cJSON *read_copy(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, COPY, NULL), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? cJSON_Parse(text) : NULL;
}

void kb_summary_save(const kb_run *run)
{
    g_autoptr(cJSON) summary = kb_summary_of(run);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writing);
    write_copy(run->folder, summary);
}

void kb_summary_annotate(const char *folder, const char *note)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writing);
    g_autoptr(cJSON) summary = read_copy(folder);
    if (!summary)
        return;
    kb_json_set(summary, "note", cJSON_CreateString(note));
    write_copy(folder, summary);
}

static gint64 changed_ns(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status = {0};
    stat(path, &status);
    return status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
}

static bool says_running(const cJSON *summary)
{
    return strcmp(kb_json_string(summary, "state", ""), "running") == 0;
}

cJSON *kb_summary_read(const char *folder, GError **error)
{
    /* Asked on both sides of the reading, since a run may start or end meanwhile. */
    bool at_work = kb_run_is_at_work(folder);
    g_autoptr(cJSON) summary = read_copy(folder);
    at_work = at_work || (says_running(summary) && kb_run_is_at_work(folder));
    bool outdated = changed_ns(folder, COPY) < changed_ns(folder, KB_DATABASE);
    if (!cJSON_IsObject(summary) || ((outdated || says_running(summary)) && !at_work)) {
        g_autoptr(kb_run) run = kb_run_peek(folder, error);
        if (!run)
            return NULL;
        run->note = outdated ? NULL : g_strdup(kb_json_string(summary, "note", NULL));
        cJSON_Delete(summary);
        summary = kb_summary_of(run);
    }
    set_place(summary, folder, kb_json_string(summary, "best", NULL));
    if (says_running(summary) && !at_work)
        kb_json_set(summary, "state", cJSON_CreateString("waiting"));
    return g_steal_pointer(&summary);
}
