#include "agent/report/report.h"

#include "agent/report/gather.h"
#include "agent/report/html.h"

/* Few enough that opening an attempt is instant, and enough to compress well. */
enum { STEPS_PER_BLOCK = 32 };

/* Each thread holds a whole run in memory. */
enum { MAX_THREADS = 8 };

/* One run's share of the page. */
typedef struct {
    guint number;
    const char *folder;
    GString *blocks;
    char *summary; /* JSON */
    GError *error;
} section;

static void fill_section(void *data, void *cancel)
{
    section *part = data;
    if (g_cancellable_set_error_if_cancelled(cancel, &part->error))
        return;
    g_autoptr(kb_run) run = kb_run_read(part->folder, &part->error);
    if (!run)
        return;
    g_autoptr(cJSON) summary = kb_gather_summary(run), search = kb_gather_search(run);
    cJSON_AddNumberToObject(summary, "number", part->number);
    part->summary = kb_json_print(summary);
    part->blocks = g_string_new(NULL);
    g_autofree char *name = g_strdup_printf("search-%u", part->number);
    cJSON_AddNumberToObject(search, "steps_per_block", STEPS_PER_BLOCK);
    kb_html_add_block(part->blocks, name, search);
    for (guint first = 0; first < run->attempts->len; first += STEPS_PER_BLOCK) {
        g_autoptr(cJSON) texts = kb_gather_texts(run, first, STEPS_PER_BLOCK);
        g_autofree char *block = g_strdup_printf("texts-%u-%u", part->number, first);
        kb_html_add_block(part->blocks, block, texts);
    }
}

/* Takes what `part` holds. */
static void add_section(kb_report *report, cJSON *index, section *part)
{
    if (part->error) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "folder", part->folder);
        cJSON_AddStringToObject(entry, "cause", part->error->message);
        cJSON_AddItemToArray(kb_json_get(index, "unreadable"), entry);
        g_ptr_array_add(report->failures, part->error);
        return;
    }
    report->runs++;
    cJSON_AddItemToArray(kb_json_get(index, "runs"), cJSON_CreateRaw(part->summary));
    g_string_append_len(report->html, part->blocks->str, (gssize)part->blocks->len);
    g_string_free(part->blocks, true);
    g_free(part->summary);
}

kb_report *kb_report_new(const GPtrArray *folders, GCancellable *cancel)
{
    g_autofree section *parts = g_new(section, folders->len);
    GThreadPool *pool = g_thread_pool_new(
        fill_section, cancel, MIN((int)g_get_num_processors(), MAX_THREADS), true, NULL);
    for (guint i = 0; i < folders->len; i++) {
        parts[i] = (section){.number = i + 1, .folder = folders->pdata[i]};
        g_thread_pool_push(pool, &parts[i], NULL);
    }
    g_thread_pool_free(pool, false, true);

    kb_report *report = g_new(kb_report, 1);
    *report =
        (kb_report){kb_html_new(), 0, g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free)};
    g_autoptr(cJSON) index = cJSON_CreateObject();
    cJSON_AddArrayToObject(index, "runs");
    cJSON_AddArrayToObject(index, "unreadable");
    for (guint i = 0; i < folders->len; i++)
        add_section(report, index, &parts[i]);
    kb_html_add_index(report->html, index);
    return report;
}

void kb_report_free(kb_report *report)
{
    g_string_free(report->html, true);
    g_ptr_array_unref(report->failures);
    g_free(report);
}
