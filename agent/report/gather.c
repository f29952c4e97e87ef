#include "agent/report/gather.h"

#include "agent/run/summary.h"
#include "agent/search/search.h"
#include "common/each.h"
#include "profiler/judge/ceilings.h"
#include "profiler/judge/judge.h"
#include "strategies/diagnosis.h"
#include "strategies/strategy.h"

enum { GIST_BYTES = 240 };

/* These two leave out what is NULL. */
static void lend_text(cJSON *to, const char *name, const char *text)
{
    if (text)
        cJSON_AddItemToObject(to, name, cJSON_CreateStringReference(text));
}

static void lend_json(cJSON *to, const char *name, cJSON *json)
{
    if (json)
        cJSON_AddItemReferenceToObject(to, name, json);
}

cJSON *kb_gather_summary(const kb_run *run)
{
    const kb_header *header = run->header;
    cJSON *summary = kb_summary_of(run);
    lend_text(summary, "policy", header->policy);
    lend_text(summary, "device", kb_json_string(header->device, "name", NULL));
    lend_text(summary, "baseline", run->source->problem->roles[KB_BASELINE].path);
    /* Why a run stopped short is kept in its summary's file, and not in its database. */
    g_autoptr(cJSON) stored = kb_search_is_over(run) ? NULL : kb_summary_read(run->folder, NULL);
    kb_json_copy(summary, stored, (const char *const[]){"note", NULL});
    const kb_candidate *best = kb_run_best(run);
    if (best) {
        cJSON_AddNumberToObject(summary, "winner", best->id);
        lend_json(summary, "verdict", best->verdict);
    }
    return summary;
}

/* One line: the idea that a correct kernel states, or why the kernel was rejected. */
static char *gist_of(const kb_candidate *candidate)
{
    if (kb_verdict_is_ok(candidate->verdict))
        return kb_candidate_idea(candidate);
    const char *text = kb_json_string(candidate->verdict, "message", "");
    return g_strstrip(g_strndup(text, MIN(strcspn(text, "\n"), GIST_BYTES)));
}

static void add_excerpt(const kb_run *run, const kb_candidate *candidate, const char *name,
                        cJSON *to)
{
    g_autofree char *shown =
        candidate && candidate->source ? kb_run_excerpt(run, candidate->source) : NULL;
    if (shown)
        cJSON_AddStringToObject(to, name, shown);
}

static void describe_candidate(const kb_candidate *candidate, cJSON *to)
{
    g_autofree char *gist = gist_of(candidate);
    cJSON_AddNumberToObject(to, "id", candidate->id);
    cJSON_AddNumberToObject(to, "parent", candidate->parent);
    cJSON_AddNumberToObject(to, "cluster", candidate->cluster);
    cJSON_AddBoolToObject(to, "promoted", candidate->promoted);
    cJSON_AddStringToObject(to, "gist", gist);
    lend_json(to, "signature", candidate->signature);
    kb_json_copy(to, candidate->verdict, (const char *const[]){"verdict", "speedup", NULL});
    kb_json_copy(
        to,
        cJSON_GetArrayItem(kb_json_get(candidate->verdict, "cases"),
                           kb_heaviest_case(candidate->verdict)),
        (const char *const[]){"registers", "shared_bytes", "block_size", "occupancy", NULL});
}

/* For each cluster that had members: the one profiled, and the strategies closed to it. */
static void describe_masks(const cJSON *decision, cJSON *masks)
{
    const cJSON *cluster = NULL, *arm = NULL;
    cJSON_ArrayForEach(cluster, decision) {
        cJSON *entry = kb_json_append_object(masks);
        kb_json_copy(entry, cluster, (const char *const[]){"cluster", "profiled", NULL});
        cJSON *masked = cJSON_AddArrayToObject(entry, "masked");
        const cJSON *arms = kb_json_get(cluster, "arms");
        cJSON_ArrayForEach(arm, arms) {
            if (!kb_json_bool(arm, "open"))
                cJSON_AddItemToArray(masked, cJSON_CreateStringReference(arm->string));
        }
    }
}

