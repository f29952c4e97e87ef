#include "profiler/process/worker.h"

#include "profiler/process/heartbeat.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FINISH_TIMEOUT_S = 10,
    LAUNCHER_GRACE_MS = 3000,
    LAUNCHER_POLL_MS = 10,
    MOST_STRAY_LINES = 1000
};

struct kb_worker {
    GPid pid; /* 0 once reaped. */
    int status;
    kb_channel *channel;
    bool launched, heard;
    int stray_lines;
};

/* A list of what may pass, so that no key is handed on, whatever its variable is called. */
static GStrv worker_environment(void)
{
    static const char *const kept[] = {"PATH",
                                       "LD_LIBRARY_PATH",
                                       "HOME",
                                       "TMPDIR",
                                       "XDG_DATA_HOME",
                                       "KBAND_HOME",
                                       "KBAND_CC",

                                       "PYTHONPATH",
                                       "CUDA_HOME",
                                       "CUDA_PATH",
                                       "CUDA_VISIBLE_DEVICES",
                                       "CUDA_DEVICE_ORDER",
                                       "ASAN_OPTIONS",
                                       "UBSAN_OPTIONS"};
    GStrv environment = g_environ_setenv(NULL, "LC_ALL", "C", true);
    /* Otherwise the driver would load a kernel at its first launch, under the clock. */
    environment = g_environ_setenv(environment, "CUDA_MODULE_LOADING", "EAGER", true);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        if (g_getenv(kept[i]))
            environment = g_environ_setenv(environment, kept[i], g_getenv(kept[i]), true);
    }
    return environment;
}

static GStrv launcher_environment(void)
{
    GStrv environment = worker_environment();
    g_auto(GStrv) names = g_listenv();
    for (GStrv name = names; *name; name++) {
        if (g_regex_match_simple("^((SLURM|SRUN|SSH)_.*|USER|LOGNAME|KRB5CCNAME|XDG_RUNTIME_DIR)$",
                                 *name, 0, 0))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), true);
    }
    return environment;
}

static void detach_from_terminal(G_GNUC_UNUSED void *data)
{
    /* Ctrl-C must not look like a kernel's crash. */
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool connect_ends(int *ends, GError **error)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
           kb_fail(error, KB_ERROR_MACHINE, "socketpair: %s", g_strerror(errno));
}

/* Runs `program` with the role's arguments. `stall_s` of 0 lets a send wait for ever. */
static kb_worker *spawn(GStrvBuilder *program, const char *role, GStrv environment,
                        GSpawnFlags flags, double stall_s, GError **error)
{
    int ends[2];
    if (!connect_ends(ends, error))
        return NULL;
    struct timeval stall = {.tv_sec = (time_t)stall_s};
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
    signal(SIGPIPE, SIG_IGN);
    g_strv_builder_add_many(program, "internal", role, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(program);
    GPid pid = 0;
    bool started = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)arguments, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD | flags, detach_from_terminal, NULL, ends[1], ends[1], -1, NULL,
        NULL, 0, &pid, NULL, NULL, NULL, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return NULL;
    }
    kb_worker *worker = g_new(kb_worker, 1);
    *worker = (kb_worker){.pid = pid, .channel = kb_channel_new(ends[0], ends[0])};
    return worker;
}

kb_worker *kb_worker_start(const char *role, char *const *wrapper, bool quiet, GError **error)
{
    g_auto(GStrv) environment = worker_environment();
    /* By this path the program is the same even if its file has been replaced since. */
    g_autofree char *self = g_strdup_printf("/proc/%d/exe", getpid());
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (wrapper)
        g_strv_builder_addv(builder, (const char **)wrapper);
    g_strv_builder_add(builder, self);
    return spawn(builder, role, environment, quiet ? G_SPAWN_STDERR_TO_DEV_NULL : 0, 0, error);
}

