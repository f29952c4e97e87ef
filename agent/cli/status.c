#include "agent/cli/progress.h"
#include "agent/cli/session.h"
#include "agent/daemon/presence.h"
#include "agent/daemon/queue.h"
#include "agent/model/cancel.h"
#include "agent/run/find.h"
#include "agent/run/summary.h"
#include "common/each.h"

#include <math.h>

enum { WATCH_EVERY_S = 1, NOTE_CHARACTERS = 200 };

typedef struct {
    kb_session *session;
    GHashTable *shown; /* What was last printed of each folder. */
    int queued, running;
} listing;

static bool is_in_state(const cJSON *summary, const char *state)
{
    return strcmp(kb_json_string(summary, "state", ""), state) == 0;
}

static cJSON *read_status(const char *folder, GError **error)
{
    kb_tray tray = kb_queue_find(folder);
    cJSON *summary = kb_summary_read(folder, error);
    /* One that a daemon has taken and that nothing holds up is about to start. */
    if (is_in_state(summary, "waiting") &&
        (tray == KB_QUEUED || (tray == KB_ACTIVE && !kb_json_get(summary, "note"))))
        cJSON_ReplaceItemInObject(summary, "state", cJSON_CreateString("queued"));
    return summary;
}

static char *format_row(const cJSON *summary)
{
    double speedup = kb_json_number(summary, "speedup", NAN);
    double cost_usd = kb_json_number(summary, "cost_usd", NAN);
    /* The sign for "times" is two bytes wide and one column, and so is the dot for "unknown". */
    g_autofree char *speed = isnan(speedup) ? g_strdup("·") : g_strdup_printf("%.2f×", speedup);
    g_autofree char *cost = isnan(cost_usd) ? g_strdup("?") : g_strdup_printf("$%.2f", cost_usd);
    g_autofree char *steps = g_strdup_printf("%d/%d", kb_json_int(summary, "steps", 0),
                                             kb_json_int(summary, "budget", 0));
    const char *note = kb_json_string(summary, "note", "");
    return g_strdup_printf("%-9s %9s %11s %9s  %s%s%.*s", kb_json_string(summary, "state", ""),
                           speed, steps, cost, kb_json_string(summary, "run", ""),
                           *note ? "\n          " : "",
                           (int)MIN(strcspn(note, "\n"), NOTE_CHARACTERS), note);
}

static void list_run(listing *list, const char *folder, bool named)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(cJSON) summary = read_status(folder, &cause);
    /* Deleting a folder takes it off the list. */
    if (!summary && !named && !g_file_test(folder, G_FILE_TEST_EXISTS))
        return;
    list->queued += is_in_state(summary, "queued");
    list->running += is_in_state(summary, "running");
    bool as_json = list->session->options->values[KB_OPTION_JSON];
    char *row = cause     ? g_strdup(cause->message)
                : as_json ? kb_json_print(summary)
                          : format_row(summary);
    bool is_news = g_strcmp0(row, g_hash_table_lookup(list->shown, folder)) != 0;
    g_hash_table_insert(list->shown, g_strdup(folder), row);
    if (is_news && cause)
        kb_session_report(list->session, cause);
    else if (is_news)
        kb_print("%s", row);
}

static void list_named(listing *list)
{
    g_autoptr(GPtrArray) folders = kb_find_runs(list->session->options->operands);
    KB_EACH(char, folder, folders)
        list_run(list, folder, true);
}

static void list_submitted(listing *list)
{
    g_auto(GStrv) folders = kb_queue_list(KB_QUEUED, KB_ENDED);
    for (GStrv folder = folders; *folder; folder++)
        list_run(list, *folder, false);
}

static void print_heading(void)
{
    g_autofree char *host = NULL;
    int pid = kb_presence_find(&host);
    g_autoptr(kb_account) account = pid ? kb_queue_account(NULL) : NULL;
    g_autofree char *balance = account ? kb_describe_balance(account) : NULL;
    if (pid)
        kb_print("The daemon is process %d on %s: %s.", pid, host, balance ? balance : "?");
    else
        kb_print("No daemon is running.");
    kb_print("%-9s %8s %11s %9s  %s", "STATE", "SPEED-UP", "STEPS", "COST", "RUN");
}

bool kb_command_status(kb_session *session, G_GNUC_UNUSED GError **error)
{
    const kb_options *options = session->options;
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!options->values[KB_OPTION_JSON])
        print_heading();
    bool goes_on = true;
    while (goes_on) {
        listing list = {.session = session, .shown = shown};
        if (options->operands[0])
            list_named(&list);
        else
            list_submitted(&list);
        if (!options->values[KB_OPTION_WATCH] || !(list.queued + list.running))
            break;
        g_autofree char *counts =
            g_strdup_printf("%d running, %d queued", list.running, list.queued);
        kb_status(counts);
        goes_on = kb_pause(WATCH_EVERY_S, session->cancel);
    }
    kb_status(NULL);
    return true;
}
