#include "agent/cli/progress.h"
#include "agent/cli/session.h"
#include "agent/daemon/queue.h"
#include "agent/model/cancel.h"
#include "agent/run/log.h"
#include "agent/run/summary.h"

#include <stdio.h>

#define WATCH_EVERY_S 0.25

static void print_part(const kb_session *session, const char *name, const char *text)
{
    if (!text)
        return;
    g_autoptr(cJSON) line = cJSON_CreateObject();
    cJSON_AddStringToObject(line, name, text);
    if (session->options->values[KB_OPTION_JSON])
        kb_print_json(line);
    else if (strcmp(name, "line") == 0)
        kb_print("%s", text);
    else
        kb_print("== %s\n%s", name, text);
}

static bool print_step(const kb_session *session, const char *folder, int id, GError **error)
{
    g_autoptr(kb_run) run = kb_run_read(folder, error);
    if (!run)
        return false;
    if ((guint)id > run->attempts->len)
        return kb_fail(error, KB_ERROR_INPUT, "%s has no step %d; it has %u", folder, id,
                       run->attempts->len);
    const kb_attempt *attempt = run->attempts->pdata[id - 1];
    const kb_candidate *child =
        attempt->candidate >= 0 ? run->candidates->pdata[attempt->candidate] : NULL;
    g_autofree char *verdict =
        !child ? NULL
        : kb_verdict_is_ok(child->verdict)
            ? kb_describe_speed(child->verdict)
            : g_strconcat(kb_json_string(child->verdict, "verdict", ""), ": ",
                          kb_json_string(child->verdict, "message", ""), NULL);
    print_part(session, "prompt", attempt->prompt);
    print_part(session, attempt->kind == KB_EDIT ? "edit" : "reply", attempt->reply);
    print_part(session, "verdict", verdict);
    return true;
}

/* Prints the whole lines from `*offset` on. */
static void print_new_lines(const kb_session *session, const char *folder, long *offset)
{
    g_autofree char *path = kb_log_path(folder), *line = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    fseek(file, *offset, SEEK_SET);
    size_t room = 0;
    for (ssize_t size; (size = getline(&line, &room, file)) > 0 && line[size - 1] == '\n';) {
        *offset += size;
        print_part(session, "line", g_strchomp(line));
    }
    fclose(file);
}

bool kb_command_logs(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    const char *folder = options->operands[0];
    if (!folder || options->operands[1])
        return kb_fail(error, KB_ERROR_INPUT, "name one run folder: kband logs RUN");
    if (options->values[KB_OPTION_STEP])
        return print_step(session, folder, kb_option_int(options, KB_OPTION_STEP, 0), error);
    g_autoptr(cJSON) summary = kb_summary_read(folder, error);
    if (!summary)
        return false;
    long offset = 0;
    for (bool goes_on = true; goes_on;) {
        goes_on = options->values[KB_OPTION_WATCH] &&
                  (kb_queue_find(folder) <= KB_ACTIVE || kb_run_is_at_work(folder));
        print_new_lines(session, folder, &offset);
        goes_on = goes_on && kb_pause(WATCH_EVERY_S, session->cancel);
    }
    if (!offset)
        kb_note("Nothing is logged for %s; --step N shows a step.", folder);
    return true;
}
