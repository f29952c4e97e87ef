#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "agent/cli/settings.h"
#include "agent/init/ask.h"
#include "agent/init/build.h"
#include "agent/init/describe.h"
#include "agent/init/outlook.h"
#include "agent/search/tune.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"

typedef struct {
    kb_session *session;
    kb_draft *draft;
    kb_project *project;
    kb_outline *outline;
    kb_source *source; /* The draft as it was last judged... */
    kb_judge *judge;
    cJSON *verdict; /* ...and its verdict, if that was `ok`. */
    cJSON *result;
} job;

static void job_clear(job *self)
{
    g_clear_pointer(&self->draft, kb_draft_free);
    g_clear_pointer(&self->outline, kb_outline_free);
    g_clear_pointer(&self->project, kb_project_free);
    g_clear_pointer(&self->source, kb_source_free);
    cJSON_Delete(self->verdict);
    cJSON_Delete(self->result);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(job, job_clear)

static void warn(job *self, const char *text)
{
    cJSON_AddItemToArray(kb_json_get(self->result, "warnings"), cJSON_CreateString(text));
}

static bool choose_function(job *self, GError **error)
{
    const char *name = self->session->options->values[KB_OPTION_KERNEL], *file = self->draft->file;
    g_auto(GStrv) kernels = kb_list_kernels(self->outline);
    if (!name && *kernels)
        name = kernels[1] ? kb_ask_for_kernel(kernels, self->session->cancel) : *kernels;
    if (name && (self->draft->function = g_strdup(kb_find_entry(self->outline, name))))
        return true;
    g_autofree char *list = g_strjoinv("\n  ", kernels);
    cJSON_AddItemToObject(
        self->result, "kernels",
        cJSON_CreateStringArray((const char *const *)kernels, (int)g_strv_length(kernels)));
    if (name)
        return kb_fail(error, KB_ERROR_INPUT, "%s has no `%s` that kband can launch or call%s%s",
                       file, name, *list ? "; it has:\n  " : "", list);
    return kb_fail(error, KB_ERROR_INPUT, "%s has %s; name %s with --kernel%s%s", file,
                   *list ? "several kernels" : "no kernel that kband can see",
                   *list ? "one" : "a function", *list ? ":\n  " : "", list);
}

/* Until the function is known, any name in the right folder serves. */
static void place_problem(const kb_options *options, kb_draft *draft)
{
    const char *out = options->from_flag[KB_OPTION_OUT] ? options->values[KB_OPTION_OUT] : NULL;
    kb_language language;
    g_autofree char *beside = g_path_get_dirname(draft->file);
    g_autofree char *name = g_strconcat(draft->function ? draft->function : "problem",
                                        KB_PROBLEM_MARK, kb_language_suffix(draft->language), NULL);
    g_free(draft->path);
    if (draft->in_place || (out && kb_language_of(out, &language, NULL)))
        draft->path = g_strdup(draft->in_place ? draft->file : out);
    else
        draft->path = out || strchr(draft->file, '/')
                          ? g_build_filename(out ? out : beside, name, NULL)
                          : g_strdup(name);
}

static bool check_place(const kb_draft *draft, GError **error)
{
    kb_language language;
    if (!kb_language_of(draft->path, &language, error))
        return false;
    if (language != draft->language)
        return kb_fail(error, KB_ERROR_INPUT, "--out must be a folder, or end in %s",
                       kb_language_suffix(draft->language));
    return draft->in_place ||
           !g_file_test(draft->path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s exists; edit it and run `kband judge` on it, remove it, or give --out",
                   draft->path);
}

static void add_code(job *self, const char *text)
{
    kb_draft *draft = self->draft;
    g_autofree char *origin = kb_draft_relative(draft, draft->file);
    g_autofree char *needed = kb_excerpt(self->outline, draft->function, false, NULL);
    bool python = draft->language == KB_LANGUAGE_PYTHON;
    draft->code = draft->in_place ? g_strdup(text)
                  : python        ? g_strconcat("\n", needed, NULL)
                                  : g_strdup_printf("#include \"%s\"\n", origin);
    if (python && !draft->in_place)
        kb_draft_add(draft, NULL, "origin %s", origin);
    g_autofree char *symbol = kb_code_find("__constant__[^=;]*?(\\w+)\\s*(?:\\[[^=;]*)?;", needed);
    g_autofree char *warning =
        g_strdup_printf("`%s` holds zeros unless the problem's call fills it; give --kernel a host "
                        "function that fills it and launches",
                        symbol ? symbol : "");
    if (symbol && !strstr(needed, "cudaMemcpyToSymbol"))
        warn(self, warning);
}

static bool read_file(job *self, const char *file, GError **error)
{
    const kb_options *options = self->session->options;
    kb_language language = g_str_has_suffix(file, ".h") ? KB_LANGUAGE_C : KB_LANGUAGE_CUDA;
    if (!kb_code_has("\\.(h|cuh)$", file) && !kb_language_of(file, &language, error))
        return false;
    g_autofree char *text = kb_text_read(file, error),
                    *absolute = g_canonicalize_filename(file, NULL);
    g_autoptr(GPtrArray) present = text ? kb_directives_read(file, text, error) : NULL;
    if (!present)
        return false;
    if (present->len)
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s has kband: lines already; run `kband judge` on it", file);
    kb_draft *draft = self->draft = kb_draft_new(
        strstr(text, "__global__") && language == KB_LANGUAGE_C ? KB_LANGUAGE_CUDA : language,
        file);
    draft->in_place = options->values[KB_OPTION_IN_PLACE];
    place_problem(options, draft);
    const char *given = options->values[KB_OPTION_LINE] ? options->values[KB_OPTION_LINE] : "";
    g_autofree char *for_compiler =
        kb_code_replace("(?i)^(?!\\W*(kband\\W+)?(include|define|flags)\\b).*", given, "");
    if (!kb_draft_give(draft, for_compiler, KB_FROM_USER, error) ||
        (language != KB_LANGUAGE_PYTHON && !(self->project = kb_find_build(draft, text, error))))
        return false;
    self->outline = kb_outline_new(absolute, text, draft->language, self->project);
    if (!choose_function(self, error))
        return false;
    place_problem(options, draft);

    add_code(self, text);
    kb_describe(self->outline, draft);
    return check_place(draft, error) && kb_draft_give(draft, given, KB_FROM_USER, error);
}

static bool judge_as_it_is(job *self, GError **error)
{
    g_clear_pointer(&self->verdict, cJSON_Delete);
    g_clear_pointer(&self->source, kb_source_free);
    g_auto(GStrv) holes = kb_draft_holes(self->draft);
    g_autofree char *list = g_strjoinv("\n  ", holes), *text = kb_draft_text(self->draft);
    if (*holes)
        return kb_fail(error, KB_ERROR_INPUT,
                       "fill in each `?` of these lines in %s, and run `kband judge` on it:\n  %s",
                       self->draft->path, list);
    if (!(self->source = kb_source_import(self->draft->path, text, NULL, error)) ||
        !(self->judge = kb_session_open(self->session, self->source, NULL, error)))
        return false;
    kb_request request = {.file = self->draft->path, .source = text, .own = true};
    g_autoptr(cJSON) verdict = kb_judge_evaluate(self->judge, &request, error);
    if (verdict && !kb_verdict_is_ok(verdict))
        return kb_fail(error, KB_ERROR_INPUT, "%s: %s\n  %s", request.file,
                       kb_json_string(verdict, "verdict", ""),
                       kb_json_string(verdict, "message", ""));
    return (self->verdict = g_steal_pointer(&verdict)) != NULL;
}

/* Only running tells that a kernel leaves a border or padding alone. */
static bool judge_draft(job *self, GError **error)
{
    g_autoptr(GError) fault = NULL;
    if (judge_as_it_is(self, &fault))
        return true;
    g_autofree char *name = kb_code_find("the reference leaves (\\w+).* unwritten", fault->message);
    if (!name || self->draft->language == KB_LANGUAGE_PYTHON ||
        !kb_draft_keep_contents(self->draft, name))
        return kb_fail_with(error, fault);
    g_autofree char *warning = g_strdup_printf("`%s` is not written in full, so it is `inout`; if "
                                               "it should be, check its shape and the grid",
                                               name);
    warn(self, warning);
    return judge_draft(self, error);
}

/* The model gets a second try, with the first one's fault. */
static bool judge_with_model(job *self, GError **error)
{
    g_autoptr(kb_drafter) drafter =
        kb_drafter_new(self->session->options, self->session->cancel, error);
    g_autoptr(GError) fault = NULL;
    for (int try = 0; drafter && try < 2; try++) {
        g_autofree char *last = fault ? g_strdup(fault->message) : NULL;
        g_clear_error(&fault);
        kb_note("Asking the model%s.", last ? " again" : " for what the file does not say");
        bool replied = kb_drafter_ask(drafter, self->outline, self->draft, last, &fault);
        kb_json_set(self->result, "cost_usd", cJSON_CreateNumber(kb_drafter_cost_usd(drafter)));
        if ((replied && judge_draft(self, &fault)) || kb_error_code_of(fault) == KB_ERROR_MACHINE ||
            kb_error_code_of(fault) == KB_ERROR_CANCELLED)
            break;
    }
    g_autofree char *lines = kb_draft_lines(self->draft);
    if (strstr(lines, KB_DRAFTED))
        warn(self, "read the lines that the model drafted: the judge cannot tell whether they are "
                   "what you mean");
    return drafter && (!fault || kb_fail_with(error, fault));
}

/* A baseline at a poor block size would flatter every rewrite. */
static bool make_fastest_default(job *self, GError **error)
{
    const kb_problem *problem = self->source->problem;
    g_auto(kb_tuning) tuning = {.most_trials = KB_FULL_TUNING_TRIALS};
    if (!kb_tune(self->judge, problem,
                 (kb_request){.file = problem->file, .source = problem->text, .own = true}, &tuning,
                 error))
        return false;
    if (!tuning.source)
        return true;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, g_free, true);
    kb_code_find_all("^(\\W*kband: (?:tune|pick) .*)", tuning.source, lines);
    g_autofree char *tuned = g_strjoinv("\n", (char **)lines->pdata);
    return kb_draft_give(self->draft, tuned, KB_FROM_TUNING, error) && judge_draft(self, error);
}

