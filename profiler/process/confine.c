#include "profiler/process/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MAX_PRIVATE_BYTES ((rlim_t)4 << 30)
#define MAX_FILE_BYTES ((rlim_t)256 << 20)

/* The driver and cuBLAS load parts of themselves on first use, and Triton runs compilers. */
#define SYSTEM_PATHS                                                                               \
    "{{,/usr,/usr/local}/{bin,sbin,lib,lib64,libexec,include},/usr/local/{cuda*,nvidia},/sys,"     \
    "/etc/{ld.so.cache,os-release},/dev/{zero,urandom},"                                           \
    "/proc/{self,driver,devices,cpuinfo,meminfo,stat,sys}}"
#define DEVICE_PATHS "/dev/{nvidia*,dxg}"

enum { MAX_NEW_THREADS = 2048 };

static void limit(int resource, rlim_t most)
{
    /* This fails only when the limit is already lower. */
    setrlimit(resource, &(struct rlimit){most, most});
}

void kb_confine_resources(void)
{
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_FSIZE, MAX_FILE_BYTES);
#ifndef __SANITIZE_ADDRESS__ /* Its shadow memory alone is far larger. */
    limit(RLIMIT_DATA, MAX_PRIVATE_BYTES);
#endif
}

static long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool kb_can_confine_files(void)
{
    return landlock_version() >= 1;
}

static void allow_path(int ruleset, const char *path, __u64 access)
{
    const __u64 file_access =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = g_file_test(path, G_FILE_TEST_IS_DIR) ? access : access & file_access,
        .parent_fd = open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return;
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

bool kb_confine_files(const char *const *readable, const char *const *writable, GError **error)
{
    if (!kb_can_confine_files())
        return true;
    /* From version 2 on, a ruleset can permit moving a file to another folder, as caches do. */
    const __u64 everything = (LANDLOCK_ACCESS_FS_MAKE_SYM << MIN(landlock_version(), 2)) - 1;
    struct landlock_ruleset_attr handled = {.handled_access_fs = everything};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    for (; *readable; readable++)
        allow_path(ruleset, *readable,
                   LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                       LANDLOCK_ACCESS_FS_READ_DIR);
    for (; *writable; writable++)
        allow_path(ruleset, *writable, everything);
    allow_path(ruleset, "/dev/null", everything);
    bool confined = (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                     syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
                    kb_fail(error, KB_ERROR_MACHINE, "Landlock: %s", g_strerror(errno));
    close(ruleset);
    return confined;
}

static GStrv with_matches(const char *const *paths, const char *pattern)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)paths);
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        g_strv_builder_addv(all, (const char **)found.gl_pathv);
    globfree(&found);
    return g_strv_builder_end(all);
}

bool kb_confine_runner_files(const char *const *readable, const char *const *writable,
                             GError **error)
{
    g_auto(GStrv) to_read = with_matches(readable, SYSTEM_PATHS);
    g_auto(GStrv) to_write = with_matches(writable, DEVICE_PATHS);
    return kb_confine_files((const char *const *)to_read, (const char *const *)to_write, error);
}

/* Gives `calls` the action, loads the filter and releases it. */
static bool load_filter(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count,
                        GError **error)
{
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = seccomp_rule_add(filter, action, calls[i], 0);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result == 0 || kb_fail(error, KB_ERROR_MACHINE, "seccomp: %s", g_strerror(-result));
}

bool kb_confine_network(bool local_sockets, GError **error)
{
    static const int denied[] = {SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv),
                                 SCMP_SYS(process_vm_writev), SCMP_SYS(io_uring_setup)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), local_sockets ? 1 : 0,
                     SCMP_A0(SCMP_CMP_NE, AF_UNIX, 0));
    return load_filter(filter, SCMP_ACT_ERRNO(EPERM), denied, G_N_ELEMENTS(denied), error);
}

bool kb_confine_processes(GError **error)
{
    /* The limit is on all of a user's threads, and those that exist already count. */
    struct sysinfo system = {0};
    sysinfo(&system);
    limit(RLIMIT_NPROC, (rlim_t)system.procs + MAX_NEW_THREADS);

    static const int denied[] = {SCMP_SYS(connect), SCMP_SYS(tkill), SCMP_SYS(rt_sigqueueinfo),
                                 SCMP_SYS(rt_tgsigqueueinfo), SCMP_SYS(pidfd_send_signal)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    struct scmp_arg_cmp another = SCMP_A0(SCMP_CMP_NE, (scmp_datum_t)getpid(), 0);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(kill), 1, another);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(tgkill), 1, another);
    /* These seem to work, since build tools give up otherwise. */
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(setpgid), 0);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(setsid), 0);
    return load_filter(filter, SCMP_ACT_ERRNO(EPERM), denied, G_N_ELEMENTS(denied), error);
}

bool kb_confine_to_computing(GError **error)
{
    static const int allowed[] = {SCMP_SYS(read),         SCMP_SYS(write),  SCMP_SYS(exit),
                                  SCMP_SYS(exit_group),   SCMP_SYS(munmap), SCMP_SYS(brk),
                                  SCMP_SYS(clock_gettime)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    /* Shared mappings would escape the cap on memory. */
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                     SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0));
    return load_filter(filter, SCMP_ACT_ALLOW, allowed, G_N_ELEMENTS(allowed), error);
}
