#include "agent/daemon/hook.h"

#include "agent/cli/progress.h"
#include "agent/model/command.h"
#include "agent/model/providers.h"
#include "agent/run/summary.h"

enum { TIME_LIMIT_S = 600 };

void kb_hook_run(const char *command, const char *folder, GCancellable *cancel)
{
    g_autoptr(cJSON) summary = kb_summary_read(folder, NULL);
    if (!summary)
        return;
    g_autofree char *json = kb_json_print(summary), *input = g_strconcat(json, "\n", NULL);
    g_autofree char *run = g_shell_quote(folder), *script = g_shell_quote(command);
    g_autofree char *state = g_shell_quote(kb_json_string(summary, "state", ""));
    g_autofree char *line =
        g_strdup_printf("KBAND_RUN=%s KBAND_STATE=%s exec timeout -k 5 %d /bin/sh -c %s", run,
                        state, TIME_LIMIT_S, script);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    if (kb_command_run(line, input, output, cancel, &cause))
        return;
    g_auto(GStrv) keys = kb_keys_read();
    g_autofree char *message = kb_keys_blank(keys, cause->message, -1);
    kb_tell(folder, "  --on-end: %.500s", message);
}
