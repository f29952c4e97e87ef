#include "agent/daemon/work.h"

#include "agent/cli/progress.h"
#include "agent/cli/settings.h"
#include "agent/daemon/watch.h"
#include "agent/run/log.h"
#include "agent/run/summary.h"

#include <math.h>

typedef struct {
    kb_session *session;
    kb_run *run;
    kb_watch watch;
    kb_account *out_of_money;
    bool model_failed;
    bool refused; /* The judge found a fault in the problem. */
} shift;

static void note_retry(void *context, const char *cause, double wait_s)
{
    const char *folder = ((shift *)context)->run->folder;
    kb_tell(folder, "  %s; trying again in %.1f s", cause, wait_s);
    kb_summary_annotate(folder, cause);
}

static bool reserve(void *context, double least_usd, double *usd, GError **error)
{
    shift *work = context;
    return kb_accounts_reserve(work->watch.accounts, least_usd, usd, &work->out_of_money,
                               work->watch.wrap_up, error);
}

static void settle(void *context, double reserved_usd, double cost_usd)
{
    kb_accounts_settle(((shift *)context)->watch.accounts, reserved_usd, cost_usd);
}

static bool search(shift *work, kb_model *model, GError **error)
{
    kb_run *run = work->run;
    g_autoptr(kb_judge) judge =
        kb_session_join(work->session, kb_run_native_language(run), work->watch.cancel, error);
    if (!judge)
        return false;
    g_autoptr(GError) cause = NULL;
    const cJSON *opened = kb_judge_open(judge, run->source->problem, run->source->files, &cause);
    if (!opened) {
        work->refused = cause->code != KB_ERROR_MACHINE && cause->code != KB_ERROR_CANCELLED;
        return kb_fail_with(error, cause);
    }
    kb_tell(run->folder, "%s on %s: policy %s, model %s, budget %d, in %s", run->source->name,
            kb_json_string(kb_judge_device(judge), "name", ""), run->header->policy,
            run->header->model, run->header->budget, run->folder);
    if (run->hint)
        kb_tell(run->folder, "  hint: %s", run->hint);
    kb_search state = {.run = run,
                       .judge = judge,
                       .key = kb_json_string(opened, "key", ""),
                       .model = model,
                       .cancel = work->watch.cancel,
                       .wrap_up = work->watch.wrap_up,
                       .observer = &kb_progress,
                       .stops_at_bad_edit = work->session->options->from_flag[KB_OPTION_ADD]};
    bool searched = kb_search_run(&state, error);
    work->model_failed = state.model_failed;
    for (kb_account **account = work->watch.accounts; *account; account++)
        kb_account_add(*account, 0, kb_judge_device_s(judge));
    return searched;
}

/* With time only for wrapping up, there must be something to wrap up. */
static bool is_too_late(const shift *work)
{
    return g_cancellable_is_cancelled(work->watch.cancel) ||
           (g_cancellable_is_cancelled(work->watch.wrap_up) &&
            (kb_run_is(work->run, "done") || !work->run->candidates->len));
}

static char *describe_cap(const shift *work, kb_account *account)
{
    kb_balance balance = kb_account_balance(account);
    const char *whose = account == work->run->account ? "run" : "queue";
    return account == work->out_of_money
               ? g_strdup_printf("the %s's cost cap of $%g leaves too little for another request; "
                                 "--max-cost is the new total",
                                 whose, balance.caps.cost_usd)
               : g_strdup_printf(
                     "the %s's time cap of %g s is used up; --max-time is the new total", whose,
                     balance.caps.time_s);
}

static const char *final_state(const shift *work, bool is_unfinished)
{
    const kb_run *run = work->run;
    if (work->watch.cancelled && !kb_search_is_over(run))
        return "cancelled";
    if (work->refused && !run->candidates->len)
        return "failed";
    bool is_over = kb_run_is(run, "failed") || (kb_run_is(run, "done") && !is_unfinished);
    return is_over ? run->header->state : "waiting";
}

static void conclude(const shift *work, const GError *error)
{
    kb_run *run = work->run;
    kb_account *cap = work->out_of_money ? work->out_of_money : work->watch.out_of_time;
    cap = kb_search_is_over(run) ? NULL : cap;
    g_autofree char *state = g_strdup(final_state(work, error || (cap && cap != run->account)));
    kb_run_set_state(run, state, NULL);
    if (error)
        run->note = g_strdup(error->message);
    else if (cap && !work->watch.cancelled)
        run->note = describe_cap(work, cap);
    const char *why = run->note ? run->note : kb_run_why_stopped(run);
    g_autofree char *line = g_strconcat(state, why ? ": " : NULL, why, NULL);
    /* Errors are printed by whoever gets the ticket. */
    if (run->note && !error)
        kb_tell(run->folder, "  %s", line);
    else
        kb_log_add(run->folder, line);
    kb_summary_save(run);
}

static void go_on(const kb_scheduler *scheduler, kb_ticket *ticket, shift *work)
{
    static const kb_purse purse = {reserve, settle};
    kb_run *run = work->run;
    kb_model_settings settings = kb_model_settings_for(
        run->header, ticket->command, kb_account_balance(run->account).caps, scheduler->queue);
    settings.on_retry = note_retry;
    settings.context = work;
    settings.purse = &purse;
    g_autoptr(kb_model) model = NULL;
    /* One that is named now is checked even so. */
    bool is_needed = kb_is_asked(settings.name) &&
                     (kb_search_may_ask(run) || work->session->options->from_flag[KB_OPTION_MODEL]);
    /* Nothing is saved yet, so a mistaken flag leaves the run as it was. */
    if (is_needed && !(model = kb_model_new(&settings, &ticket->error))) {
        work->model_failed = true;
        kb_log_add(run->folder, ticket->error->message);
        kb_summary_annotate(run->folder, ticket->error->message);
        return;
    }
    kb_watch_start(&work->watch, run, scheduler->queue, work->session->cancel);
    if (!is_too_late(work) && kb_account_save(run->account, &ticket->error) &&
        kb_run_set_state(run, "running", &ticket->error)) {
        kb_summary_save(run);
        search(work, model, &ticket->error);
    }
    kb_watch_stop(&work->watch);
    if (g_error_matches(ticket->error, KB_ERROR, KB_ERROR_CANCELLED))
        g_clear_error(&ticket->error);
    conclude(work, ticket->error);
}

void kb_work(const kb_scheduler *scheduler, kb_ticket *ticket)
{
    g_autoptr(kb_run) run = kb_run_open(ticket->folder, &ticket->error);
    shift work = {.session = scheduler->session, .run = run};
    if (run && (scheduler->queue || kb_apply_flags(work.session->options, run, &ticket->error))) {
        if (!kb_search_is_over(run))
            go_on(scheduler, ticket, &work);
        g_clear_pointer(&run->store, kb_store_close);
        ticket->run = g_steal_pointer(&run);
    }
    /* A service has been waited for already. A program cannot say why it failed, and with no one
     * there to look, it is tried again. */
    bool is_lasting = work.model_failed &&
                      !(scheduler->queue && ticket->command && kb_run_uses(ticket->run, "command"));
    ticket->may_pass =
        ticket->error && kb_error_code_of(ticket->error) == KB_ERROR_MACHINE && !is_lasting;
}
