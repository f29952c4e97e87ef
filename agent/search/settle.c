#include "agent/search/settle.h"

#include "agent/model/extract.h"
#include "agent/search/consult.h"
#include "agent/search/request.h"
#include "agent/search/tune.h"
#include "bandit/bandit.h"
#include "common/each.h"
#include "common/text.h"
#include "strategies/strategy.h"

/* They catch, 99 times in 100, a kernel that fails one verdict in five. */
enum { MARGINAL_RETRIALS = 20 };

static void announce(const kb_search *search, const char *what, const kb_attempt *attempt)
{
    g_autofree char *text = g_strdup_printf("%s step %d (%s)", what, attempt->id,
                                            attempt->strategy          ? attempt->strategy
                                            : attempt->kind == KB_EDIT ? "your edit"
                                                                       : "knobs");
    search->observer->activity(search->run, text);
}

/* Whether the start is itself the time to beat. */
static bool start_is_baseline(const kb_run *run)
{
    return !run->source->problem->roles[KB_BASELINE].path;
}

static void replace_verdict(const kb_search *search, kb_candidate *candidate, cJSON *verdict)
{
    cJSON_Delete(candidate->verdict);
    candidate->verdict = verdict;
    g_free(candidate->key);
    candidate->key = g_strdup(search->key);
    if (candidate->id != 0 || !start_is_baseline(search->run) || !kb_verdict_is_ok(verdict))
        return;
    /* Whatever was measured between the start and itself is noise. */
    for (const char *const *name =
             (const char *const[]){"speedup", "speedup_low", "speedup_high", NULL};
         *name; name++)
        kb_json_set(verdict, *name, cJSON_CreateNumber(1));
    kb_json_set(verdict, "baseline_us", cJSON_CreateNumber(kb_json_number(verdict, "time_us", 0)));
}

static bool judge_again(kb_search *search, kb_candidate *candidate, const kb_request *request,
                        GError **error)
{
    cJSON *verdict =
        kb_consult_verdict(search->judge, search->run->source->problem, request, error);
    if (verdict && candidate->id == 0 && !kb_verdict_is_ok(verdict)) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:1: the file's own kernel is rejected: %s",
                    search->run->source->problem->file, kb_json_string(verdict, "message", ""));
        g_clear_pointer(&verdict, cJSON_Delete);
    }
    if (verdict)
        replace_verdict(search, candidate, verdict);
    return verdict != NULL;
}

/* Takes `source`. Contract lines are dropped, so that hidden shapes reach no prompt. */
static char *without_contract(const kb_run *run, char *source)
{
    g_autoptr(kb_plan) plan =
        kb_plan_parse(run->source->problem, "", source, kb_run_language_of(run, source), NULL);
    if (!plan)
        return source;
    g_free(source);
    return kb_directives_strip(plan->text, plan->directives, KB_CONTRACT);
}

/* Takes `source`. Joins the run only when it has a verdict. */
static kb_candidate *add_candidate(kb_search *search, int parent, char *source, cJSON *verdict,
                                   GError **error)
{
    kb_run *run = search->run;
    kb_candidate *candidate = g_new(kb_candidate, 1);
    *candidate =
        (kb_candidate){.id = (int)run->candidates->len, .parent = parent, .source = source};
    if (parent >= 0)
        candidate->cluster = ((kb_candidate *)run->candidates->pdata[parent])->cluster;
    kb_request request = kb_request_for(run, source);
    if (verdict) {
        replace_verdict(search, candidate, verdict);
    } else if (!judge_again(search, candidate, &request, error)) {
        kb_record_free(KB_CANDIDATE_ROWS, candidate);
        return NULL;
    }
    g_ptr_array_add(run->candidates, candidate);
    return candidate;
}

/* Works out the succession of bests anew, from the present verdicts. */
static bool promote_by_speed(kb_run *run, GError **error)
{
    g_autofree kb_row *rows = g_new(kb_row, run->candidates->len);
    double record = 0;
    KB_EACH(kb_candidate, member, run->candidates) {
        bool promoted = kb_candidate_speedup(member) > record;
        rows[member_index] =
            (kb_row){KB_CANDIDATE_ROWS, promoted != member->promoted ? member : NULL};
        member->promoted = promoted;
        record = MAX(record, kb_candidate_speedup(member));
    }
    return kb_store_save(run->store, rows, run->candidates->len, error);
}

