#include "agent/report/report.h"

#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "agent/report/html.h"
#include "common/each.h"
#include "common/text.h"

#include <sys/stat.h>

#define DEFAULT_FILE "kband-report.html"

static bool is_run(const char *folder)
{
    g_autofree char *database = g_build_filename(folder, "run.db", NULL);
    return g_file_test(database, G_FILE_TEST_EXISTS);
}

/* The runs in a folder of runs; else the operand itself, whose reader says what is wrong with it.
 */
static GPtrArray *runs_meant_by(const char *operand)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = is_run(operand) ? NULL : g_dir_open(operand, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(operand, name, NULL);
        /* A run that is still being made has a hidden name. */
        if (*name != '.' && is_run(path))
            g_ptr_array_add(runs, g_steal_pointer(&path));
    }
    if (!runs->len)
        g_ptr_array_add(runs, g_strdup(operand));
    g_ptr_array_sort(runs, kb_text_compare);
    return runs;
}

/* A run that is named twice must not have its cost counted twice. */
static GPtrArray *find_runs(char *const *operands)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    for (; *operands; operands++) {
        g_autoptr(GPtrArray) runs = runs_meant_by(*operands);
        KB_EACH(char, folder, runs) {
            char *real = realpath(folder, NULL);
            if (!real || g_hash_table_add(seen, real))
                g_ptr_array_add(folders, g_strdup(folder));
        }
    }
    return folders;
}

static bool check_destination(const char *path, bool chosen, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    /* The page is renamed into place, which would replace a link or a device itself. */
    if (!S_ISREG(status.st_mode))
        return kb_fail(error, KB_ERROR_INPUT, "%s is not a plain file; name one with --out", path);
    return chosen || kb_html_is_report(path) ||
           kb_fail(error, KB_ERROR_INPUT, "%s exists and is not a report; name a file with --out",
                   path);
}

static void print_result(const kb_report *report, const char *path, bool as_json)
{
    if (!as_json) {
        kb_print("%s: %u run%s", path, report->runs, report->runs == 1 ? "" : "s");
        return;
    }
    g_autoptr(cJSON) line = cJSON_CreateObject();
    cJSON_AddStringToObject(line, "report", path);
    cJSON_AddNumberToObject(line, "runs", report->runs);
    cJSON_AddNumberToObject(line, "unreadable", report->failures->len);
    kb_print_json(line);
}

bool kb_command_report(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    if (!options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT,
                       "name a run, or a folder of runs: kband report RUN...");
    /* From the settings, `out` is where runs go. */
    bool chosen = options->from_flag[KB_OPTION_OUT];
    const char *path = chosen ? options->values[KB_OPTION_OUT] : DEFAULT_FILE;
    if (!check_destination(path, chosen, error))
        return false;

    g_autoptr(GPtrArray) folders = find_runs(options->operands);
    g_autoptr(kb_report) report = kb_report_new(folders, session->cancel);
    if (g_cancellable_is_cancelled(session->cancel))
        return kb_fail(error, KB_ERROR_CANCELLED, "interrupted, so no report was written");
    KB_EACH(GError, failure, report->failures)
        kb_session_report(session, failure);
    if (!report->runs)
        return kb_fail(error, KB_ERROR_INPUT, "no run could be read, so no report was written");
    if (!kb_text_write(path, report->html->str, error))
        return false;
    print_result(report, path, options->values[KB_OPTION_JSON]);
    return true;
}
