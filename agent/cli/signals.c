#include "agent/cli/signals.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

/* The handler only posts: cancelling takes locks, so a thread does that. */
static sem_t signalled;

static void on_signal(G_GNUC_UNUSED int number)
{
    sem_post(&signalled);
}

static void *await_signal(void *interruption)
{
    TEMP_FAILURE_RETRY(sem_wait(&signalled));
    g_cancellable_cancel(interruption);
    return NULL;
}

void kb_catch_signals(GCancellable *interruption)
{
    sem_init(&signalled, 0, 0);
    g_thread_unref(g_thread_new("signals", await_signal, interruption));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}
