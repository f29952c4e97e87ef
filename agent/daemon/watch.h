#pragma once

#include "agent/run/run.h"

/* Counts a run's time, and stops the run when a cap or the user says so. */
typedef struct {
    GCancellable *wrap_up; /* Fires early enough for the winner to be measured within the cap. */
    GCancellable *cancel;
    kb_account *accounts[3]; /* The run's, then the queue's if there is one; ends with NULL. */
    kb_account *out_of_time; /* These two hold once it is stopped. */
    bool cancelled;          /* By `kband cancel`. */

    char *cancel_path;
    GCancellable *interruption, *stop;
    GThread *thread;
} kb_watch;

/* Has looked once by the time it returns. `queue` may be NULL. */
void kb_watch_start(kb_watch *watch, const kb_run *run, kb_account *queue,
                    GCancellable *interruption);
void kb_watch_stop(kb_watch *watch);
