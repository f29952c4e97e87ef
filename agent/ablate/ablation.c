#include "agent/ablate/ablation.h"

#include "agent/ablate/ledger.h"
#include "agent/ablate/terms.h"
#include "agent/cli/problems.h"
#include "common/each.h"

enum { DEFAULT_SEEDS = 3 };

void kb_ablation_free(kb_ablation *ablation)
{
    g_clear_pointer(&ablation->sources, g_ptr_array_unref);
    g_clear_pointer(&ablation->arms, g_ptr_array_unref);
    cJSON_Delete(ablation->ledger);
    g_free(ablation->folder);
    g_free(ablation);
}

/* Adds the way out to the cause of a refusal, and is false. */
static bool refuse(const kb_ablation *ablation, const GError *cause, GError **error)
{
    return kb_fail(error, KB_ERROR_INPUT,
                   "%s holds an ablation, and %s; a new --out starts another", ablation->folder,
                   cause->message);
}

static const cJSON *latest(const kb_ablation *ablation, const char *name)
{
    return kb_json_get(kb_json_get(ablation->ledger, "latest"), name);
}

static GHashTable *load_kept_method(const void *context, const char *name, GError **error)
{
    const kb_ablation *ablation = context;
    return kb_ledger_load_method(ablation->folder, ablation->ledger, name, error);
}

static bool choose_arms(kb_ablation *ablation, const kb_options *options, bool as_kept,
                        GError **error)
{
    const bool *flags = options->from_flag;
    const cJSON *name = NULL, *kept = latest(ablation, "policies");
    if (!kept || flags[KB_OPTION_POLICIES] || flags[KB_OPTION_POLICY] || flags[KB_OPTION_VARY]) {
        kb_arm_shelf shelf = {load_kept_method, ablation};
        return (ablation->arms = kb_arms_from_options(options, as_kept ? &shelf : NULL, error));
    }
    ablation->arms = g_ptr_array_new_with_free_func(kb_arm_free);
    cJSON_ArrayForEach(name, kept) {
        const char *each = name->valuestring;
        kb_arm *arm = kb_arm_new(each, load_kept_method(ablation, each, error), error);
        if (!arm)
            return false;
        g_ptr_array_add(ablation->arms, arm);
    }
    return true;
}

static bool settle_terms(kb_ablation *ablation, const kb_options *options, GError **error)
{
    /* The least, since a policy that is defined one request at a time is another one when wider. */
    int width = KB_MAX_WIDTH;
    g_autoptr(GError) cause = NULL;
    KB_EACH(kb_arm, arm, ablation->arms) {
        if (kb_arm_varies_width(arm) && options->from_flag[KB_OPTION_WIDTH])
            return kb_fail(error, KB_ERROR_INPUT, "give --width or --vary width, and not both");
        if (!kb_ledger_check_arm(ablation->folder, ablation->ledger, arm, &cause))
            return refuse(ablation, cause, error);
        width = MIN(width, arm->policy->width);
    }
    cJSON *terms = kb_json_get(ablation->ledger, "terms");
    if (!terms)
        kb_json_set(ablation->ledger, "terms", terms = kb_terms_new(options, width));
    else if (!kb_terms_amend(terms, options, &cause))
        return refuse(ablation, cause, error);
    ablation->options = kb_terms_apply(terms, options);
    ablation->options.values[KB_OPTION_OUT] = ablation->folder;

    const char *seed = cJSON_GetStringValue(latest(ablation, "seed"));
    const cJSON *seeds = latest(ablation, "seeds");
    ablation->first_seed = g_ascii_strtoull(
        seed && !options->from_flag[KB_OPTION_SEED] ? seed : options->values[KB_OPTION_SEED], NULL,
        10);
    ablation->seeds = seeds && !options->from_flag[KB_OPTION_SEEDS]
                          ? seeds->valueint
                          : kb_option_int(options, KB_OPTION_SEEDS, DEFAULT_SEEDS);
    return true;
}

static bool load_kept_problems(kb_ablation *ablation, GError **error)
{
    ablation->sources = g_ptr_array_new_with_free_func(kb_source_free);
    const cJSON *name = NULL, *names = latest(ablation, "problems");
    cJSON_ArrayForEach(name, names) {
        kb_source *source =
            kb_ledger_load_problem(ablation->folder, ablation->ledger, name->valuestring, error);
        if (!source)
            return false;
        g_ptr_array_add(ablation->sources, source);
    }
    return true;
}