bool kb_settle_frontier(kb_search *search, GError **error)
{
    kb_run *run = search->run;
    bool reordered = false;
    if (!run->candidates->len) {
        search->observer->activity(run, "timing the start");
        const kb_problem *problem = run->source->problem;
        kb_candidate *start =
            add_candidate(search, -1, without_contract(run, g_strdup(problem->text)), NULL, error);
        if (!start)
            return false;
        start->promoted = true;
        if (!KB_SAVE(run->store, error, {KB_CANDIDATE_ROWS, start}))
            return false;
        search->observer->settled(run, NULL);
    }
    KB_EACH(kb_candidate, member, run->candidates) {
        if (!kb_verdict_is_ok(member->verdict) || g_strcmp0(member->key, search->key) == 0)
            continue;
        search->observer->activity(run, "timing the frontier on this device");
        kb_request request = kb_request_for(run, member->source);
        g_clear_pointer(&member->signature, cJSON_Delete);
        if (!judge_again(search, member, &request, error))
            return false;
        if (!KB_SAVE(run->store, error, {KB_CANDIDATE_ROWS, member}))
            return false;
        reordered = true;
    }
    if (reordered && !promote_by_speed(run, error))
        return false;
    return kb_run_write_best(run, error);
}

static char *kernel_in_reply(const kb_run *run, const kb_attempt *attempt, GError **error)
{
    g_autofree char *text = kb_text_clean(attempt->reply);
    char *source = attempt->kind == KB_EDIT ? g_strdup(text) : kb_reply_extract(text, error);
    return source ? without_contract(run, source) : NULL;
}

void kb_settle_prepare(kb_search *search, const kb_attempt *attempt)
{
    g_autofree char *source = kernel_in_reply(search->run, attempt, NULL);
    kb_request request = kb_request_for(search->run, source);
    if (source)
        kb_judge_prepare(search->judge, &request);
}

static double reward_for(const kb_candidate *child, double parent_speedup)
{
    return kb_verdict_is_ok(child->verdict) && parent_speedup > 0
               ? kb_bandit_reward(1 / parent_speedup, 1 / kb_candidate_speedup(child))
               : 0;
}

static bool mark_judged(kb_run *run, kb_attempt *attempt, const kb_candidate *child, GError **error)
{
    attempt->state = KB_JUDGED;
    if (child) {
        attempt->candidate = child->id;
        attempt->reward =
            reward_for(child, kb_candidate_speedup(run->candidates->pdata[attempt->parent]));
    }
    return KB_SAVE(run->store, error, {KB_CANDIDATE_ROWS, child}, {KB_ATTEMPTS, attempt});
}

