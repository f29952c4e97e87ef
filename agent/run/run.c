#include "agent/run/run.h"

#include "agent/run/lock.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/judge/judge.h"
#include "profiler/process/folder.h"
#include "profiler/source/excerpt.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>

#define ACCOUNT "account.json"
#define HINT "hint.txt"

static kb_account *open_account(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, ACCOUNT, NULL);
    return kb_account_open(path, error);
}

static bool fill_folder(const char *folder, const kb_source *source, GHashTable *method,
                        const kb_header *header, kb_caps caps, GError **error)
{
    g_autofree char *snapshot = g_build_filename(folder, "problem", NULL);
    g_autofree char *database = g_build_filename(folder, KB_DATABASE, NULL);
    g_autoptr(kb_account) account = open_account(folder, NULL);
    kb_account_set_caps(account, caps);
    if (!kb_account_save(account, error) || !kb_source_snapshot(source, snapshot, error) ||
        !kb_method_save(method, folder, error))
        return false;
    kb_header first = *header;
    g_autofree char *file = first.problem_file = g_path_get_basename(source->problem->file);
    first.state = "waiting";
    kb_store *store = kb_store_open(database, KB_STORE_CREATE, error);
    bool saved = store && KB_SAVE(store, error, {KB_HEADERS, &first});
    g_clear_pointer(&store, kb_store_close);
    return saved;
}

char *kb_run_create(const char *parent, const kb_source *source, GHashTable *method,
                    const kb_header *header, kb_caps caps, GError **error)
{
    /* Filled under another name, so that a run folder is never seen half made. */
    g_autofree char *draft = g_build_filename(parent, ".new-XXXXXX", NULL);
    if (g_mkdir_with_parents(parent, 0777) != 0 || !g_mkdtemp_full(draft, 0777)) {
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "cannot make a run folder under %s: %s",
                    parent, g_strerror(errno));
        return NULL;
    }
    bool filled = fill_folder(draft, source, method, header, caps, error);
    for (int number = 1; filled; number++) {
        g_autofree char *name =
            number > 1 ? g_strdup_printf("%s-%d", source->name, number) : g_strdup(source->name);
        g_autofree char *folder = g_build_filename(parent, name, NULL);
        if (g_rename(draft, folder) == 0)
            return g_steal_pointer(&folder);
        filled = errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR ||
                 kb_fail(error, KB_ERROR_MACHINE, "cannot make %s: %s", folder, g_strerror(errno));
    }
    kb_remove_tree(draft);
    return NULL;
}

static void free_records(kb_table table, GPtrArray *records)
{
    KB_EACH(void, record, records)
        kb_record_free(table, record);
    g_ptr_array_unref(records);
}

void kb_run_close(kb_run *run)
{
    free_records(KB_CANDIDATE_ROWS, run->candidates);
    free_records(KB_ATTEMPTS, run->attempts);
    free_records(KB_CLUSTERINGS, run->clusterings);
    kb_record_free(KB_HEADERS, run->header);
    g_clear_pointer(&run->policy, kb_policy_free);
    g_clear_pointer(&run->method, g_hash_table_unref);
    g_clear_pointer(&run->source, kb_source_free);
    g_clear_pointer(&run->store, kb_store_close);
    g_clear_pointer(&run->account, kb_account_free);
    cJSON_Delete(run->priors);
    g_free(run->hint);
    g_free(run->note);
    g_free(run->folder);
    g_free(run);
}

/* A folder from before accounts were kept has its costs in its steps alone. */
static bool load_account(kb_run *run, GError **error)
{
    if (!(run->account = open_account(run->folder, error)))
        return false;
    double unrecorded_usd = -kb_account_balance(run->account).spent_usd;
    KB_EACH(kb_attempt, attempt, run->attempts)
        unrecorded_usd += fmax(attempt->cost_usd, 0);
    kb_account_add(run->account, fmax(unrecorded_usd, 0), 0);
    return true;
}

static void take_hint(kb_run *run, char *hint)
{
    g_free(run->hint);
    run->hint = hint;
    if (!*g_strstrip(hint))
        g_clear_pointer(&run->hint, g_free);
}

