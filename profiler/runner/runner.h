#pragma once

#include "profiler/compile/compiler.h"
#include "profiler/python/nursery.h"

/* The judge's handle on a process that runs kernels. The process starts when it is needed, and a
 * fresh one replaces it after any fault. */
typedef struct kb_runner kb_runner;

/* `support` is borrowed, and may be NULL. Only a runner for the vendor's tools, which need files
 * and sockets of their own, is not `confined`. */
kb_runner *kb_runner_new(const kb_backend *backend, int device_index, GBytes *support,
                         bool confined);

/* Makes a new runner one for Python. Only those that are alike in `trusted` share compiled code.
 * One that is `frozen` cannot run between its jobs. */
void kb_runner_use_python(kb_runner *runner, kb_nursery *nursery, bool trusted, bool frozen);
void kb_runner_free(kb_runner *runner);

/* Starts the process without waiting for it. */
void kb_runner_warm(kb_runner *runner);

bool kb_runner_is_started(const kb_runner *runner);

/* Ends the process, so that the next job gets a fresh one. */
void kb_runner_stop(kb_runner *runner);

/* Stops or continues a started process and all of its children. */
void kb_runner_freeze(const kb_runner *runner, bool frozen);

/* Runs later processes under this command. */
void kb_runner_wrap(kb_runner *runner, char *const *wrapper);

/* As kb_runner_stop, but lets the process and its wrapper finish. */
void kb_runner_finish(kb_runner *runner);

/* Where the runner sees the memory, mapping it on first use. Holds until the process is replaced,
 * so ask again for each job. */
bool kb_runner_address(kb_runner *runner, const kb_memory *memory, bool writable, uint64_t *address,
                       GError **error);

/* Must come before the memory is released. */
void kb_runner_unmap(kb_runner *runner, const kb_memory *memory);

bool kb_runner_run(kb_runner *runner, const kb_binary *binary, const kb_job *job,
                   kb_outcome *outcome, GError **error);
bool kb_runner_count(kb_runner *runner, const kb_binary *binary, const kb_job *job,
                     kb_counters *counters, GError **error);

/* Loads a binary now, and not at its first job. */
bool kb_runner_load(kb_runner *runner, const kb_binary *binary, GError **error);

/* Puts a question to a Python runner's adapter, taking `argument`, which may be NULL. */
cJSON *kb_runner_ask(kb_runner *runner, const char *question, cJSON *argument, GError **error);
