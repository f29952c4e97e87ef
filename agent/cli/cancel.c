#include "agent/model/cancel.h"
#include "agent/cli/progress.h"
#include "agent/cli/session.h"
#include "agent/daemon/queue.h"
#include "agent/run/log.h"
#include "agent/run/summary.h"
#include "common/text.h"

enum { PATIENCE_S = 60 };

static void await_release(const char *folder, GCancellable *cancel)
{
    g_autoptr(GTimer) timer = g_timer_new();
    for (bool waits = true; waits && kb_run_is_at_work(folder);)
        waits =
            kb_pause(KB_CANCEL_POLL_MS / 1e3, cancel) && g_timer_elapsed(timer, NULL) < PATIENCE_S;
}

static bool cancel_run(const kb_session *session, const char *folder, GError **error)
{
    g_autoptr(cJSON) before = kb_summary_read(folder, error);
    g_autofree char *marker = kb_run_cancel_path(folder);
    if (!before || !kb_text_write(marker, "", error))
        return false;
    /* A daemon puts away what it has taken, and runs its command for it. */
    bool is_taken = kb_run_is_at_work(folder);
    for (kb_tray tray = KB_QUEUED; tray < KB_ENDED; tray++) {
        if (tray != KB_ACTIVE || !is_taken)
            kb_queue_move(folder, tray, KB_ENDED);
    }
    await_release(folder, session->cancel);
    g_autoptr(kb_run) run = kb_run_open(folder, error);
    if (!run)
        return false;
    if (kb_run_is(run, "waiting") || kb_run_is(run, "running")) {
        if (!kb_run_set_state(run, "cancelled", error))
            return false;
        kb_log_add(folder, "cancelled");
        kb_summary_save(run);
    }
    if (!kb_run_is(run, "cancelled"))
        kb_note("%s had already ended: %s.", run->folder, run->header->state);
    kb_print_summary(run, session->options->values[KB_OPTION_JSON]);
    return true;
}

bool kb_command_cancel(kb_session *session, GError **error)
{
    for (GStrv folder = session->options->operands; *folder; folder++) {
        g_autoptr(GError) cause = NULL;
        if (!cancel_run(session, *folder, &cause))
            kb_session_report(session, cause);
    }
    return session->options->operands[0] ||
           kb_fail(error, KB_ERROR_INPUT, "name a run folder: kband cancel RUN...");
}