static void describe_step(const kb_attempt *attempt, cJSON *to)
{
    static const char *const kinds[] = {[KB_REWRITE] = "rewrite",
                                        [KB_REPAIR] = "repair",
                                        [KB_TUNING] = "tuning",
                                        [KB_EDIT] = "edit"};
    cJSON_AddNumberToObject(to, "id", attempt->id);
    lend_text(to, "kind", kinds[CLAMP(attempt->kind, KB_REWRITE, KB_EDIT)]);
    cJSON_AddBoolToObject(to, "asks_model", kb_attempt_asks_model(attempt));
    lend_text(to, "strategy", attempt->strategy);
    cJSON_AddBoolToObject(to, "replied", attempt->state != KB_REQUESTED);
    cJSON_AddBoolToObject(to, "credited", attempt->state == KB_CREDITED);
    cJSON_AddNumberToObject(to, "cluster", attempt->cluster);
    cJSON_AddNumberToObject(to, "parent", attempt->parent);
    cJSON_AddNumberToObject(to, "repairs", attempt->repairs);
    cJSON_AddNumberToObject(to, "candidate", attempt->candidate);
    cJSON_AddNumberToObject(to, "trials", attempt->trials);
    cJSON_AddNumberToObject(to, "reward", attempt->reward);
    cJSON_AddNumberToObject(to, "input_tokens", attempt->input_tokens);
    cJSON_AddNumberToObject(to, "output_tokens", attempt->output_tokens);
    cJSON_AddNumberToObject(to, "cost_usd", attempt->cost_usd);
    describe_masks(attempt->decision, cJSON_AddArrayToObject(to, "masks"));
}

static void describe_work(const kb_run *run, cJSON *cases)
{
    const kb_problem *problem = run->source->problem;
    for (guint i = 0; i < problem->case_count; i++) {
        const kb_shape *shape = problem->shapes->pdata[i];
        kb_bounds bounds =
            kb_bounds_of(kb_json_get(run->header->device, "ceilings"), problem, shape);
        cJSON *entry = kb_json_append_object(cases);
        cJSON_AddNumberToObject(entry, "flops", shape->flops);
        cJSON_AddNumberToObject(entry, "bytes", shape->bytes);
        cJSON_AddNumberToObject(entry, "memory_us", bounds.memory_us);
        cJSON_AddNumberToObject(entry, "compute_us", bounds.compute_us);
    }
}

cJSON *kb_gather_search(const kb_run *run)
{
    cJSON *search = cJSON_CreateObject();
    const kb_candidate *start = kb_run_candidate(run, 0), *best = kb_run_best(run);
    add_excerpt(run, start, "start_source", search);
    add_excerpt(run, best, "best_source", search);
    lend_text(search, "instructions", run->header->instructions);
    cJSON_AddNumberToObject(search, "saturation", run->policy->saturation);
    cJSON_AddNumberToObject(search, "clusterings", run->clusterings->len);
    describe_work(run, cJSON_AddArrayToObject(search, "work"));

    cJSON *strategies = cJSON_AddArrayToObject(search, "strategies");
    KB_EACH(kb_strategy, strategy, run->policy->strategies)
        cJSON_AddItemToArray(strategies, cJSON_CreateStringReference(strategy->name));
    cJSON *candidates = cJSON_AddArrayToObject(search, "candidates");
    KB_EACH(kb_candidate, candidate, run->candidates)
        describe_candidate(candidate, kb_json_append_object(candidates));
    cJSON *steps = cJSON_AddArrayToObject(search, "steps");
    KB_EACH(kb_attempt, attempt, run->attempts)
        describe_step(attempt, kb_json_append_object(steps));
    return search;
}

cJSON *kb_gather_texts(const kb_run *run, guint first, guint count)
{
    cJSON *texts = cJSON_CreateArray();
    for (guint i = first; i < MIN(first + count, run->attempts->len); i++) {
        const kb_attempt *attempt = run->attempts->pdata[i];
        const kb_candidate *child = kb_run_candidate(run, attempt->candidate);
        cJSON *entry = kb_json_append_object(texts);
        lend_text(entry, "prompt", attempt->prompt);
        lend_text(entry, "reply", attempt->reply);
        /* Beside the reply that it mostly repeats, it compresses to almost nothing. */
        lend_text(entry, "source", child ? child->source : NULL);
        lend_json(entry, "verdict", child ? child->verdict : NULL);
    }
    return texts;
}
