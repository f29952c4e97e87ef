#include "agent/ablate/carry_out.h"
#include "agent/ablate/csv.h"
#include "agent/ablate/figures.h"
#include "agent/ablate/ledger.h"
#include "agent/ablate/table.h"
#include "agent/ablate/words.h"
#include "agent/cli/output.h"
#include "agent/cli/problems.h"
#include "agent/report/html.h"
#include "agent/run/lock.h"
#include "common/text.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum { MOST_PROMPTS_LISTED = 20 };

/* Where an ablation's files go, and the hold on them. */
typedef struct {
    char *folder, *lock_path;
    bool as_kept; /* The command named the folder, and no problems. */
    bool was_there;
    int lock_fd;
} place;

static void place_clear(place *where)
{
    /* A command that was refused leaves nothing behind. */
    if (where->lock_fd >= 0 && !kb_ledger_exists(where->folder)) {
        g_unlink(where->lock_path);
        if (!where->was_there)
            g_rmdir(where->folder);
    }
    if (where->lock_fd >= 0)
        close(where->lock_fd);
    g_free(where->folder);
    g_free(where->lock_path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place, place_clear)

static bool find_place(const kb_options *options, place *where, GError **error)
{
    char *const *operands = options->operands;
    const char *out = options->values[KB_OPTION_OUT];
    if (!*operands)
        return kb_fail(error, KB_ERROR_INPUT,
                       "name problems, or an ablation's folder: kband ablate PROBLEM...");
    where->as_kept = kb_ledger_exists(*operands);
    /* From the settings, `out` is where all runs go, and these would crowd out the others. */
    where->folder = where->as_kept                      ? g_strdup(*operands)
                    : options->from_flag[KB_OPTION_OUT] ? g_strdup(out)
                                                        : g_build_filename(out, "ablation", NULL);
    if (where->as_kept && (operands[1] || options->from_flag[KB_OPTION_OUT]))
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s is an ablation; name it alone, or name problems and give it as --out",
                       *operands);
    const char *csv = options->values[KB_OPTION_CSV], *page = options->values[KB_OPTION_PAGE];
    return (!csv || kb_check_destination(csv, "--csv", error)) &&
           (!page || kb_check_destination(page, "--page", error));
}

/* Two at once would each make the runs that are missing. */
static bool hold(place *where, GError **error)
{
    where->lock_path = g_build_filename(where->folder, "ablation.lock", NULL);
    where->was_there = g_file_test(where->folder, G_FILE_TEST_EXISTS);
    if (g_mkdir_with_parents(where->folder, 0777) == 0 &&
        (where->lock_fd = kb_lock_take(where->lock_path)) >= 0)
        return true;
    return kb_fail(error, KB_ERROR_MACHINE, "%s: %s", where->folder,
                   errno == EWOULDBLOCK ? "another kband is working on this ablation"
                                        : g_strerror(errno));
}

static void say_how_to_go_on(const cJSON *figures)
{
    int waiting = 0;
    const cJSON *policy = NULL, *prompt = NULL, *policies = kb_json_get(figures, "policies");
    cJSON_ArrayForEach(policy, policies) {
        const cJSON *prompts = kb_json_get(policy, "prompts");
        cJSON_ArrayForEach(prompt, prompts) {
            if (!waiting)
                kb_note("Waiting for replies. Save each beside its prompt, as ID.reply.md:");
            if (waiting++ < MOST_PROMPTS_LISTED)
                kb_note("  %s", prompt->valuestring);
        }
    }
    if (waiting > MOST_PROMPTS_LISTED)
        kb_note("  and %d more, which --json lists", waiting - MOST_PROMPTS_LISTED);
    g_autofree char *folder = kb_shell_word(kb_json_string(figures, "folder", ""));
    bool needs_command = strcmp(kb_json_string(figures, "model", ""), "command") == 0;
    if (kb_json_int(figures, "finished_runs", 0) < kb_json_int(figures, "planned_runs", 0))
        kb_note("To go on: kband ablate %s%s", folder, needs_command ? " --command CMD" : "");
}

static bool write_files(const kb_options *options, cJSON *figures, cJSON *words, GError **error)
{
    const char *csv_path = options->values[KB_OPTION_CSV];
    const char *page_path = options->values[KB_OPTION_PAGE];
    g_autofree char *csv = csv_path ? kb_csv_of(kb_json_get(figures, "policies")) : NULL;
    if (csv && !kb_text_write(csv_path, csv, error))
        return false;
    if (!page_path)
        return true;
    g_autoptr(GString) html = kb_html_new();
    cJSON_AddItemReferenceToObject(figures, "words", words);
    kb_html_add_index(html, figures);
    return kb_text_write(page_path, html->str, error);
}

static void print_figures(const kb_options *options, const cJSON *figures, const cJSON *words)
{
    if (!options->values[KB_OPTION_JSON]) {
        kb_table_print(figures, words);
        return;
    }
    const cJSON *each = NULL, *policies = kb_json_get(figures, "policies");
    const cJSON *cautions = kb_json_get(words, "cautions");
    cJSON_ArrayForEach(each, policies)
        kb_print_json(each);
    cJSON_ArrayForEach(each, cautions)
        kb_note("%s", each->valuestring);
}

/* Whatever keeps an ablation's runs from going on, those that are finished can be shown. */
static bool go_on(kb_session *session, kb_ablation *ablation, const place *where, GError **error)
{
    g_autoptr(GArray) outcomes = kb_outcomes_read(ablation);
    g_autoptr(GError) cause = NULL;
    bool ready = where->lock_fd >= 0 && kb_ablation_prepare(ablation, session, outcomes, &cause);
    if (cause && !where->as_kept)
        return kb_fail_with(error, cause);
    if (ready && kb_ablation_has_work(outcomes)) {
        kb_ablation_carry_out(ablation, session, outcomes, &cause);
        g_array_unref(outcomes);
        outcomes = kb_outcomes_read(ablation);
    }
    g_autoptr(cJSON) figures = kb_figures_of(ablation, outcomes), words = kb_words_for(figures);
    print_figures(session->options, figures, words);
    for (guint i = 0; i < outcomes->len; i++) {
        if (g_array_index(outcomes, kb_outcome, i).error)
            kb_session_report(session, g_array_index(outcomes, kb_outcome, i).error);
    }
    /* After a refusal the folder does not know what this command asked for. */
    if (cause)
        kb_session_report(session, cause);
    else
        say_how_to_go_on(figures);
    return write_files(session->options, figures, words, error);
}

bool kb_command_ablate(kb_session *session, GError **error)
{
    const kb_options *typed = session->options;
    g_auto(place) where = {.lock_fd = -1};
    if (!find_place(typed, &where, error))
        return false;
    bool is_new = !kb_ledger_exists(where.folder);
    g_autoptr(GError) busy = NULL;
    if (!hold(&where, &busy) && !where.as_kept)
        return kb_fail_with(error, busy);
    if (busy)
        kb_note("%s, so this only shows how it stands.", busy->message);
    g_autoptr(kb_ablation) ablation = kb_ablation_plan(session, where.folder, where.as_kept, error);
    if (!ablation)
        return false;
    if (is_new)
        kb_note_missing_model(typed);
    session->options = &ablation->options;
    bool shown = go_on(session, ablation, &where, error);
    session->options = typed;
    return shown;
}