static void take_named_strategy(const kb_policy *policy, kb_attempt *attempt, const char *source)
{
    g_autoptr(GRegex) line =
        g_regex_new("^\\W*strategy\\W+([\\w-]+)", G_REGEX_CASELESS | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *word =
        g_regex_match(line, source, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        if (word && g_ascii_strcasecmp(word, strategy->name) == 0) {
            g_free(attempt->strategy);
            attempt->strategy = g_strdup(strategy->name);
        }
    }
}

static bool judge_reply(kb_search *search, kb_attempt *attempt, GError **error)
{
    static const char *const endings[] = {[KB_REPLY_COMPLETE] = "",
                                          [KB_REPLY_CUT_OFF] =
                                              " (the reply reached the limit on output tokens)",
                                          [KB_REPLY_REFUSED] = " (the service refused to answer)"};
    announce(search, "judging", attempt);
    g_autoptr(GError) cause = NULL;
    char *source = kernel_in_reply(search->run, attempt, &cause);
    cJSON *verdict = NULL;
    if (cause) {
        g_autofree char *message =
            g_strconcat(cause->message, endings[CLAMP(attempt->ending, 0, KB_REPLY_REFUSED)], NULL);
        verdict = kb_rejection("invalid", message);
    }
    const kb_candidate *child =
        add_candidate(search, attempt->parent, source ? source : g_strdup(""), verdict, error);
    if (child && attempt->kind == KB_REWRITE && search->run->policy->choice == KB_BY_MODEL)
        take_named_strategy(search->run->policy, attempt, child->source);
    return child && mark_judged(search->run, attempt, child, error);
}

static bool tune(kb_search *search, kb_attempt *attempt, const kb_candidate *candidate,
                 kb_tuning *tuning, GError **error)
{
    const kb_run *run = search->run;
    tuning->strategy = attempt->kind == KB_TUNING ? attempt->strategy : NULL;
    /* With `--model none` tuning is all there is, even under a policy that does no other. */
    tuning->most_trials = tuning->strategy ? KB_FULL_TUNING_TRIALS : run->policy->tune_trials;
    announce(search, "tuning", attempt);
    bool tuned = kb_tune(search->judge, run->source->problem,
                         kb_request_for(run, candidate->source), tuning, error);
    attempt->trials = tuning->trials;
    return tuned;
}

static bool judge_tuning(kb_search *search, kb_attempt *attempt, GError **error)
{
    g_auto(kb_tuning) tuning = {0};
    if (!tune(search, attempt, search->run->candidates->pdata[attempt->parent], &tuning, error))
        return false;
    const kb_candidate *child =
        tuning.source ? add_candidate(search, attempt->parent, g_steal_pointer(&tuning.source),
                                      g_steal_pointer(&tuning.verdict), error)
                      : NULL;
    return mark_judged(search->run, attempt, child, error);
}

static bool tune_rewrite(kb_search *search, kb_attempt *attempt, kb_candidate *child,
                         GError **error)
{
    g_auto(kb_tuning) tuning = {0};
    if (!tune(search, attempt, child, &tuning, error))
        return false;
    if (tuning.source) {
        double before = kb_candidate_speedup(child);
        g_free(child->source);
        child->source = g_steal_pointer(&tuning.source);
        replace_verdict(search, child, g_steal_pointer(&tuning.verdict));
        attempt->tuning_reward = reward_for(child, before);
    }
    return true;
}

static bool promote_if_best(kb_search *search, kb_attempt *attempt, kb_candidate *child,
                            GError **error)
{
    const kb_run *run = search->run;
    const kb_candidate *best = kb_run_best(run);
    double to_beat = kb_candidate_speedup(best);
    if (kb_candidate_speedup(child) <= to_beat)
        return true;
    if (!run->policy->confirm) {
        child->promoted = true;
        return true;
    }
    announce(search, "confirming", attempt);
    kb_request request = kb_request_for(run, child->source);
    request.rival = best->id == 0 && start_is_baseline(run) ? NULL : best->source;
    if (!judge_again(search, child, &request, error))
        return false;
    double against_baseline = kb_json_number(child->verdict, "speedup_low", 0) / to_beat;
    child->promoted = kb_json_number(child->verdict, "gain_low", against_baseline) > 1;
    if (!kb_verdict_is_ok(child->verdict))
        attempt->reward = attempt->tuning_reward = 0;
    return true;
}

bool kb_settle(kb_search *search, kb_attempt *attempt, GError **error)
{
    kb_run *run = search->run;
    bool rewritten = attempt->kind != KB_TUNING;
    if (attempt->state < KB_JUDGED &&
        !(rewritten ? judge_reply(search, attempt, error) : judge_tuning(search, attempt, error)))
        return false;
    kb_candidate *child =
        attempt->candidate >= 0 ? run->candidates->pdata[attempt->candidate] : NULL;
    if (child && kb_verdict_is_ok(child->verdict) &&
        ((rewritten && run->policy->tune_trials && !tune_rewrite(search, attempt, child, error)) ||
         !promote_if_best(search, attempt, child, error)))
        return false;

    attempt->state = KB_CREDITED;
    if (!KB_SAVE(run->store, error, {KB_CANDIDATE_ROWS, child}, {KB_ATTEMPTS, attempt}))
        return false;
    g_clear_pointer(&attempt->prompt, g_free);
    g_clear_pointer(&attempt->reply, g_free);
    g_clear_pointer(&attempt->decision, cJSON_Delete);
    search->observer->settled(run, attempt);
    return !child || !child->promoted || kb_run_write_best(run, error);
}

/* A search favours kernels that spend the whole tolerance, and those can pass by luck. */
static bool judge_finally(kb_search *search, kb_candidate *best, GError **error)
{
    kb_request plain = kb_request_for(search->run, best->source), thorough = plain;
    thorough.thorough = true;
    bool marginal = kb_verdict_is_marginal(best->verdict);
    if (!judge_again(search, best, &thorough, error))
        return false;
    marginal |= kb_verdict_is_marginal(best->verdict);
    for (int i = 0; marginal && i < MARGINAL_RETRIALS && kb_verdict_is_ok(best->verdict); i++) {
        g_autoptr(cJSON) verdict =
            kb_consult_verdict(search->judge, search->run->source->problem, &plain, error);
        if (!verdict)
            return false;
        if (!kb_verdict_is_ok(verdict))
            replace_verdict(search, best, g_steal_pointer(&verdict));
    }
    return true;
}

bool kb_settle_winner(kb_search *search, GError **error)
{
    kb_run *run = search->run;
    search->observer->activity(run, "measuring the winner afresh");
    for (;;) {
        kb_candidate *best = kb_run_best(run);
        if (best->id != 0 && !judge_finally(search, best, error))
            return false;
        /* A gain that could be noise is no reason to change a kernel. */
        if (best->id != 0 && start_is_baseline(run))
            best->promoted = kb_json_number(best->verdict, "speedup_low", 0) > 1;
        if (!KB_SAVE(run->store, error, {KB_CANDIDATE_ROWS, best}) ||
            (!kb_verdict_is_ok(best->verdict) && !promote_by_speed(run, error)))
            return false;
        if (kb_run_best(run) == best) {
            run->header->final = cJSON_Duplicate(best->verdict, true);
            return kb_run_write_best(run, error);
        }
    }
}