static bool complete(job *self, GError **error)
{
    const kb_options *options = self->session->options;
    kb_ask_for_holes(self->draft, self->session->cancel);
    if (g_cancellable_is_cancelled(self->session->cancel))
        return kb_fail(error, KB_ERROR_CANCELLED, "interrupted");
    g_auto(GStrv) holes = kb_draft_holes(self->draft);
    bool drafts = *holes && kb_is_asked(options->values[KB_OPTION_MODEL]);
    (drafts ? judge_with_model : judge_draft)(self, error);
    return self->verdict && make_fastest_default(self, error) &&
           kb_outlook(options, self->source, kb_judge_device(self->judge), self->verdict,
                      self->result, error);
}

static char *next_command(const job *self, bool judged)
{
    static const char *const kept[] = {[KB_OPTION_BUDGET] = "budget",
                                       [KB_OPTION_MODEL] = "model",
                                       [KB_OPTION_DEVICE] = "device",
                                       [KB_OPTION_PYTHON] = "python"};
    const kb_options *options = self->session->options;
    GString *command = g_string_new(judged ? "kband optimize" : "kband judge");
    for (int i = -1; i < (int)G_N_ELEMENTS(kept); i++) {
        if (i >= 0 && (!kept[i] || !options->from_flag[i] || (!judged && i < KB_OPTION_DEVICE)))
            continue;
        const char *word = i < 0 ? self->draft->path : options->values[i];
        g_autofree char *quoted = kb_shell_word(word);
        g_string_append_printf(command, "%s%s %s", i < 0 ? "" : " --", i < 0 ? "" : kept[i],
                               quoted);
    }
    return g_string_free(command, false);
}

