#include "agent/ablate/outcome.h"

#include "agent/cli/exchange.h"
#include "agent/cli/settings.h"
#include "agent/search/search.h"
#include "common/each.h"
#include "common/text.h"

#include <math.h>

enum { MAX_THREADS = 8 };

static bool has_edit(const kb_run *run)
{
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->kind == KB_EDIT)
            return true;
    }
    return false;
}

/* A run is given its hint when it starts. */
static bool has_other_hint(const kb_ablation *ablation, const kb_run *run)
{
    const char *hint = ablation->options.values[KB_OPTION_HINT];
    g_autofree char *due = g_strstrip(kb_text_clean(hint ? hint : ""));
    return run->hint ? strcmp(run->hint, due) != 0 : *due && run->candidates->len;
}

/* `kband resume` can change a run behind the ablation's back. */
static const char *unequal_term(const kb_ablation *ablation, kb_cell cell, const kb_run *run)
{
    kb_header due = kb_cell_header(ablation, cell);
    const kb_header *has = run->header;
    kb_caps caps = kb_account_balance(run->account).caps;
    kb_caps due_caps = kb_option_caps(&ablation->options, false);
    const char *device = kb_json_string(kb_ablation_problem(ablation, cell.source), "device", "");
    const struct {
        const char *name;
        bool differs;
    } terms[] = {
        {"another model", g_strcmp0(has->model, due.model) != 0},
        {"another effort", g_strcmp0(has->effort, due.effort) != 0},
        {"another limit on tokens", has->max_tokens != due.max_tokens},
        {"another width", has->width != due.width},
        {"a higher budget", has->budget > due.budget},
        {"a higher cap", caps.cost_usd > due_caps.cost_usd || caps.time_s > due_caps.time_s},
        {"another hint", has_other_hint(ablation, run)},
        {"another patience", run->policy->patience != cell.arm->policy->patience},
        {"a kernel from --add", has_edit(run)},
        {"another device", strcmp(kb_json_string(has->device, "name", device), device) != 0},
        {"another problem", strcmp(run->source->problem->text, cell.source->problem->text) != 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
        if (terms[i].differs)
            return terms[i].name;
    }
    return NULL;
}

/* Whether it was given all that the others are. A run may well end with some of that unused. */
static bool is_up_to_date(const kb_ablation *ablation, const kb_run *run)
{
    /* Its policy chose to stop, as it would have with more. To go on would overrule the policy. */
    if (kb_run_why_stopped(run))
        return true;
    kb_caps caps = kb_account_balance(run->account).caps;
    kb_caps due = kb_option_caps(&ablation->options, false);
    bool has_lower_cap = (caps.cost_usd < due.cost_usd) || (caps.time_s < due.time_s);
    return run->header->budget == kb_option_int(&ablation->options, KB_OPTION_BUDGET, 0) &&
           (!has_lower_cap || kb_search_is_over(run));
}

/* Replies count in the order in which they were judged, as on a run's own page. */
static void trace_milestones(const kb_run *run, kb_outcome *outcome)
{
    g_autofree const kb_attempt **makers = g_new0(const kb_attempt *, run->candidates->len);
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (kb_run_candidate(run, attempt->candidate))
            makers[attempt->candidate] = attempt;
    }
    kb_milestone now = {0};
    outcome->milestones = g_array_new(false, false, sizeof now);
    KB_EACH(kb_candidate, candidate, run->candidates) {
        const kb_attempt *maker = makers[candidate_index];
        if (maker)
            now.used[KB_IN_STEPS] = MIN(maker->id, run->header->budget);
        if (maker && kb_attempt_asks_model(maker)) {
            now.used[KB_IN_CALLS]++;
            now.used[KB_IN_DOLLARS] += maker->cost_usd;
        }
        if (candidate->id == 0 || (candidate->promoted && kb_candidate_speedup(candidate) > 0)) {
            now.log_speedup = log(kb_candidate_speedup(candidate));
            g_array_append_val(outcome->milestones, now);
        }
    }
}

