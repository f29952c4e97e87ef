#include "agent/cli/problems.h"
#include "agent/cli/progress.h"
#include "agent/cli/settings.h"
#include "agent/daemon/scheduler.h"
#include "agent/run/suite.h"
#include "agent/search/edit.h"
#include "common/each.h"

static void pass_on(kb_ticket *ticket, void *ended)
{
    g_async_queue_push(ended, ticket);
}

static void report_edit(kb_session *session, const kb_run *run, int step)
{
    const cJSON *verdict = kb_edit_rejection(run, step);
    if (!verdict)
        return;
    kb_note("%s: %s: %s", session->options->values[KB_OPTION_ADD],
            kb_json_string(verdict, "verdict", ""), kb_json_string(verdict, "message", ""));
    kb_note("The edit is rejected. `kband logs RUN --step %d` shows it again.", step);
    session->status = MAX(session->status, KB_EXIT_REJECTED);
}

/* One run's trouble does not keep the others from going on. Results come in the order given.
 * `edit` is the step of the user's edit, or 0. */
static void work_through(kb_session *session, char *const *folders, int edit)
{
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    g_autoptr(GHashTable) unprinted = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) tickets = g_ptr_array_new();
    kb_scheduler scheduler = {.session = session, .ended = pass_on, .context = ended};
    if (g_strv_length((char **)folders) > 1)
        kb_progress_name_runs();
    for (; *folders; folders++) {
        kb_ticket *ticket = kb_ticket_new(*folders, session->options->values[KB_OPTION_COMMAND]);
        g_ptr_array_add(tickets, ticket);
        kb_scheduler_add(&scheduler, ticket);
    }
    KB_EACH(kb_ticket, ticket, tickets) {
        while (!g_hash_table_remove(unprinted, ticket)) {
            kb_ticket *next = g_async_queue_pop(ended);
            g_hash_table_add(unprinted, next);
            kb_status(NULL);
            if (next->error)
                kb_session_report(session, next->error);
        }
        if (ticket->run && edit)
            report_edit(session, ticket->run, edit);
        if (ticket->run)
            kb_print_summary(ticket->run, session->options->values[KB_OPTION_JSON]);
        kb_ticket_free(ticket);
    }
    kb_scheduler_finish(&scheduler);
}

/* Gives its step, or 0 on failure. */
static int add_edit(const kb_options *options, GError **error)
{
    g_autofree char *file = NULL;
    g_autofree char *source = kb_candidate_read(options->values[KB_OPTION_ADD], &file, error);
    g_autoptr(kb_run) run = source ? kb_run_open(options->operands[0], error) : NULL;
    const kb_attempt *edit =
        run && kb_apply_flags(options, run, error) ? kb_edit_add(run, source, error) : NULL;
    return edit ? edit->id : 0;
}

bool kb_command_resume(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    bool adds = options->from_flag[KB_OPTION_ADD];
    if (!options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT, "name a run folder: kband resume RUN...");
    if (adds && options->operands[1])
        return kb_fail(error, KB_ERROR_INPUT, "--add takes one run: kband resume RUN --add FILE");
    int edit = adds ? add_edit(options, error) : 0;
    if (adds && !edit)
        return false;
    work_through(session, options->operands, edit);
    return true;
}

/* At once, since the command may be stopped before a run has had its turn. */
static bool keep_hint(const char *hint, char *const *folders, GError **error)
{
    for (; hint && *folders; folders++) {
        g_autoptr(kb_run) run = kb_run_open(*folders, error);
        if (!run || !kb_run_set_hint(run, hint, error))
            return false;
    }
    return true;
}

bool kb_command_optimize(kb_session *session, GError **error)
{
    g_auto(GStrv) folders = kb_create_runs(session, NULL, error);
    if (!folders || !keep_hint(session->options->values[KB_OPTION_HINT], folders, error))
        return false;
    kb_session_leave(session);
    work_through(session, folders, 0);
    return true;
}
