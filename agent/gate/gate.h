#pragma once

#include "agent/run/run.h"
#include "profiler/judge/judge.h"

/* The run's problem as its file is today, if that is still there, so that a gate can be added or
 * mended after the run. */
kb_problem *kb_gate_problem(const kb_run *run, GError **error);

/* Tries the run's kernels, the best first, until one passes the `gate` lines of `gated`. Gives
 * {success, candidate, tried: [...]}, and keeps that in the run's folder. The judge has the run's
 * problem open. */
cJSON *kb_gate_run(const kb_run *run, const kb_problem *gated, kb_judge *judge,
                   GCancellable *cancel, void (*note)(const char *format, ...), GError **error);

/* An earlier success, if neither the run nor the lines have changed since; else NULL. */
cJSON *kb_gate_recall(const kb_run *run, const kb_problem *gated);
