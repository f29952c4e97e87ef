#include "agent/report/report.h"

#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "agent/report/html.h"
#include "agent/run/find.h"
#include "common/each.h"
#include "common/text.h"

#define DEFAULT_FILE "kband-report.html"

static bool check_destination(const char *path, bool chosen, GError **error)
{
    if (!kb_check_destination(path, "--out", error))
        return false;
    return chosen || !g_file_test(path, G_FILE_TEST_EXISTS) || kb_html_is_report(path) ||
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

    g_autoptr(GPtrArray) folders = kb_find_runs(options->operands);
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
