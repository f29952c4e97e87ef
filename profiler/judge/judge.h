#pragma once

#include "profiler/judge/panel.h"
#include "profiler/judge/request.h"
#include "profiler/problem/problem.h"
#include "profiler/process/channel.h"

/* One user's hold on a panel of judge processes, with one problem open at a time.
 * Not thread-safe. Results are described in docs/judge.md. */
typedef struct kb_judge kb_judge;

/* `device` is "cpu" or "cuda:N". `cancel` may be NULL, and is borrowed for the judge's life. */
kb_judge *kb_judge_start(const char *device, GCancellable *cancel, GError **error);

/* The same on a panel that others may share. Waits until one of its judges is ready. */
kb_judge *kb_judge_join(kb_panel *panel, GCancellable *cancel, GError **error);
void kb_judge_stop(kb_judge *judge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_judge, kb_judge_stop)

void kb_judge_set_cancel(kb_judge *judge, GCancellable *cancel);

/* For how long this user's requests have held a device. */
double kb_judge_device_s(const kb_judge *judge);

/* {name, driver, target, sm_count, l2_bytes, shared_bytes, files_confined, ceilings} */
const cJSON *kb_judge_device(const kb_judge *judge);

/* Vets a problem, unless that was done lately, and makes it the current one. `files` has, for each
 * path that it names, a source file's text or a data file's location. Gives {key, compiler};
 * measurements compare only under the same key. */
const cJSON *kb_judge_open(kb_judge *judge, const kb_problem *problem, const cJSON *files,
                           GError **error);

/* Turns a public suite's task, {format, file, tf32, sources}, into a problem:
 * {text, task, notes}. `task` is the text of the file that the problem's `suite` line names. */
cJSON *kb_judge_import(kb_judge *judge, const cJSON *task, GError **error);

/* Starts compiling a request that will be made soon. */
void kb_judge_prepare(kb_judge *judge, const kb_request *request);

/* A candidate's faults are verdicts. An error means that there is no verdict. */
cJSON *kb_judge_evaluate(kb_judge *judge, const kb_request *request, GError **error);

/* {shape, sm, dram, l2, estimated, and traffic_ratio or why_estimated} */
cJSON *kb_judge_profile(kb_judge *judge, const kb_request *request, GError **error);

static inline bool kb_verdict_is_ok(const cJSON *result)
{
    return g_strcmp0(kb_json_string(result, "verdict", NULL), "ok") == 0;
}

/* Whether it passed so narrowly that other inputs may fail: the largest error moves by about a
 * tenth from one draw to the next. */
static inline bool kb_verdict_is_marginal(const cJSON *result)
{
    double error = kb_json_number(result, "error", 0);
    return kb_verdict_is_ok(result) && error >= 0.8 && error <= 1;
}

/* The judge process's main loop. */
void kb_judge_serve(kb_channel *channel);