kb_worker *kb_worker_launch(const char *role, char *const *launcher, double stall_s, GError **error)
{
    g_auto(GStrv) environment = launcher_environment();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)launcher);
    kb_worker *worker = spawn(builder, role, environment, G_SPAWN_SEARCH_PATH, stall_s, error);
    if (worker)
        worker->launched = true;
    return worker;
}

static bool has_exited(GPid pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static void await_launcher(const kb_worker *worker, int wait_ms)
{
    for (; wait_ms > 0 && !has_exited(worker->pid); wait_ms -= LAUNCHER_POLL_MS)
        g_usleep(LAUNCHER_POLL_MS * G_TIME_SPAN_MILLISECOND);
}

static void reap(kb_worker *worker)
{
    if (!worker->pid)
        return;
    /* A launcher that is killed outright cannot give its allocation back. */
    if (worker->launched) {
        kill(worker->pid, SIGTERM);
        await_launcher(worker, LAUNCHER_GRACE_MS);
    }
    kill(-worker->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &worker->status, 0));
    /* Once this process adopts orphans, it gets the worker's too. */
    while (waitpid(-worker->pid, NULL, 0) > 0) {
    }
    worker->pid = 0;
}

kb_worker *kb_worker_fork(kb_worker *parent, double timeout_s, GError **error)
{
    int ends[2];
    if (!connect_ends(ends, error))
        return NULL;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    g_autoptr(kb_channel) channel = kb_channel_new(ends[0], ends[0]);
    kb_message *request = kb_message_new("fork");
    request->fd = ends[1];
    bool sent = kb_worker_send(parent, request, error);
    kb_message_free(request);
    g_autoptr(kb_message) greeting =
        sent ? kb_channel_receive(channel, timeout_s, NULL, error) : NULL;
    if (!greeting)
        return NULL;
    kb_worker *worker = g_new(kb_worker, 1);
    *worker = (kb_worker){.pid = kb_json_int(greeting->head, "pid", 0),
                          .channel = g_steal_pointer(&channel)};
    return worker;
}

void kb_worker_greet(kb_channel *channel, int adopter)
{
    while (getppid() != adopter) {
        if (kill(adopter, 0) != 0)
            _exit(EXIT_FAILURE);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    detach_from_terminal(NULL);
    g_autoptr(kb_message) greeting = kb_message_new(NULL);
    cJSON_AddNumberToObject(greeting->head, "pid", getpid());
    kb_channel_send(channel, greeting, NULL);
}

void kb_worker_freeze(const kb_worker *worker, bool frozen)
{
    if (worker->pid)
        kill(-worker->pid, frozen ? SIGSTOP : SIGCONT);
}

void kb_worker_free(kb_worker *worker)
{
    reap(worker);
    kb_channel_free(worker->channel);
    g_free(worker);
}

void kb_worker_finish(kb_worker *worker)
{
    g_autoptr(kb_message) request = kb_message_new("exit");
    G_GNUC_UNUSED g_autoptr(kb_message) reply =
        kb_worker_call(worker, request, FINISH_TIMEOUT_S, NULL);
    kb_worker_free(worker);
}

bool kb_worker_is_alive(const kb_worker *worker)
{
    return worker->pid != 0;
}

double kb_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

void kb_die_after(int timer, double seconds)
{
    gint64 time_us = (gint64)(seconds * G_USEC_PER_SEC);
    struct itimerval limit = {.it_value = {time_us / G_USEC_PER_SEC, time_us % G_USEC_PER_SEC}};
    setitimer(timer, &limit, NULL);
}

bool kb_fail_with_status(int status, GError **error)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGALRM || number == SIGPROF || number == SIGXCPU)
        return kb_fail(error, KB_ERROR_TIMEOUT, "it ran out of time");
    /* No kernel can send these, so they say nothing about it. */
    if (number == SIGKILL || number == SIGTERM)
        return kb_fail(error, KB_ERROR_MACHINE,
                       "a worker process was killed from outside; is the machine out of memory?");
    if (number == SIGSEGV || number == SIGBUS)
        return kb_fail(error, KB_ERROR_CRASH,
                       "segmentation fault: an access out of bounds or misaligned, a write to an "
                       "input, or a stack overflow");
    if (number)
        return kb_fail(error, KB_ERROR_CRASH, "it was ended by a signal: %s", g_strsignal(number));
    return kb_fail(error, KB_ERROR_CRASH, "it exited with status %d", WEXITSTATUS(status));
}

