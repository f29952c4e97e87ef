#pragma once

#include "agent/cli/session.h"
#include "agent/run/run.h"

/* A run to work on, and what came of it. */
typedef struct {
    char *folder;
    char *command; /* For `--model command`; or NULL. */
    kb_run *run;   /* As it was left, with no store; NULL if it could not be opened. */
    GError *error;
    bool may_pass;    /* The error is worth another try later. */
    bool interrupted; /* It was stopped by a signal. */
} kb_ticket;

kb_ticket *kb_ticket_new(const char *folder, const char *command);
void kb_ticket_free(void *ticket);

/* Works on up to `--runs` runs at once, a thread for each, in the order given. They share the
 * session's judges, so one run's kernels are timed while others wait for their models. */
typedef struct {
    kb_session *session;
    kb_account *queue; /* The daemon's. Without it, the session's flags are applied to each run. */
    /* Called on the run's thread. */
    void (*ended)(kb_ticket *ticket, void *context);
    void *context;
    GThreadPool *threads;
} kb_scheduler;

void kb_scheduler_add(kb_scheduler *scheduler, kb_ticket *ticket);

/* Waits until every ticket has ended. */
void kb_scheduler_finish(kb_scheduler *scheduler);
