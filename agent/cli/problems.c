#include "agent/cli/problems.h"

#include "agent/cli/load.h"
#include "agent/cli/output.h"
#include "agent/cli/settings.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/problem/plan.h"

static GStrv problems_here(void)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, NULL, true);
    g_autoptr(GDir) dir = g_dir_open(".", 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        kb_language language;
        g_autofree char *text =
            kb_language_of(name, &language, NULL) ? kb_text_read(name, NULL) : NULL;
        if (text && g_regex_match_simple("kband\\s*:\\s*case\\b", text, G_REGEX_CASELESS, 0))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, kb_text_compare);
    return (GStrv)g_ptr_array_free(names, false);
}

static kb_source *choose_example(kb_session *session, GError **error)
{
    const char *device = session->options->values[KB_OPTION_DEVICE];
    bool wants_cpu = kb_session_wants_cpu(session);
    g_autoptr(GError) why_not = NULL;
    bool has_gpu = !wants_cpu && kb_session_judge(session, KB_LANGUAGE_CUDA, &why_not);
    if (why_not && (device || kb_error_code_of(why_not) != KB_ERROR_MACHINE)) {
        g_propagate_error(error, g_steal_pointer(&why_not));
        return NULL;
    }
    kb_note("No problem was named and none is in this folder, so this is a bundled example: %s.",
            has_gpu ? "SwiGLU in CUDA" : "a matrix product in C, on the CPU");
    if (why_not)
        kb_note("A GPU would add CUDA kernels, with hardware counters to guide the search (%s).",
                why_not->message);
    return kb_source_example(has_gpu ? KB_LANGUAGE_CUDA : KB_LANGUAGE_C);
}

static bool check_knob_strategies(const kb_problem *problem, const kb_policy *policy,
                                  GError **error)
{
    g_autoptr(kb_plan) plan =
        kb_plan_parse(problem, problem->file, problem->text, problem->language, NULL);
    KB_EACH(kb_knob, knob, plan->knobs) {
        if (knob->strategy && kb_policy_find_strategy(policy, knob->strategy) < 0)
            return kb_fail(error, KB_ERROR_INPUT,
                           "%s:%d: unknown strategy `%s`; the built-in ones are tiling, "
                           "vectorization, fusion, pipeline, reordering, layout and redesign",
                           problem->file, knob->directive->line, knob->strategy);
    }
    return true;
}

GPtrArray *kb_gather_problems(kb_session *session, const kb_policy *policy, bool vet,
                              GError **error)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(kb_source_free);
    char **named = session->options->operands;
    g_auto(GStrv) paths = *named ? g_strdupv(named) : problems_here();
    if (!*named && *paths) {
        g_autofree char *list = g_strjoinv(", ", paths);
        kb_note("No problem was named, so these are the ones in this folder: %s.", list);
    }
    for (guint i = 0, count = MAX(g_strv_length(paths), 1); i < count; i++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(kb_source) source =
            *paths ? kb_session_load(session, paths[i], &cause) : choose_example(session, &cause);
        if (source && (!source->problem->task || kb_session_open(session, source, NULL, &cause)))
            g_ptr_array_add(sources, g_steal_pointer(&source));
        else if (kb_is_broken_task(cause))
            kb_session_report(session, cause);
        else if (!kb_fail_with(error, cause))
            return NULL;
    }
    KB_EACH(kb_source, source, sources) {
        if (!check_knob_strategies(source->problem, policy, error) ||
            (vet && !source->problem->task && !kb_session_open(session, source, NULL, error)))
            return NULL;
    }
    return g_steal_pointer(&sources);
}

bool kb_choose_language(const kb_session *session, const kb_problem *problem, const char **language,
                        GError **error)
{
    const char *wanted = session->options->values[KB_OPTION_LANGUAGE];
    bool on_cpu = problem->language == KB_LANGUAGE_C ||
                  (problem->language == KB_LANGUAGE_PYTHON && kb_session_wants_cpu(session));
    *language = problem->language == KB_LANGUAGE_C ? NULL : on_cpu ? "pytorch" : wanted;
    return !on_cpu || !session->options->from_flag[KB_OPTION_LANGUAGE] ||
           kb_fail(error, KB_ERROR_INPUT, "%s runs on the CPU, and --language %s needs a GPU",
                   problem->file, wanted);
}

kb_header kb_header_from(const kb_options *options, char *policy_name, int width)
{
    return (kb_header){.policy = policy_name,
                       .model = options->values[KB_OPTION_MODEL],
                       .effort = options->values[KB_OPTION_EFFORT],
                       .max_tokens = kb_option_int(options, KB_OPTION_MAX_TOKENS, 0),
                       .budget = kb_option_int(options, KB_OPTION_BUDGET, 0),
                       .width = kb_option_int(options, KB_OPTION_WIDTH, width),
                       .seed = options->values[KB_OPTION_SEED]};
}

bool kb_check_model(const kb_options *options, kb_account *queue, GError **error)
{
    kb_header header = kb_header_from(options, NULL, 1);
    kb_model_settings settings = kb_model_settings_for(&header, options->values[KB_OPTION_COMMAND],
                                                       kb_option_caps(options, false), queue);
    if (!kb_is_asked(settings.name))
        return true;
    g_autoptr(kb_model) model = queue ? NULL : kb_model_new(&settings, error);
    return queue ? kb_model_check(&settings, error) : model != NULL;
}

void kb_note_missing_model(const kb_options *options)
{
    if (strcmp(options->values[KB_OPTION_MODEL], "none") == 0 &&
        !options->from_flag[KB_OPTION_MODEL])
        kb_note(
            "No model is configured, so kband only tunes the knobs that a file declares. A model "
            "would rewrite the kernel itself: add, say, `--model openai/NAME` and set "
            "OPENAI_API_KEY.");
}

char *kb_create_run(const kb_options *options, const kb_source *source, GHashTable *method,
                    const char *language, const kb_header *header, GError **error)
{
    g_autoptr(GHashTable) own = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter files;
    g_hash_table_iter_init(&files, method);
    for (void *path, *text; g_hash_table_iter_next(&files, &path, &text);)
        g_hash_table_insert(own, g_strdup(path), g_strdup(text));
    /* In the policy, so that a run stays in its language and on its kind of device. */
    if (language)
        kb_method_set(own, "language", language);
    return kb_run_create(options->values[KB_OPTION_OUT], source, own, header,
                         kb_option_caps(options, false), error);
}

GStrv kb_create_runs(kb_session *session, kb_account *queue, GError **error)
{
    const kb_options *options = session->options;
    g_autoptr(GHashTable) method = kb_method_gather(options->values[KB_OPTION_POLICY], error);
    g_autoptr(kb_policy) policy = method ? kb_policy_parse(method, error) : NULL;
    g_autoptr(GPtrArray) sources = policy && kb_check_model(options, queue, error)
                                       ? kb_gather_problems(session, policy, !queue, error)
                                       : NULL;
    if (!sources)
        return NULL;
    kb_note_missing_model(options);

    g_autofree char *policy_name = g_path_get_basename(options->values[KB_OPTION_POLICY]);
    kb_header header = kb_header_from(options, policy_name, policy->width);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_null_terminated(1, g_free, true);
    KB_EACH(kb_source, source, sources) {
        const char *language = NULL;
        char *folder = kb_choose_language(session, source->problem, &language, error)
                           ? kb_create_run(options, source, method, language, &header, error)
                           : NULL;
        if (!folder)
            return NULL;
        g_ptr_array_add(folders, folder);
    }
    return (GStrv)g_ptr_array_free(g_steal_pointer(&folders), false);
}
