#include "agent/cli/progress.h"

#include "agent/run/log.h"
#include "agent/run/summary.h"
#include "agent/search/asker.h"
#include "common/text.h"

#include <math.h>

enum { MESSAGE_CHARACTERS = 110 };

static bool runs_are_named;

void kb_progress_name_runs(void)
{
    runs_are_named = true;
}

static char *prefix_for(const char *folder)
{
    g_autofree char *name = g_path_get_basename(folder);
    return runs_are_named ? g_strdup_printf("[%s] ", name) : g_strdup("");
}

void kb_tell(const char *folder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments), *prefix = prefix_for(folder);
    va_end(arguments);
    kb_note("%s%s", prefix, text);
    kb_log_add(folder, text);
}

static char *describe_spend(const kb_totals *totals)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d model call%s", totals->model_calls,
                    totals->model_calls == 1 ? "" : "s");
    if (totals->input_tokens + totals->output_tokens > 0)
        g_string_append_printf(text, ", %.1fk tokens in and %.1fk out", totals->input_tokens / 1e3,
                               totals->output_tokens / 1e3);
    if (totals->cost_usd > 0)
        g_string_append_printf(text, ", $%.2f", totals->cost_usd);
    return g_string_free(text, false);
}

static void show_activity(const kb_run *run, const char *text)
{
    kb_totals totals = kb_run_totals(run);
    const kb_candidate *best = kb_run_best(run);
    g_autofree char *spend = describe_spend(&totals);
    g_autofree char *prefix = prefix_for(run->folder);
    g_autofree char *line = g_strdup_printf(
        "%s%d/%d | best %.2f× | %s | %s", prefix, MAX(totals.steps - totals.pending, 0),
        run->header->budget, best ? kb_candidate_speedup(best) : 1, text, spend);
    kb_status(line);
}

static char *describe_outcome(const kb_attempt *attempt, const kb_candidate *child)
{
    if (!child)
        return g_strdup_printf("no better setting in %d", attempt->trials);
    const char *verdict = kb_json_string(child->verdict, "verdict", "");
    if (kb_verdict_is_ok(child->verdict))
        return g_strdup_printf("ok %6.2f× %10s%s", kb_candidate_speedup(child),
                               kb_label_time(kb_json_number(child->verdict, "time_us", 0)).text,
                               child->promoted ? "  new best" : "");
    const char *message = kb_json_string(child->verdict, "message", "");
    g_autofree char *first =
        g_utf8_make_valid(message, (gssize)MIN(strcspn(message, "\n"), MESSAGE_CHARACTERS));
    return g_strdup_printf("%s: %s", verdict, first);
}

static void show_step(const kb_run *run, const kb_attempt *attempt)
{
    const kb_candidate *best = kb_run_best(run);
    kb_summary_save(run);
    if (!attempt) {
        g_autofree char *speed = kb_describe_speed(best->verdict);
        kb_tell(run->folder, "  start: %s", speed);
        return;
    }
    static const char *const kinds[] = {"rewrite", "repair", "tune", "edit"};
    kb_totals totals = kb_run_totals(run);
    g_autofree char *spend = describe_spend(&totals);
    g_autofree char *outcome = describe_outcome(
        attempt, attempt->candidate >= 0 ? run->candidates->pdata[attempt->candidate] : NULL);
    kb_tell(run->folder, "  step %-3d %-7s %-13s %-33s | best %.2f×%s%s", attempt->id,
            kinds[attempt->kind],
            attempt->strategy          ? attempt->strategy
            : attempt->kind == KB_EDIT ? "yours"
                                       : "the start",
            outcome, kb_candidate_speedup(best), totals.model_calls ? " | " : "",
            totals.model_calls ? spend : "");
}

static void show_warning(const kb_run *run, const char *text)
{
    kb_tell(run->folder, "  %s", text);
}

const kb_observer kb_progress = {show_activity, show_step, show_warning};

static void append_duration(GString *text, const char *before, double seconds)
{
    gint64 whole = (gint64)seconds;
    g_string_append_printf(text, "%s%d:%02d:%02d", before, (int)(whole / 3600),
                           (int)(whole / 60 % 60), (int)(whole % 60));
}

char *kb_describe_balance(kb_account *account)
{
    kb_balance balance = kb_account_balance(account);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "$%.2f", balance.spent_usd);
    if (isfinite(balance.caps.cost_usd))
        g_string_append_printf(text, " of $%.2f", balance.caps.cost_usd);
    append_duration(text, " spent, ", balance.worked_s);
    if (isfinite(balance.caps.time_s))
        append_duration(text, " of ", balance.caps.time_s);
    g_string_append_printf(text, " at work, devices busy for %.1f s", balance.device_s);
    return g_string_free(text, false);
}

static const char *why_no_gain(const kb_run *run, const kb_totals *totals)
{
    if (run->note)
        return "a cap ended the search";
    if (!run->header->budget)
        return "the budget is 0";
    if (!kb_search_only_tunes(run))
        return "no rewrite was both right and surely faster";
    if (!run->policy->rewrites)
        return totals->trials ? "no knob setting was surely faster" : "there are no knobs to tune";
    return totals->trials ? "no knob setting was surely faster, and there is no model to rewrite it"
                          : "there are no knobs to tune, and no model to rewrite it";
}

void kb_print_summary(const kb_run *run, bool as_json)
{
    /* So that two runs' lines do not mingle. */
    static GMutex mutex;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    kb_status(NULL);
    const kb_candidate *best = kb_run_best(run);
    g_autofree char *best_path = kb_run_best_path(run);
    kb_totals totals = kb_run_totals(run);
    bool done = kb_run_is(run, "done");
    if (as_json) {
        g_autoptr(cJSON) summary = kb_summary_of(run);
        kb_print_json(summary);
    } else if (best) {
        g_autofree char *speed = kb_describe_speed(best->verdict), *spend = describe_spend(&totals);
        kb_print("%s: %s%s", run->source->name, done ? "" : "so far ", speed);
        if (best->id == 0 && done)
            kb_print("  the original stands: %s", why_no_gain(run, &totals));
        if (kb_run_why_stopped(run))
            kb_print("  stopped after %d of %d steps: %s; a higher --budget goes on regardless",
                     totals.steps, run->header->budget, kb_run_why_stopped(run));
        kb_print_details(best->verdict);
        kb_print("  %s; kernels judged: %d; knob settings tried: %d", spend, totals.judged,
                 totals.trials);
        kb_print("  best kernel: %s", best_path);
    }
    if (!kb_run_is(run, "waiting"))
        return;
    g_autofree char *exchange = kb_exchange_folder(run), *quoted = g_shell_quote(run->folder);
    if (kb_run_uses(run, "files") && totals.pending)
        kb_note("Waiting for %d: answer each new ID.prompt.md in %s with ID.reply.md.",
                totals.pending, exchange);
    kb_note("To go on: kband resume %s",
            strpbrk(run->folder, " '\"$&;|<>()*?`\\") ? quoted : run->folder);
}
