#include "profiler/internal.h"

#include "profiler/compile/compiler.h"
#include "profiler/judge/judge.h"
#include "profiler/runner/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static const struct role {
    const char *name;
    void (*serve)(kb_channel *channel);
} roles[] = {
    {"judge", kb_judge_serve}, {"runner", kb_runner_serve}, {"compiler", kb_compiler_serve}};

bool kb_internal_main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < G_N_ELEMENTS(roles); i++) {
        if (strcmp(argv[1], "internal") != 0 || strcmp(argv[2], roles[i].name) != 0)
            continue;
        g_autofree char *title = g_strconcat("kband-", roles[i].name, NULL);
        prctl(PR_SET_NAME, title);
        signal(SIGPIPE, SIG_IGN);
        /* The protocol moves off the standard streams, where a kernel's printf would break it. */
        g_autoptr(kb_channel) channel = kb_channel_new(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3),
                                                       fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
        int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        close(nothing);
        roles[i].serve(channel);
        return true;
    }
    return false;
}
