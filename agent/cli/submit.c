#include "agent/cli/problems.h"
#include "agent/cli/progress.h"
#include "agent/cli/settings.h"
#include "agent/daemon/presence.h"
#include "agent/daemon/queue.h"
#include "agent/run/find.h"
#include "agent/run/log.h"
#include "agent/run/summary.h"

/* A command runs where it was typed, wherever the daemon is. */
static char *command_for(const kb_options *options, const kb_run *run)
{
    const char *command = options->values[KB_OPTION_COMMAND];
    g_autofree char *here = g_get_current_dir(), *quoted = g_shell_quote(here);
    return command && kb_run_uses(run, "command")
               ? g_strdup_printf("cd %s || exit\n%s", quoted, command)
               : NULL;
}

static bool enqueue(const kb_options *options, const char *folder, kb_account *queue,
                    GError **error)
{
    g_autoptr(kb_run) run = kb_run_open(folder, error);
    if (!run || !kb_apply_flags(options, run, error))
        return false;
    kb_model_settings settings =
        kb_model_settings_for(run->header, NULL, kb_account_balance(run->account).caps, queue);
    if (kb_is_asked(settings.name) && !kb_model_check(&settings, error))
        return false;
    if (kb_search_is_over(run))
        return kb_fail(error, KB_ERROR_INPUT, "%s is done; a higher --budget extends it", folder);
    if (!kb_account_save(run->account, error) || !kb_run_set_state(run, "waiting", error))
        return false;
    kb_summary_save(run);
    kb_log_add(folder, "queued");
    g_clear_pointer(&run->store, kb_store_close);
    g_autofree char *command = command_for(options, run);
    if (!kb_queue_add(folder, command, error))
        return false;
    g_autoptr(cJSON) summary = kb_summary_of(run);
    cJSON_ReplaceItemInObject(summary, "state", cJSON_CreateString("queued"));
    if (options->values[KB_OPTION_JSON])
        kb_print_json(summary);
    else
        kb_print("%s", run->folder);
    return true;
}

bool kb_command_submit(kb_session *session, GError **error)
{
    char **operands = session->options->operands;
    g_autoptr(kb_account) queue = kb_queue_make(error) ? kb_queue_account(error) : NULL;
    if (!queue)
        return false;
    bool are_runs = *operands && kb_is_run_folder(*operands);
    g_auto(GStrv) folders = are_runs ? g_strdupv(operands) : kb_create_runs(session, queue, error);
    if (!folders)
        return false;
    for (GStrv folder = folders; *folder; folder++) {
        g_autoptr(GError) cause = NULL;
        if (!enqueue(session->options, *folder, queue, &cause))
            kb_session_report(session, cause);
    }
    if (session->options->from_flag[KB_OPTION_DEVICE])
        kb_note("The daemon's own --device says where queued runs go.");
    g_autofree char *host = NULL;
    if (!kb_presence_find(&host))
        kb_note("No daemon is running. To start one: kband daemon --detach");
    return true;
}
