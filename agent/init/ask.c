#include "agent/init/ask.h"

#include "agent/cli/output.h"
#include "agent/cli/settings.h"
#include "agent/model/extract.h"
#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_SHOWN_BYTES = 100000 };

static bool is_at_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

/* NULL for an empty line, the end of input or Ctrl-C. */
static char *read_answer(GCancellable *cancel)
{
    GPollFD ready[2] = {{STDIN_FILENO, G_IO_IN, 0}};
    bool cancellable = g_cancellable_make_pollfd(cancel, &ready[1]);
    fputs("> ", stderr);
    TEMP_FAILURE_RETRY(g_poll(ready, 1 + cancellable, -1));
    if (cancellable)
        g_cancellable_release_fd(cancel);
    /* A terminal gives one line to a read. */
    char answer[4096] = "";
    if (g_cancellable_is_cancelled(cancel) || read(STDIN_FILENO, answer, sizeof answer - 1) < 0)
        return NULL;
    return *g_strstrip(answer) ? g_strdup(answer) : NULL;
}

const char *kb_ask_for_kernel(char *const *kernels, GCancellable *cancel)
{
    while (is_at_terminal()) {
        for (guint i = 0; kernels[i]; i++)
            kb_note("%3u  %s", i + 1, kernels[i]);
        kb_note("Which kernel? Give its number or its name.");
        g_autofree char *answer = read_answer(cancel);
        if (!answer)
            break;
        for (guint i = 0; kernels[i]; i++) {
            if (strcmp(answer, kernels[i]) == 0 ||
                g_ascii_string_to_unsigned(answer, 10, i + 1, i + 1, NULL, NULL))
                return kernels[i];
        }
    }
    return NULL;
}

void kb_ask_for_holes(kb_draft *draft, GCancellable *cancel)
{
    while (is_at_terminal()) {
        g_auto(GStrv) holes = kb_draft_holes(draft);
        g_autofree char *before = *holes ? kb_code_find("\\A(.*?)(?:" KB_HOLE ")", *holes) : NULL;
        if (!before)
            return;
        kb_note("%s\n%*s^ The file does not say. What goes here? (Enter leaves the rest open.)",
                *holes, (int)strlen(before), "");
        g_autofree char *answer = read_answer(cancel);
        if (!answer)
            return;
        g_autofree char *filled = g_strconcat(before, answer, *holes + strlen(before) + 1, NULL);
        g_autoptr(GError) error = NULL;
        if (g_str_has_prefix(filled, "case "))
            kb_draft_fill_sizes(draft, filled + strlen("case "), KB_FROM_USER);
        else if (!kb_draft_give(draft, filled, KB_FROM_USER, &error))
            kb_note("%s", error->message);
    }
}

struct kb_drafter {
    kb_model *model;
    GCancellable *cancel; /* Borrowed. */
    kb_caps left;
    double cost_usd;
};

static bool reserve(void *context, double least_usd, double *usd, GError **error)
{
    kb_drafter *drafter = context;
    if (drafter->left.cost_usd < least_usd)
        return kb_fail(error, KB_ERROR_MACHINE, "--max-cost leaves too little to ask the model");
    *usd = fmin(*usd, drafter->left.cost_usd);
    return true;
}

static void settle(void *context, G_GNUC_UNUSED double reserved_usd, double cost_usd)
{
    ((kb_drafter *)context)->left.cost_usd -= cost_usd;
}

static void note_retry(G_GNUC_UNUSED void *context, const char *cause, double wait_s)
{
    kb_note("%s; trying again in %.1f s", cause, wait_s);
}

kb_drafter *kb_drafter_new(const kb_options *options, GCancellable *cancel, GError **error)
{
    static const kb_purse purse = {reserve, settle};
    g_autofree kb_drafter *drafter = g_new(kb_drafter, 1);
    kb_caps caps = kb_option_caps(options, false);
    *drafter =
        (kb_drafter){NULL, cancel, {fmin(caps.cost_usd, INFINITY), fmin(caps.time_s, INFINITY)}, 0};
    kb_header header = {.model = options->values[KB_OPTION_MODEL],
                        .effort = options->values[KB_OPTION_EFFORT],
                        .max_tokens = kb_option_int(options, KB_OPTION_MAX_TOKENS, 0)};
    kb_model_settings settings =
        kb_model_settings_for(&header, options->values[KB_OPTION_COMMAND], caps, NULL);
    settings.purse = &purse;
    settings.context = drafter;
    settings.on_retry = note_retry;
    return (drafter->model = kb_model_new(&settings, error)) ? g_steal_pointer(&drafter) : NULL;
}