static void report(job *self, bool judged)
{
    const kb_draft *draft = self->draft;
    bool on_gpu = draft->language != KB_LANGUAGE_C && !kb_session_wants_cpu(self->session);
    g_autofree char *small =
        self->source ? kb_why_too_small(self->source->problem, on_gpu, self->verdict) : NULL;
    if (small)
        warn(self, small);
    g_autofree char *lines = g_strchomp(kb_draft_lines(draft)), *next = next_command(self, judged);
    g_auto(GStrv) holes = kb_draft_holes(draft);
    cJSON_AddStringToObject(self->result, "problem", draft->path);
    cJSON_AddStringToObject(self->result, "kernel", draft->function);
    cJSON_AddStringToObject(self->result, "lines", lines);
    cJSON_AddItemToObject(
        self->result, "missing",
        cJSON_CreateStringArray((const char *const *)holes, (int)g_strv_length(holes)));
    cJSON_AddStringToObject(self->result, "next", next);
    if (self->session->options->values[KB_OPTION_JSON])
        return;
    kb_print("%s %s:\n\n%s\n", draft->in_place ? "Added to" : "Wrote", draft->path, lines);
    const cJSON *warning = NULL, *warnings = kb_json_get(self->result, "warnings");
    cJSON_ArrayForEach(warning, warnings)
        kb_note("warning: %s", warning->valuestring);
    if (judged)
        kb_print_outlook(self->result);
    kb_print("next:  %s", next);
}

static bool initialise(job *self, const char *file, GError **error)
{
    if (!read_file(self, file, error))
        return false;
    g_autoptr(GError) fault = NULL;
    bool judged = complete(self, &fault);
    if (!judged && kb_error_code_of(fault) == KB_ERROR_CANCELLED)
        return kb_fail_with(error, fault);
    if (!kb_draft_write(self->draft, error))
        return false;
    report(self, judged);
    if (!judged && kb_error_code_of(fault) == KB_ERROR_MACHINE)
        g_prefix_error(&fault, "the problem is written but not judged: ");
    return judged || kb_fail_with(error, fault);
}

bool kb_command_init(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    if (!options->operands[0] || options->operands[1])
        return kb_fail(error, KB_ERROR_INPUT, "name one file: kband init FILE [--kernel NAME]");
    if (options->values[KB_OPTION_IN_PLACE] && options->from_flag[KB_OPTION_OUT])
        return kb_fail(error, KB_ERROR_INPUT, "give --in-place or --out, not both");
    g_auto(job) self = {session, .result = cJSON_CreateObject()};
    cJSON_AddArrayToObject(self.result, "warnings");
    g_autoptr(GError) fault = NULL;
    bool done = initialise(&self, options->operands[0], &fault);
    cJSON_AddBoolToObject(self.result, "judged", done);
    cJSON_AddStringToObject(self.result, "message", done ? "" : fault->message);
    if (options->values[KB_OPTION_JSON])
        kb_print_json(self.result);
    return done || kb_fail_with(error, fault);
}
