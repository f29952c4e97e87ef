#include "agent/ablate/carry_out.h"

#include "agent/cli/problems.h"
#include "agent/cli/progress.h"
#include "agent/daemon/scheduler.h"
#include "common/each.h"

static bool could_go_on(const GArray *outcomes, guint number)
{
    return g_array_index(outcomes, kb_outcome, number).state <= KB_RUN_STOPPED;
}

bool kb_ablation_has_work(const GArray *outcomes)
{
    for (guint i = 0; i < outcomes->len; i++) {
        if (could_go_on(outcomes, i))
            return true;
    }
    return false;
}

bool kb_ablation_prepare(kb_ablation *ablation, kb_session *session, const GArray *outcomes,
                         GError **error)
{
    if (kb_ablation_has_work(outcomes) && !kb_check_model(session->options, NULL, error))
        return false;
    g_autoptr(GHashTable) admitted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < outcomes->len; i++) {
        const kb_source *source = kb_ablation_cell(ablation, i).source;
        if ((could_go_on(outcomes, i) || !kb_ablation_problem(ablation, source)) &&
            g_hash_table_add(admitted, (void *)source) &&
            !kb_ablation_admit(ablation, session, source, error))
            return false;
    }
    kb_session_leave(session);
    return kb_ablation_save(ablation, error);
}

static bool create_run(const kb_ablation *ablation, kb_cell cell, GError **error)
{
    kb_source named = *cell.source;
    kb_header header = kb_cell_header(ablation, cell);
    g_autofree char *name = named.name = kb_cell_name(cell);
    g_autofree char *seed = header.seed = g_strdup_printf("%" G_GUINT64_FORMAT, cell.seed);
    const char *language =
        kb_json_string(kb_ablation_problem(ablation, cell.source), "language", NULL);
    g_autofree char *folder =
        kb_create_run(&ablation->options, &named, cell.arm->method, language, &header, error);
    return folder != NULL;
}

static void pass_on(kb_ticket *ticket, void *ended)
{
    g_async_queue_push(ended, ticket);
}

/* A bad key stops every run in the same words, which are worth printing once. */
static void see_off(kb_session *session, kb_ticket *ticket, GHashTable *told)
{
    kb_status(NULL);
    const kb_candidate *best = ticket->run ? kb_run_best(ticket->run) : NULL;
    if (best && kb_run_is(ticket->run, "done"))
        kb_tell(ticket->folder, "  finished at %.2f×", kb_candidate_speedup(best));
    if (ticket->error && g_hash_table_add(told, g_strdup(ticket->error->message)))
        kb_session_report(session, ticket->error);
    kb_ticket_free(ticket);
}

bool kb_ablation_carry_out(const kb_ablation *ablation, kb_session *session, const GArray *outcomes,
                           GError **error)
{
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    kb_scheduler scheduler = {.session = session, .ended = pass_on, .context = ended};
    int most_at_work = kb_option_int(session->options, KB_OPTION_RUNS, 1), at_work = 0;
    bool made = true;
    kb_progress_name_runs();
    /* A run is made when its turn comes, so that a large ablation starts and stops at once. */
    for (guint i = 0; i < outcomes->len && !g_cancellable_is_cancelled(session->cancel); i++) {
        const kb_outcome *outcome = &g_array_index(outcomes, kb_outcome, i);
        if (!could_go_on(outcomes, i))
            continue;
        if (outcome->state == KB_RUN_MISSING &&
            !(made = create_run(ablation, kb_ablation_cell(ablation, i), error)))
            break;
        kb_scheduler_add(&scheduler, kb_ticket_new(outcome->folder,
                                                   session->options->values[KB_OPTION_COMMAND]));
        for (at_work++; at_work > most_at_work; at_work--)
            see_off(session, g_async_queue_pop(ended), told);
    }
    for (; at_work > 0; at_work--)
        see_off(session, g_async_queue_pop(ended), told);
    kb_scheduler_finish(&scheduler);
    return made;
}