static bool load_hint(kb_run *run, GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, HINT, NULL);
    char *hint = g_file_test(path, G_FILE_TEST_EXISTS) ? kb_text_read(path, error) : g_strdup("");
    if (hint)
        take_hint(run, hint);
    return hint != NULL;
}

bool kb_run_set_hint(kb_run *run, const char *hint, GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, HINT, NULL);
    take_hint(run, kb_text_clean(hint));
    return kb_text_write(path, run->hint ? run->hint : "", error);
}

static bool load(kb_run *run, kb_store_mode mode, GError **error)
{
    g_autofree char *database = g_build_filename(run->folder, KB_DATABASE, NULL);
    g_autofree char *snapshot = g_build_filename(run->folder, "problem", NULL);
    if (!g_file_test(database, G_FILE_TEST_IS_REGULAR))
        return kb_fail(error, KB_ERROR_INPUT, "%s is not a run folder: it has no " KB_DATABASE,
                       run->folder);
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    if (!(run->store = kb_store_open(database, mode, error)) ||
        !kb_store_load(run->store, KB_HEADERS, headers, error))
        return false;
    if (!headers->len)
        return kb_fail(error, KB_ERROR_INPUT, "%s is empty", database);
    run->header = headers->pdata[0];
    return kb_store_load(run->store, KB_CANDIDATE_ROWS, run->candidates, error) &&
           kb_store_load(run->store, KB_ATTEMPTS, run->attempts, error) &&
           kb_store_load(run->store, KB_CLUSTERINGS, run->clusterings, error) &&
           (run->source = kb_source_load_snapshot(snapshot, run->header->problem_file, error)) &&
           (run->method = kb_method_load(run->folder, error)) &&
           (run->policy = kb_policy_parse(run->method, error)) && load_account(run, error) &&
           load_hint(run, error);
}

static kb_run *open_run(const char *folder, kb_store_mode mode, GError **error)
{
    g_autoptr(kb_run) run = g_new0(kb_run, 1);
    run->folder = g_strdup(folder);
    for (size_t end = strlen(folder); end > 1 && run->folder[end - 1] == '/'; end--)
        run->folder[end - 1] = '\0';
    run->candidates = g_ptr_array_new();
    run->attempts = g_ptr_array_new();
    run->clusterings = g_ptr_array_new();
    if (!load(run, mode, error))
        return NULL;
    if (mode >= KB_STORE_READ)
        g_clear_pointer(&run->store, kb_store_close);
    return g_steal_pointer(&run);
}

kb_run *kb_run_open(const char *folder, GError **error)
{
    return open_run(folder, KB_STORE_WRITE, error);
}

kb_run *kb_run_read(const char *folder, GError **error)
{
    return open_run(folder, KB_STORE_READ, error);
}

kb_run *kb_run_peek(const char *folder, GError **error)
{
    return open_run(folder, KB_STORE_PEEK, error);
}

bool kb_run_is_at_work(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, KB_DATABASE KB_LOCK_SUFFIX, NULL);
    return kb_lock_is_held(path);
}

char *kb_run_cancel_path(const char *folder)
{
    return g_build_filename(folder, "cancel", NULL);
}

bool kb_run_set_state(kb_run *run, const char *state, GError **error)
{
    g_free(run->header->state);
    run->header->state = g_strdup(state);
    return KB_SAVE(run->store, error, {KB_HEADERS, run->header});
}

char *kb_candidate_idea(const kb_candidate *candidate)
{
    static const char label[] = " idea:";
    const char *line = candidate->source ? strstr(candidate->source, label) : NULL;
    line = line ? line + strlen(label) : "";
    return g_strstrip(g_utf8_make_valid(line, (gssize)MIN(strcspn(line, "\n"), 300)));
}

double kb_candidate_speedup(const kb_candidate *candidate)
{
    return kb_verdict_is_ok(candidate->verdict) ? kb_json_number(candidate->verdict, "speedup", 0)
                                                : 0;
}

const kb_candidate *kb_run_candidate(const kb_run *run, int id)
{
    return id >= 0 && (guint)id < run->candidates->len ? run->candidates->pdata[id] : NULL;
}