static bool load_named_problems(kb_ablation *ablation, kb_session *session, GError **error)
{
    const kb_options *typed = session->options;
    const kb_arm *first = ablation->arms->pdata[0];
    session->options = &ablation->options;
    ablation->sources = kb_gather_problems(session, first->policy, false, error);
    session->options = typed;
    if (!ablation->sources)
        return false;
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    KB_EACH(kb_source, source, ablation->sources) {
        const kb_source *namesake = g_hash_table_lookup(named, source->name);
        if (namesake)
            return kb_fail(error, KB_ERROR_INPUT,
                           "%s and %s would both be called `%s`; name a problem once, and give "
                           "files different names",
                           namesake->problem->file, source->problem->file, source->name);
        g_hash_table_insert(named, source->name, source);
        g_autoptr(GError) cause = NULL;
        if (!kb_ledger_check_problem(ablation->ledger, source, &cause))
            return refuse(ablation, cause, error);
    }
    return ablation->sources->len || kb_fail(error, KB_ERROR_INPUT, "no problem could be read");
}

kb_ablation *kb_ablation_plan(kb_session *session, const char *folder, bool as_kept, GError **error)
{
    g_autoptr(kb_ablation) ablation = g_new0(kb_ablation, 1);
    ablation->folder = g_strdup(folder);
    bool planned = (ablation->ledger = kb_ledger_read(folder, error)) &&
                   choose_arms(ablation, session->options, as_kept, error) &&
                   settle_terms(ablation, session->options, error) &&
                   (as_kept ? load_kept_problems(ablation, error)
                            : load_named_problems(ablation, session, error));
    return planned ? g_steal_pointer(&ablation) : NULL;
}

const cJSON *kb_ablation_problem(const kb_ablation *ablation, const kb_source *source)
{
    return kb_json_get(kb_json_get(ablation->ledger, "problems"), source->name);
}

bool kb_ablation_admit(kb_ablation *ablation, kb_session *session, const kb_source *source,
                       GError **error)
{
    const cJSON *known = kb_ablation_problem(ablation, source);
    const char *language = kb_json_string(known, "language", NULL);
    if (!known && !kb_choose_language(session, source->problem, &language, error))
        return false;
    bool on_cpu = source->problem->language == KB_LANGUAGE_C || g_strcmp0(language, "pytorch") == 0;
    const kb_judge *judge =
        known ? kb_session_judge(session, on_cpu ? KB_LANGUAGE_C : KB_LANGUAGE_CUDA, error)
              : kb_session_open(session, source, NULL, error);
    if (!judge)
        return false;
    const char *device = kb_json_string(kb_judge_device(judge), "name", "");
    if (!known)
        kb_ledger_add_problem(ablation->ledger, source, language, device);
    g_autoptr(GError) cause = NULL;
    const char *before = kb_json_string(known, "device", device);
    return strcmp(before, device) == 0 ||
           kb_fail(&cause, KB_ERROR_INPUT,
                   "its runs of %s were timed on %s, so runs on %s would not compare", source->name,
                   before, device) ||
           refuse(ablation, cause, error);
}

bool kb_ablation_save(kb_ablation *ablation, GError **error)
{
    cJSON *grid = cJSON_CreateObject();
    kb_json_set(ablation->ledger, "latest", grid);
    g_autofree char *seed = g_strdup_printf("%" G_GUINT64_FORMAT, ablation->first_seed);
    cJSON_AddStringToObject(grid, "seed", seed);
    cJSON_AddNumberToObject(grid, "seeds", ablation->seeds);
    cJSON *problems = cJSON_AddArrayToObject(grid, "problems");
    KB_EACH(kb_source, source, ablation->sources)
        cJSON_AddItemToArray(problems, cJSON_CreateString(source->name));
    cJSON *policies = cJSON_AddArrayToObject(grid, "policies");
    KB_EACH(kb_arm, arm, ablation->arms)
        cJSON_AddItemToArray(policies, cJSON_CreateString(arm->name));
    return kb_ledger_write(ablation->folder, ablation->ledger, ablation->sources, ablation->arms,
                           error);
}

size_t kb_ablation_size(const kb_ablation *ablation)
{
    return (size_t)ablation->seeds * ablation->sources->len * ablation->arms->len;
}

kb_cell kb_ablation_cell(const kb_ablation *ablation, size_t number)
{
    size_t arms = ablation->arms->len, problems = ablation->sources->len;
    return (kb_cell){ablation->sources->pdata[number / arms % problems],
                     ablation->arms->pdata[number % arms],
                     ablation->first_seed + number / arms / problems};
}

char *kb_cell_name(kb_cell cell)
{
    g_autofree char *problem = kb_ledger_file_name(cell.source->name);
    g_autofree char *arm = kb_ledger_file_name(cell.arm->name);
    return g_strdup_printf("%s@%s@%" G_GUINT64_FORMAT, problem, arm, cell.seed);
}

kb_header kb_cell_header(const kb_ablation *ablation, kb_cell cell)
{
    kb_header header = kb_header_from(&ablation->options, cell.arm->name, 1);
    if (kb_arm_varies_width(cell.arm))
        header.width = cell.arm->policy->width;
    header.seed = NULL;
    return header;
}