void kb_drafter_free(kb_drafter *drafter)
{
    kb_model_free(drafter->model);
    g_free(drafter);
}

double kb_drafter_cost_usd(const kb_drafter *drafter)
{
    return drafter->cost_usd;
}

typedef struct {
    const kb_drafter *drafter;
    GCancellable *stop, *answered;
} watch;

/* Stops the request at Ctrl-C or --max-time. */
static void *keep_watch(void *data)
{
    const watch *self = data;
    GPollFD events[2];
    bool cancellable = g_cancellable_make_pollfd(self->drafter->cancel, &events[1]);
    g_cancellable_make_pollfd(self->answered, &events[0]);
    int wait_ms = (int)CLAMP(self->drafter->left.time_s * 1e3, 0, G_MAXINT);
    TEMP_FAILURE_RETRY(g_poll(events, 1 + cancellable, wait_ms));
    g_cancellable_cancel(self->stop);
    g_cancellable_release_fd(self->answered);
    if (cancellable)
        g_cancellable_release_fd(self->drafter->cancel);
    return NULL;
}

static kb_reply *ask_in_time(kb_drafter *drafter, const kb_prompt *prompt, GError **error)
{
    g_autoptr(GCancellable) stop = g_cancellable_new(), answered = g_cancellable_new();
    g_autoptr(GTimer) timer = g_timer_new();
    watch state = {drafter, stop, answered};
    GThread *watcher = g_thread_new("watch", keep_watch, &state);
    kb_reply *reply = kb_model_ask(drafter->model, prompt, stop, error);
    bool is_late =
        !reply && g_cancellable_is_cancelled(stop) && !g_cancellable_is_cancelled(drafter->cancel);
    g_cancellable_cancel(answered);
    g_thread_join(watcher);
    drafter->left.time_s -= g_timer_elapsed(timer, NULL);
    if (is_late) {
        g_clear_error(error);
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "the model had not replied at --max-time");
    }
    return reply;
}

/* The function, those that call it directly or not, and what all of them need. */
static char *context_of(const kb_outline *outline, const char *function)
{
    g_autoptr(GString) callers = g_string_new(function), script = g_string_new(NULL);
    KB_EACH(kb_item, item, outline->items) {
        g_autofree char *pattern = g_strdup_printf("\\b(%s)\\b", callers->str);
        if (callers->len > 1000 || !kb_code_has(pattern, item->code))
            continue;
        if (item->kind == KB_ITEM_FUNCTION && item->names->len)
            g_string_append_printf(callers, "|%s", kb_item_name(item));
        else if (outline->language == KB_LANGUAGE_PYTHON)
            g_string_append_printf(script, "%s\n", item->text);
    }
    g_string_append_printf(callers, " %s", script->str);
    g_autofree char *needed = kb_excerpt(outline, callers->str, false, NULL);
    g_autofree char *whole = g_strconcat(needed, script->str, NULL);
    /* Headers come first, and matter least. */
    return g_utf8_make_valid(whole + strlen(whole) - MIN(strlen(whole), MAX_SHOWN_BYTES), -1);
}

bool kb_drafter_ask(kb_drafter *drafter, const kb_outline *outline, kb_draft *draft,
                    const char *fault, GError **error)
{
    g_autofree char *system = kb_asset_customised("prompts/init.md", error);
    g_autofree char *code = context_of(outline, draft->function), *lines = kb_draft_lines(draft);
    g_autofree char *user = g_strdup_printf(
        "# The code\n\n`````\n%s`````\n\n# The lines for `%s`\n\n```\n%s```\n%s%s\n", code,
        draft->function, lines, fault ? "\n# Why your last reply failed\n\n" : "",
        fault ? fault : "");
    g_autoptr(kb_reply) reply =
        system ? ask_in_time(drafter, &(kb_prompt){system, user}, error) : NULL;
    if (!reply)
        return false;
    drafter->cost_usd += reply->cost_usd;
    /* Extraction passes over a block with no code, so each line is made to look like some. */
    g_autofree char *bare = kb_code_replace("^[ \\t]*(//|#)[ \\t]*kband:", reply->text, "kband:");
    g_autofree char *block = kb_reply_extract(bare, error);
    g_autofree char *marker = g_strdup_printf("%s kband:", kb_language_comment(draft->language));
    g_autofree char *marked = block ? kb_code_replace("^kband:", block, marker) : NULL;
    return marked && kb_draft_give(draft, marked, KB_FROM_MODEL, error);
}
