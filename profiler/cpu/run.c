/* Each call runs in a forked child that can only compute. So no state survives a call, nothing
 * works on after the clock stops, and the clock is out of the kernel's reach. */

#include "profiler/cpu/cpu.h"
#include "profiler/process/confine.h"
#include "profiler/process/worker.h"
#include "profiler/runner/entries.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The limit is on processor time, so that a busy machine does not fake a hang. */
enum { WALL_TIMES_ALLOWED = 10 };
enum { PAGE_BYTES = 4096, LINE_BYTES = 64, WARM_STACK_BYTES = 256 << 10, SIGNAL_FD = 3 };

struct kb_module {
    kb_entries *entries;
};

static bool open_runner(G_GNUC_UNUSED int index, G_GNUC_UNUSED GBytes *support,
                        G_GNUC_UNUSED GError **error)
{
    kb_confine_resources();
    return true;
}

static void unload(kb_module *module)
{
    kb_entries_free(module->entries);
    g_free(module);
}

static kb_module *load(GBytes *binary, const cJSON *functions, GError **error)
{
    kb_module module = {kb_entries_load(binary, functions, error)};
    return module.entries ? g_memdup2(&module, sizeof module) : NULL;
}

static void write_memory(const kb_command *command)
{
    if (command->kind == KB_COMMAND_SET) {
        memset((void *)command->address, command->byte, command->size_bytes);
    } else if (command->kind == KB_COMMAND_COPY) {
        memcpy((void *)command->address, (const void *)command->source, command->size_bytes);
    }
}

static void execute(const kb_module *module, const kb_command *command)
{
    write_memory(command);
    if (command->kind == KB_COMMAND_LAUNCH)
        kb_entries_call(module->entries, command);
}

static void visit_buffers(const kb_job *job, size_t stride, void (*visit)(const char *))
{
    for (const kb_command *use = job->commands; use < job->commands + job->setup_count; use++) {
        for (size_t at = 0; use->kind == KB_COMMAND_USE && at < use->size_bytes; at += stride)
            visit((const char *)use->address + at);
    }
}

static void touch(const char *address)
{
    (void)*(const volatile char *)address;
}

static void evict(const char *address)
{
#if defined(__x86_64__)
    /* clflushopt, which older processors read as clflush. */
    __asm__ volatile(".byte 0x66; clflush %0" ::"m"(*address));
#elif defined(__aarch64__)
    __asm__ volatile("dc civac, %0" ::"r"(address) : "memory");
#else
#error "no cache flush for this processor"
#endif
}

__attribute__((noinline)) static void warm_stack(void)
{
    char stack[WARM_STACK_BYTES];
    explicit_bzero(stack, sizeof stack);
}

static bool pass_byte(int fd)
{
    return write(fd, "", 1) == 1;
}

static bool await_byte(int fd, double timeout_s)
{
    char byte = 0;
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(timeout_s * 1e3))) != 0
               ? read(fd, &byte, 1) == 1
               : (errno = ETIMEDOUT, false);
}

G_GNUC_NORETURN static void be_the_call(const kb_module *module, const kb_job *job, int fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(fd, SIGNAL_FD);
    closefrom(SIGNAL_FD + 1);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGFPE, 0}; *fault; fault++)
        signal(*fault, SIG_DFL);
    /* Page faults belong to the fork, not to the kernel. */
    visit_buffers(job, PAGE_BYTES, touch);
    warm_stack();

    kb_die_after(ITIMER_PROF, job->grace_s + job->per_call_s);
    char byte = 0;
    if (kb_confine_to_computing(NULL) && pass_byte(SIGNAL_FD) && read(SIGNAL_FD, &byte, 1) == 1) {
        for (int i = job->setup_count; i < job->command_count; i++)
            execute(module, &job->commands[i]);
        /* Waits to be killed: exiting would take the processor from the clock's reader. */
        if (pass_byte(SIGNAL_FD))
            byte = (char)read(SIGNAL_FD, &byte, 1);
    }
    _exit(byte);
}

static bool time_call(const kb_module *module, const kb_job *job, double *time_us,
                      kb_resources *resources, GError **error)
{
    for (int i = 0; i < job->setup_count; i++)
        execute(module, &job->commands[i]);
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (child < 0)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot start a call: %s", g_strerror(errno));
    if (child == 0)
        be_the_call(module, job, ends[1]);
    close(ends[1]);

    double wall_limit_s = WALL_TIMES_ALLOWED * (job->grace_s + job->per_call_s);
    bool ready = await_byte(ends[0], wall_limit_s);
    if (job->cold)
        visit_buffers(job, LINE_BYTES, evict);
    __sync_synchronize();
    errno = 0;
    double start_us = kb_now_us();
    bool done = ready && pass_byte(ends[0]) && await_byte(ends[0], wall_limit_s);
    *time_us = kb_now_us() - start_us;
    bool late = !done && errno == ETIMEDOUT;

    int status = 0;
    kill(child, SIGKILL);
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(child, &status, 0, &usage));
    resources->peak_bytes = (double)usage.ru_maxrss * 1024;
    close(ends[0]);
    if (!ready)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot confine a call: is seccomp available?");
    return done || kb_fail_with_status(late ? W_EXITCODE(0, SIGALRM) : status, error);
}

static bool run(kb_module *module, const kb_job *job, kb_outcome *outcome, GError **error)
{
    /* On one core the hand-over takes microseconds, and the child cannot run while we do. */
    cpu_set_t allowed, here;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    bool ran = true;
    for (int i = 0; ran && i < job->calls; i++)
        ran = time_call(module, job, &outcome->times_us[i], &outcome->resources, error);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return ran;
}

static bool execute_hosted(const kb_command *commands, size_t count, G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; i < count; i++)
        write_memory(&commands[i]);
    return true;
}

static bool prepare_hosted(const kb_job *job, GError **error)
{
    execute_hosted(job->commands, (size_t)job->setup_count, error);
    if (job->cold) {
        visit_buffers(job, PAGE_BYTES, touch);
        visit_buffers(job, LINE_BYTES, evict);
    }
    __sync_synchronize();
    return true;
}

const kb_hosting_ops kb_cpu_hosting = {.prepare = prepare_hosted, .execute = execute_hosted};

const kb_runner_ops kb_cpu_runner = {
    .open = open_runner,
    .map = kb_cpu_map,
    .unmap = kb_cpu_unmap,
    .load = load,
    .unload = unload,
    .run = run,
};
