#include "agent/daemon/daemon.h"
#include "agent/cli/progress.h"
#include "agent/cli/settings.h"
#include "agent/cli/signals.h"
#include "agent/daemon/presence.h"
#include "agent/daemon/queue.h"
#include "agent/run/summary.h"
#include "common/assets.h"
#include "profiler/process/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

enum { STOP_POLL_MS = 20, ARENAS = 2 };

static bool stop_daemon(GError **error)
{
    g_autofree char *host = NULL;
    int pid = kb_presence_find(&host);
    if (!pid) {
        kb_note("No daemon is running.");
        return true;
    }
    if (strcmp(host, g_get_host_name()) != 0)
        return kb_fail(error, KB_ERROR_MACHINE, "the daemon runs on %s; stop it there", host);
    if (kill(pid, SIGTERM) != 0)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot stop process %d: %s", pid,
                       g_strerror(errno));
    do {
        g_clear_pointer(&host, g_free);
        g_usleep(STOP_POLL_MS * G_TIME_SPAN_MILLISECOND);
    } while (kb_presence_find(&host) == pid);
    return true;
}

/* While the user is still there to be told. */
static bool check_prices(kb_account *account, GError **error)
{
    bool capped = isfinite(kb_account_balance(account).caps.cost_usd);
    g_auto(GStrv) folders = kb_queue_list(KB_QUEUED, KB_HELD);
    for (GStrv folder = folders; capped && *folder; folder++) {
        g_autoptr(cJSON) summary = kb_summary_read(*folder, NULL);
        kb_model_settings settings = {.name = kb_json_string(summary, "model", "none"),
                                      .capped = true};
        if (kb_is_asked(settings.name) && !kb_model_check(&settings, error)) {
            g_prefix_error(error, "%s: ", *folder);
            return false;
        }
    }
    return true;
}

/* Sets `*is_daemon` in the child only. */
static bool detach(bool *is_daemon, GError **error)
{
    g_autofree char *home = kb_home_folder(), *path = g_build_filename(home, "daemon.log", NULL);
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    pid_t child = log >= 0 ? fork() : -1;
    if (child < 0)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot detach to %s: %s", path, g_strerror(errno));
    *is_daemon = child == 0;
    if (*is_daemon) {
        setsid();
        freopen("/dev/null", "r", stdin);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    } else if (kb_presence_announce(child, error)) {
        kb_note("The daemon is process %d, and writes to %s. To stop it: kband daemon --stop",
                child, path);
    } else {
        kill(child, SIGTERM);
    }
    close(log);
    return !*error;
}

static bool serve(kb_session *session, kb_account *account, GError **error)
{
    kb_catch_signals(session->cancel);
    /* Or each of a night's many threads would keep memory of its own. */
    mallopt(M_ARENA_MAX, ARENAS);
    kb_progress_name_runs();
    g_autofree char *home = kb_home_folder(), *before = kb_describe_balance(account);
    kb_note("Serving the queue in %s: %s.", home, before);
    if (!kb_daemon_serve(session, account, error))
        return false;
    kb_session_clear(session);
    g_autofree char *after = kb_describe_balance(account);
    g_auto(GStrv) left = kb_queue_list(KB_QUEUED, KB_HELD);
    kb_note("The daemon stops with %u left in the queue: %s.", g_strv_length(left), after);
    if (!*left)
        kb_queue_forget_account();
    return true;
}

static bool start_daemon(kb_session *session, GError **error)
{
    const kb_options *options = session->options;
    g_autoptr(kb_account) account = kb_queue_account(error);
    if (!account)
        return false;
    kb_account_set_caps(account, kb_option_caps(options, false));
    g_autoptr(GPtrArray) launchers = kb_launchers_parse(options->values[KB_OPTION_LAUNCHER], error);
    bool is_daemon = true;
    return launchers && check_prices(account, error) && kb_account_save(account, error) &&
           (options->values[KB_OPTION_DETACH] ? detach(&is_daemon, error)
                                              : kb_presence_announce(getpid(), error)) &&
           (!is_daemon || serve(session, account, error));
}

bool kb_command_daemon(kb_session *session, GError **error)
{
    if (session->options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT, "the daemon takes no problem; use kband submit");
    if (session->options->values[KB_OPTION_STOP])
        return stop_daemon(error);
    session->every_gpu = !session->options->values[KB_OPTION_LAUNCHER];
    /* The lock is held for as long as the process lives. */
    return kb_presence_claim(error) >= 0 && start_daemon(session, error);
}