kb_candidate *kb_run_best(const kb_run *run)
{
    kb_candidate *best = NULL;
    KB_EACH(kb_candidate, candidate, run->candidates) {
        if (candidate->promoted && kb_verdict_is_ok(candidate->verdict))
            best = candidate;
    }
    return best;
}

kb_language kb_run_language(const kb_run *run)
{
    kb_language own = run->source->problem->language;
    if (own == KB_LANGUAGE_C || run->policy->language == KB_AS_THE_PROBLEM)
        return own;
    return run->policy->language == KB_IN_CUDA ? KB_LANGUAGE_CUDA : KB_LANGUAGE_PYTHON;
}

kb_language kb_run_language_of(const kb_run *run, const char *source)
{
    if (kb_run_language(run) == run->source->problem->language)
        return run->source->problem->language;
    return g_regex_match_simple("kband\\s*:\\s*launch\\b", source, G_REGEX_CASELESS | G_REGEX_RAW,
                                0)
               ? KB_LANGUAGE_CUDA
               : KB_LANGUAGE_PYTHON;
}

char *kb_run_excerpt(const kb_run *run, const char *source)
{
    const kb_problem *problem = run->source->problem;
    g_autoptr(kb_plan) plan =
        kb_plan_parse(problem, problem->file, source, kb_run_language_of(run, source), NULL);
    return plan ? kb_plan_excerpt(plan) : g_strdup(source);
}

kb_language kb_run_native_language(const kb_run *run)
{
    kb_language own = run->source->problem->language;
    bool on_cpu = own == KB_LANGUAGE_C ||
                  (own == KB_LANGUAGE_PYTHON && run->policy->language == KB_IN_PYTORCH);
    return on_cpu ? KB_LANGUAGE_C : KB_LANGUAGE_CUDA;
}

kb_audience kb_run_audience(const kb_run *run)
{
    bool on_gpu = kb_run_native_language(run) == KB_LANGUAGE_CUDA;
    if (kb_run_language(run) == KB_LANGUAGE_PYTHON)
        return on_gpu ? KB_FOR_TRITON : KB_FOR_PYTORCH;
    return on_gpu ? KB_FOR_CUDA : KB_FOR_C;
}

static char *best_path_in(const kb_run *run, kb_language language)
{
    return g_strconcat(run->folder, "/best", kb_language_suffix(language), NULL);
}

char *kb_run_best_path(const kb_run *run)
{
    const kb_candidate *best = kb_run_best(run);
    return best_path_in(run, best ? kb_run_language_of(run, best->source)
                                  : run->source->problem->language);
}

bool kb_run_write_best(const kb_run *run, GError **error)
{
    const kb_candidate *best = kb_run_best(run);
    const kb_problem *problem = run->source->problem;
    kb_language language = kb_run_language_of(run, best->source);
    g_autofree char *contract = kb_problem_contract(problem, language, true);
    g_autofree char *needed = kb_run_excerpt(run, best->source);
    bool is_the_problem = !best->id && strcmp(needed, best->source) == 0;
    g_autofree char *text =
        is_the_problem ? g_strdup(problem->text) : g_strconcat(contract, "\n", needed, NULL);
    g_autofree char *path = best_path_in(run, language);
    g_autofree char *outdated =
        best_path_in(run, language == problem->language ? kb_run_language(run) : problem->language);
    if (strcmp(outdated, path) != 0)
        g_unlink(outdated);
    return kb_text_write(path, text, error);
}

kb_totals kb_run_totals(const kb_run *run)
{
    kb_totals totals = {.judged = MAX((int)run->candidates->len - 1, 0)};
    KB_EACH(kb_attempt, attempt, run->attempts) {
        totals.steps += attempt->strategy != NULL;
        totals.pending += attempt->state != KB_CREDITED;
        totals.trials += attempt->trials;
        if (!kb_attempt_asks_model(attempt) || attempt->state == KB_REQUESTED)
            continue;
        totals.model_calls++;
        totals.input_tokens += attempt->input_tokens;
        totals.cached_tokens += attempt->cached_tokens;
        totals.output_tokens += attempt->output_tokens;
        totals.cost_usd += attempt->cost_usd;
    }
    return totals;
}