static void give_up(kb_worker *worker, GError *cause, GError **error)
{
    /* A launcher closes the connection first, and then exits with the status that says why. */
    if (worker->launched && worker->pid && cause->code == KB_ERROR_CRASH)
        await_launcher(worker, LAUNCHER_GRACE_MS);
    reap(worker);
    if (cause->code == KB_ERROR_CRASH)
        kb_fail_with_status(worker->status, error);
    else
        g_propagate_error(error, g_error_copy(cause));
}

bool kb_worker_send(kb_worker *worker, kb_message *request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (kb_channel_send(worker->channel, request, &cause))
        return true;
    give_up(worker, cause, error);
    return false;
}

static kb_message *next_reply(kb_worker *worker, double timeout_s, GCancellable *cancel,
                              GError **error)
{
    for (;;) {
        bool awaited = worker->launched && !worker->heard;
        g_autoptr(GError) cause = NULL;
        g_autoptr(kb_message) message =
            kb_channel_receive(worker->channel, awaited ? 0 : timeout_s, cancel, &cause);
        /* A login script may print a greeting. */
        if (awaited && cause && cause->code == KB_ERROR_MACHINE &&
            ++worker->stray_lines < MOST_STRAY_LINES)
            continue;
        if (!message)
            g_propagate_error(error, g_steal_pointer(&cause));
        worker->heard = true;
        if (!message || !kb_is_heartbeat(message))
            return g_steal_pointer(&message);
    }
}

kb_message *kb_worker_receive(kb_worker *worker, double timeout_s, GCancellable *cancel,
                              GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_message) reply = next_reply(worker, timeout_s, cancel, &cause);
    const char *reported = reply ? kb_json_string(reply->head, "error", NULL) : NULL;
    if (!reply)
        give_up(worker, cause, error);
    else if (reported)
        g_set_error_literal(error, KB_ERROR, kb_json_int(reply->head, "code", KB_ERROR_MACHINE),
                            reported);
    return reported ? NULL : g_steal_pointer(&reply);
}

kb_message *kb_worker_call(kb_worker *worker, kb_message *request, double timeout_s, GError **error)
{
    return kb_worker_send(worker, request, error)
               ? kb_worker_receive(worker, timeout_s, NULL, error)
               : NULL;
}

bool kb_serve(kb_channel *channel, const kb_handler *handlers, void *state, double idle_s)
{
    for (;;) {
        g_autoptr(GError) error = NULL;
        g_autoptr(kb_message) request = kb_channel_receive(channel, idle_s, NULL, &error);
        const char *op = request ? kb_json_string(request->head, "op", "") : "exit";
        if (strcmp(op, "exit") == 0)
            return g_error_matches(error, KB_ERROR, KB_ERROR_TIMEOUT);
        const kb_handler *handler = handlers;
        while (handler->op && strcmp(handler->op, op) != 0)
            handler++;

        g_autoptr(kb_message) reply = kb_message_new(NULL);
        if (handler->op)
            handler->handle(state, request, reply, &error);
        else
            g_set_error(&error, KB_ERROR, KB_ERROR_MACHINE, "unknown request `%s`", op);
        if (error) {
            cJSON_AddStringToObject(reply->head, "error", error->message);
            cJSON_AddNumberToObject(reply->head, "code", kb_error_code_of(error));
        }
        kb_json_copy(reply->head, request->head, (const char *const[]){"id", NULL});
        if (!kb_channel_send(channel, reply, NULL))
            return false;
    }
}
