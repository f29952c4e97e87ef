#include "agent/cli/problems.h"
#include "agent/cli/progress.h"
#include "agent/daemon/scheduler.h"
#include "common/each.h"

static void pass_on(kb_ticket *ticket, void *ended)
{
    g_async_queue_push(ended, ticket);
}

/* One run's trouble does not keep the others from going on. Results come in the order given. */
static void work_through(kb_session *session, char *const *folders)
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
        if (ticket->run)
            kb_print_summary(ticket->run, session->options->values[KB_OPTION_JSON]);
        kb_ticket_free(ticket);
    }
    kb_scheduler_finish(&scheduler);
}

bool kb_command_resume(kb_session *session, GError **error)
{
    work_through(session, session->options->operands);
    return session->options->operands[0] ||
           kb_fail(error, KB_ERROR_INPUT, "name a run folder: kband resume RUN...");
}

bool kb_command_optimize(kb_session *session, GError **error)
{
    g_auto(GStrv) folders = kb_create_runs(session, NULL, error);
    if (!folders)
        return false;
    kb_session_leave(session);
    work_through(session, folders);
    return true;
}
