#include "agent/daemon/scheduler.h"

#include "agent/cli/progress.h"
#include "agent/daemon/work.h"
#include "agent/model/cancel.h"

enum { RETRY_AFTER_S = 1 };

kb_ticket *kb_ticket_new(const char *folder, const char *command)
{
    kb_ticket *ticket = g_new(kb_ticket, 1);
    *ticket = (kb_ticket){.folder = g_strdup(folder), .command = g_strdup(command)};
    return ticket;
}

static void clear_outcome(kb_ticket *ticket)
{
    g_clear_pointer(&ticket->run, kb_run_close);
    g_clear_error(&ticket->error);
    ticket->may_pass = false;
}

void kb_ticket_free(void *data)
{
    kb_ticket *ticket = data;
    clear_outcome(ticket);
    g_free(ticket->folder);
    g_free(ticket->command);
    g_free(ticket);
}

static void serve_ticket(void *data, void *context)
{
    kb_ticket *ticket = data;
    const kb_scheduler *scheduler = context;
    GCancellable *interruption = scheduler->session->cancel;
    /* Each try reads the store afresh, since memory may hold what could not be saved. One that gets
     * no further than the last is the end. */
    for (int judged_before = -1; !g_cancellable_is_cancelled(interruption);) {
        clear_outcome(ticket);
        kb_work(scheduler, ticket);
        int judged = ticket->run ? kb_run_totals(ticket->run).judged : -1;
        if (!ticket->may_pass || judged <= judged_before)
            break;
        judged_before = judged;
        kb_tell(ticket->folder, "  %s; trying again", ticket->error->message);
        kb_pause(RETRY_AFTER_S, interruption);
    }
    ticket->interrupted = g_cancellable_is_cancelled(interruption);
    scheduler->ended(ticket, scheduler->context);
}

void kb_scheduler_add(kb_scheduler *scheduler, kb_ticket *ticket)
{
    if (!scheduler->threads)
        scheduler->threads = g_thread_pool_new(
            serve_ticket, scheduler, kb_option_int(scheduler->session->options, KB_OPTION_RUNS, 1),
            false, NULL);
    g_thread_pool_push(scheduler->threads, ticket, NULL);
}

void kb_scheduler_finish(kb_scheduler *scheduler)
{
    if (scheduler->threads)
        g_thread_pool_free(g_steal_pointer(&scheduler->threads), false, true);
}