static void list_moves(const kb_run *run, kb_outcome *outcome)
{
    g_autofree bool *in_winner = g_new0(bool, run->candidates->len);
    for (const kb_candidate *kernel = kb_run_best(run); kernel && !in_winner[kernel->id];
         kernel = kb_run_candidate(run, kernel->parent))
        in_winner[kernel->id] = true;
    outcome->moves = g_array_new(false, false, sizeof(kb_move));
    KB_EACH(kb_attempt, attempt, run->attempts) {
        /* A cap can end a run with requests unanswered. */
        if (attempt->state != KB_CREDITED)
            continue;
        const kb_candidate *child = kb_run_candidate(run, attempt->candidate);
        const kb_candidate *parent = kb_run_candidate(run, attempt->parent);
        const char *unnamed = attempt->kind == KB_TUNING ? "(tuning)" : KB_NO_STRATEGY;
        kb_move move = {
            g_intern_string(attempt->strategy && *attempt->strategy ? attempt->strategy : unnamed),
            .correct = !child || kb_verdict_is_ok(child->verdict),
            .in_winner = child && in_winner[child->id]};
        move.faster =
            child && parent && move.correct &&
            kb_json_number(child->verdict, "speedup_low", 0) > kb_candidate_speedup(parent);
        g_array_append_val(outcome->moves, move);
    }
}

static void take_stock(const kb_ablation *ablation, const kb_run *run, kb_outcome *outcome)
{
    bool up_to_date = is_up_to_date(ablation, run);
    if (!up_to_date || !kb_run_is(run, "done") || !kb_run_best(run)) {
        outcome->state = up_to_date && kb_exchange_is_idle(run) ? KB_RUN_IDLE : KB_RUN_STOPPED;
        outcome->prompts = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) unanswered = kb_exchange_unanswered(run);
        KB_EACH(kb_attempt, attempt, unanswered)
            g_ptr_array_add(outcome->prompts, kb_exchange_file(run, attempt, "prompt"));
        return;
    }
    outcome->state = KB_RUN_FINISHED;
    outcome->score = kb_score_of(run);
    outcome->totals = kb_run_totals(run);
    outcome->is_own_baseline = !run->source->problem->roles[KB_BASELINE].path;
    trace_milestones(run, outcome);
    list_moves(run, outcome);
}

typedef struct {
    const kb_ablation *ablation;
    kb_outcome *first;
} reading;

static void read_outcome(void *data, void *context)
{
    kb_outcome *outcome = data;
    const reading *all = context;
    kb_cell cell = kb_ablation_cell(all->ablation, (size_t)(outcome - all->first));
    g_autofree char *name = kb_cell_name(cell);
    outcome->folder = g_build_filename(all->ablation->folder, name, NULL);
    if (!g_file_test(outcome->folder, G_FILE_TEST_EXISTS))
        return;
    g_autoptr(kb_run) run = kb_run_peek(outcome->folder, &outcome->error);
    const char *term = run ? unequal_term(all->ablation, cell, run) : NULL;
    if (term)
        g_set_error(&outcome->error, KB_ERROR, KB_ERROR_INPUT,
                    "%s is left out, since it has %s; remove it to have it run again",
                    outcome->folder, term);
    if (!run || term)
        outcome->state = KB_RUN_UNFIT;
    else
        take_stock(all->ablation, run, outcome);
}

static void clear_outcome(void *data)
{
    kb_outcome *outcome = data;
    g_free(outcome->folder);
    g_clear_error(&outcome->error);
    g_clear_pointer(&outcome->prompts, g_ptr_array_unref);
    g_clear_pointer(&outcome->milestones, g_array_unref);
    g_clear_pointer(&outcome->moves, g_array_unref);
}

GArray *kb_outcomes_read(const kb_ablation *ablation)
{
    GArray *outcomes = g_array_new(false, true, sizeof(kb_outcome));
    g_array_set_clear_func(outcomes, clear_outcome);
    g_array_set_size(outcomes, (guint)kb_ablation_size(ablation));
    reading all = {ablation, &g_array_index(outcomes, kb_outcome, 0)};
    GThreadPool *pool = g_thread_pool_new(
        read_outcome, &all, MIN((int)g_get_num_processors(), MAX_THREADS), true, NULL);
    for (guint i = 0; i < outcomes->len; i++)
        g_thread_pool_push(pool, all.first + i, NULL);
    g_thread_pool_free(pool, false, true);
    return outcomes;
}

double kb_outcome_at(const kb_outcome *outcome, kb_unit unit, double used)
{
    guint reached = outcome->milestones->len - 1;
    while (reached > 0 &&
           g_array_index(outcome->milestones, kb_milestone, reached).used[unit] > used)
        reached--;
    return g_array_index(outcome->milestones, kb_milestone, reached).log_speedup;
}
