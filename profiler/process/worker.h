#pragma once

#include "profiler/process/channel.h"

#include <sys/time.h>

/* A copy of this program, run as `kband internal ROLE`, that answers requests in order. It gets
 * none of the user's environment beyond what finds tools and devices, and dies with the thread
 * that started it. */
typedef struct kb_worker kb_worker;

/* `wrapper`, if given, is a command to run it under. A quiet worker's stderr is discarded, because
 * kernels can print to it. */
kb_worker *kb_worker_start(const char *role, char *const *wrapper, bool quiet, GError **error);

/* A copy of a worker that answers "fork". The copy gets a channel of its own, becomes this
 * process's child, and calls kb_worker_greet. */
kb_worker *kb_worker_fork(kb_worker *parent, double timeout_s, GError **error);

/* In such a copy, whose parent is about to exit and leave it to the process `adopter`. */
void kb_worker_greet(kb_channel *channel, int adopter);

/* Stops the worker and all that it started, or lets them go on. */
void kb_worker_freeze(const kb_worker *worker, bool frozen);

/* Starts a worker through one of kb_launchers_parse's commands, which also gets what finds the ssh
 * agent and Slurm. It may queue for any time, so timeouts count only from the worker's first
 * message. A message that it does not take within `stall_s` fails. */
kb_worker *kb_worker_launch(const char *role, char *const *launcher, double stall_s,
                            GError **error);

/* Kills the worker and what it started. */
void kb_worker_free(kb_worker *worker);

/* Lets the worker tidy up first. */
void kb_worker_finish(kb_worker *worker);

bool kb_worker_send(kb_worker *worker, kb_message *request, GError **error);

/* The next reply, or the error that the worker reported. A worker that dies, runs out of time or
 * is cancelled is killed, and kb_worker_is_alive turns false. A heartbeat starts the timeout
 * afresh. */
kb_message *kb_worker_receive(kb_worker *worker, double timeout_s, GCancellable *cancel,
                              GError **error);

kb_message *kb_worker_call(kb_worker *worker, kb_message *request, double timeout_s,
                           GError **error);
bool kb_worker_is_alive(const kb_worker *worker);

/* The monotonic clock, to the nanosecond. */
double kb_now_us(void);

/* Has this process killed, as a timeout, after so long on an interval timer. 0 calls it off. */
void kb_die_after(int timer, double seconds);

/* Says what a wait status means for the kernel that the process was running, and is false. */
bool kb_fail_with_status(int status, GError **error);

typedef struct {
    const char *op;
    bool (*handle)(void *state, const kb_message *request, kb_message *reply, GError **error);
} kb_handler;

/* Answers requests until the channel closes, which is false, or until none has come for `idle_s`,
 * if that is over 0. `handlers` ends with an empty row. */
bool kb_serve(kb_channel *channel, const kb_handler *handlers, void *state, double idle_s);
