#include "agent/search/search.h"

#include "agent/model/cancel.h"
#include "agent/search/asker.h"
#include "agent/search/edit.h"
#include "agent/search/limit.h"
#include "agent/search/priors.h"
#include "agent/search/prompt.h"
#include "agent/search/propose.h"
#include "agent/search/settle.h"
#include "common/each.h"

static bool awaits_reply(const kb_attempt *attempt)
{
    return attempt->state == KB_REQUESTED && kb_attempt_asks_model(attempt);
}

/* A step that was left judged goes first, so that candidates are promoted in their order. */
static kb_attempt *next_to_settle(const kb_run *run)
{
    kb_attempt *next = NULL;
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->state != KB_CREDITED && !awaits_reply(attempt) &&
            (!next || attempt->state > next->state))
            next = attempt;
    }
    return next;
}

/* Makes requests until the budget or the width is used. Tunings are settled on the spot. */
static bool fill_width(kb_search *search, kb_asker *asker, GError **error)
{
    const kb_header *header = search->run->header;
    while (!kb_asker_is_spent(asker) && !g_cancellable_is_cancelled(search->wrap_up)) {
        kb_totals totals = kb_run_totals(search->run);
        kb_attempt *attempt = NULL;
        if (totals.steps >= header->budget || totals.pending >= header->width)
            return true;
        if (!kb_propose(search, &attempt, error))
            return false;
        if (!attempt)
            return true;
        if (!(attempt->kind == KB_TUNING ? kb_settle(search, attempt, error)
                                         : kb_asker_send(asker, attempt, error)))
            return false;
    }
    return true;
}

static bool spend_budget(kb_search *search, GError **error)
{
    kb_run *run = search->run;
    g_autoptr(kb_asker) asker = kb_asker_new(search);
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->state == KB_REPLIED)
            kb_settle_prepare(search, attempt);
        else if (awaits_reply(attempt) && !kb_asker_send(asker, attempt, error))
            return false;
    }
    for (bool wait = false;;) {
        if (!kb_asker_collect(asker, wait, error))
            return false;
        kb_attempt *ready = next_to_settle(run);
        if (ready && !kb_settle(search, ready, error))
            return false;
        /* A model is asked again at once, so that it works while the rest is judged. Files are all
         * answered later, and gain by waiting for every verdict. */
        if ((search->model || !next_to_settle(run)) && !fill_width(search, asker, error))
            return false;
        wait = !next_to_settle(run);
        if (wait && !ready && !kb_asker_is_busy(asker))
            return true;
        if (wait)
            search->observer->activity(run, "waiting for the model");
    }
}

/* Sets `*over` unless there are reply files to wait for. */
static bool search_until_wrap_up(kb_search *search, bool *over, GError **error)
{
    g_autoptr(GError) cause = NULL;
    kb_judge_set_cancel(search->judge, search->wrap_up);
    spend_budget(search, &cause);
    kb_judge_set_cancel(search->judge, search->cancel);
    if (cause && kb_error_code_of(cause) != KB_ERROR_CANCELLED)
        return kb_fail_with(error, cause);
    *over = !kb_run_uses(search->run, "files") || !kb_run_totals(search->run).pending;
    return kb_cancel_check(search->cancel, error);
}

/* Sets `*rejected` by the latest. Replies that are at hand may be settled along the way. */
static bool settle_edits(kb_search *search, bool *rejected, GError **error)
{
    while (kb_edit_is_pending(search->run)) {
        kb_attempt *next = next_to_settle(search->run);
        if (!kb_settle(search, next, error))
            return false;
        if (next->kind == KB_EDIT)
            *rejected = kb_edit_rejection(search->run, next->id) != NULL;
    }
    return true;
}

static bool finish(kb_search *search, GError **error)
{
    kb_run *run = search->run;
    const kb_candidate *best = kb_run_best(run);
    g_autofree char *reason =
        kb_run_totals(run).steps < run->header->budget ? kb_limit_reason(run) : NULL;
    if (!kb_settle_winner(search, error))
        return false;
    /* The reason was the winner's counters, so it falls with the winner. */
    if (reason && kb_run_best(run) == best)
        cJSON_AddStringToObject(run->header->final, "stopped", reason);
    g_autoptr(GError) cause = NULL;
    if (!kb_priors_teach(run, &cause)) {
        g_autofree char *text = g_strconcat("no priors are kept: ", cause->message, NULL);
        search->observer->warning(run, text);
    }
    return true;
}

static bool advance(kb_search *search, GError **error)
{
    kb_run *run = search->run;
    kb_header *header = run->header;
    const cJSON *device = kb_judge_device(search->judge);
    g_free(header->instructions);
    header->instructions = kb_prompt_instructions(run, device);
    cJSON_Delete(header->device);
    header->device = cJSON_Duplicate(device, true);
    bool rejected = false, over = false;
    /* Put back if a rejected edit is all that happens, so that a run that was done stays so. */
    g_autoptr(cJSON) final = g_steal_pointer(&header->final);
    if (!kb_run_set_state(run, "running", error) || !kb_priors_begin(run, error) ||
        !kb_settle_frontier(search, error) || !settle_edits(search, &rejected, error))
        return false;
    if (rejected && search->stops_at_bad_edit) {
        header->final = g_steal_pointer(&final);
        return true;
    }
    return search_until_wrap_up(search, &over, error) && (!over || finish(search, error));
}

bool kb_search_run(kb_search *search, GError **error)
{
    g_autoptr(GError) cause = NULL;
    kb_run *run = search->run;
    if (advance(search, &cause))
        return kb_run_set_state(run, run->header->final ? "done" : "waiting", error);
    bool start_rejected = !run->candidates->len && kb_error_code_of(cause) == KB_ERROR_INPUT;
    kb_run_set_state(run, start_rejected ? "failed" : "waiting", NULL);
    return kb_fail_with(error, cause);
}

bool kb_search_is_over(const kb_run *run)
{
    kb_totals totals = kb_run_totals(run);
    return kb_run_is(run, "done") && !totals.pending &&
           (totals.steps >= run->header->budget ||
            (kb_run_why_stopped(run) && run->policy->patience));
}

bool kb_search_may_ask(const kb_run *run)
{
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (awaits_reply(attempt))
            return true;
    }
    return !kb_search_only_tunes(run) && kb_run_totals(run).steps < run->header->budget;
}
