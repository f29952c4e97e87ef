#include "agent/daemon/daemon.h"

#include "agent/cli/progress.h"
#include "agent/daemon/hook.h"
#include "agent/daemon/queue.h"
#include "agent/daemon/scheduler.h"

#include <malloc.h>

enum { FIRST_RETRY_S = 5, LONGEST_RETRY_S = 600 };

typedef struct {
    kb_scheduler scheduler;
    const kb_options *options;
    GAsyncQueue *ended;  /* Of kb_ticket. */
    GHashTable *at_work; /* Folders. */
    guint retry_timer, retry_s;
} daemon_state;

static bool will_retry(const daemon_state *state, const kb_ticket *ticket)
{
    return ticket->may_pass && !state->options->values[KB_OPTION_UNTIL_EMPTY];
}

/* A run stays `active` until its command has run, so that a crash cannot lose the command. */
static bool put_away(const daemon_state *state, const kb_ticket *ticket)
{
    GCancellable *interruption = state->scheduler.session->cancel;
    const kb_run *run = ticket->run;
    if (ticket->interrupted || will_retry(state, ticket))
        return false;
    const char *hook = state->options->values[KB_OPTION_ON_END];
    if (hook)
        kb_hook_run(hook, ticket->folder, interruption);
    bool waits = run ? kb_run_is(run, "waiting") : ticket->may_pass;
    return !(hook && g_cancellable_is_cancelled(interruption)) &&
           kb_queue_move(ticket->folder, KB_ACTIVE, waits ? KB_HELD : KB_ENDED);
}

static void on_ended(kb_ticket *ticket, void *data)
{
    daemon_state *state = data;
    if (ticket->run)
        kb_print_summary(ticket->run, state->options->values[KB_OPTION_JSON]);
    if (ticket->error)
        kb_note("%s: %s%s", ticket->folder, ticket->error->message,
                will_retry(state, ticket) ? "; it will be tried again" : "");
    ticket->may_pass = !put_away(state, ticket) && kb_queue_find(ticket->folder) == KB_ACTIVE;
    g_async_queue_push(state->ended, ticket);
    g_main_context_wakeup(NULL);
}

static void requeue(const daemon_state *state, kb_tray last)
{
    for (kb_tray tray = KB_ACTIVE; tray <= last; tray++) {
        g_auto(GStrv) folders = kb_queue_list(tray, tray);
        for (GStrv folder = folders; *folder; folder++) {
            if (!g_hash_table_contains(state->at_work, *folder))
                kb_queue_move(*folder, tray, KB_QUEUED);
        }
    }
}

static gboolean on_retry_timer(void *data)
{
    daemon_state *state = data;
    state->retry_timer = 0;
    state->retry_s = MIN(2 * state->retry_s, LONGEST_RETRY_S);
    requeue(state, KB_ACTIVE);
    return G_SOURCE_REMOVE;
}

static void retry_later(daemon_state *state)
{
    if (!state->retry_timer)
        state->retry_timer = g_timeout_add_seconds(state->retry_s, on_retry_timer, state);
}

static void take_in_ended(daemon_state *state)
{
    for (kb_ticket *ticket; (ticket = g_async_queue_try_pop(state->ended));) {
        g_hash_table_remove(state->at_work, ticket->folder);
        if (ticket->may_pass)
            retry_later(state);
        else
            state->retry_s = FIRST_RETRY_S;
        kb_ticket_free(ticket);
        malloc_trim(0);
    }
}

static bool has_room(const daemon_state *state)
{
    return (int)g_hash_table_size(state->at_work) <
           kb_option_int(state->options, KB_OPTION_RUNS, 1);
}

static void start_queued(daemon_state *state)
{
    g_auto(GStrv) folders = has_room(state) ? kb_queue_list(KB_QUEUED, KB_QUEUED) : NULL;
    for (GStrv folder = folders; folder && *folder && has_room(state); folder++) {
        if (g_hash_table_contains(state->at_work, *folder))
            continue;
        if (!kb_queue_move(*folder, KB_QUEUED, KB_ACTIVE)) {
            retry_later(state);
            continue;
        }
        g_hash_table_add(state->at_work, g_strdup(*folder));
        g_autofree char *own = kb_queue_command(*folder);
        kb_scheduler_add(
            &state->scheduler,
            kb_ticket_new(*folder, own ? own : state->options->values[KB_OPTION_COMMAND]));
    }
}

static void wake(G_GNUC_UNUSED GCancellable *cancel, G_GNUC_UNUSED void *data)
{
    g_main_context_wakeup(NULL);
}

bool kb_daemon_serve(kb_session *session, kb_account *account, GError **error)
{
    /* Its events need no handler: each ends the wait below. */
    g_autofree char *path = kb_queue_tray_path(KB_QUEUED);
    g_autoptr(GFile) tray = g_file_new_for_path(path);
    g_autoptr(GFileMonitor) monitor = g_file_monitor_directory(tray, 0, NULL, error);
    if (!monitor)
        return false;
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    g_autoptr(GHashTable) at_work = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    daemon_state state = {.scheduler = {session, account, on_ended, &state, NULL},
                          .options = session->options,
                          .ended = ended,
                          .at_work = at_work,
                          .retry_s = FIRST_RETRY_S};
    g_cancellable_connect(session->cancel, G_CALLBACK(wake), NULL, NULL);
    requeue(&state, KB_HELD);
    while (!g_cancellable_is_cancelled(session->cancel)) {
        take_in_ended(&state);
        start_queued(&state);
        if (!g_hash_table_size(at_work)) {
            kb_status(NULL);
            if (state.options->values[KB_OPTION_UNTIL_EMPTY])
                break;
        }
        g_main_context_iteration(NULL, true);
    }
    kb_scheduler_finish(&state.scheduler);
    take_in_ended(&state);
    g_clear_handle_id(&state.retry_timer, g_source_remove);
    return true;
}
