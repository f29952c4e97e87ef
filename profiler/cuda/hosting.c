/* Records what host code launches as a graph, so that only the GPU's work is under the clock. */

#include "profiler/cuda/counters.h"
#include "profiler/cuda/cuda.h"
#include "profiler/cuda/run.h"
#include "profiler/cuda/shares.h"

/* Launching a graph takes the host as long as several commands do, and a little more for each
 * node. */
enum { COMMANDS_PER_GRAPH = 8, NODES_PER_COMMAND = 8 };

struct kb_graph {
    CUgraph recording; /* NULL once it has been looked into. */
    CUgraphExec runnable;
    size_t nodes;
    kb_outcome findings;
};

static struct {
    CUevent start, end;
    CUstream stream; /* For recording an empty launch. */
    kb_empty_times empty;
} timer;

static bool execute(const kb_command *commands, size_t count, GError **error)
{
    return kb_cuda_write_memory(commands, count, error) &&
           kb_kernel_ok(cu.cuCtxSynchronize(), error);
}

static bool prepare(const kb_job *job, GError **error)
{
    return kb_cuda_prepare(job, 0, error) && execute(NULL, 0, error);
}

/* It synchronises with the default stream. So a launch on that one, which a recording would miss,
 * makes the recording fail. */
static uint64_t new_stream(void)
{
    CUstream stream = NULL;
    cu.cuStreamCreate(&stream, CU_STREAM_DEFAULT);
    return (uint64_t)stream;
}

static void forget(kb_graph *graph)
{
    g_clear_pointer(&graph->recording, cu.cuGraphDestroy);
    g_clear_pointer(&graph->runnable, cu.cuGraphExecDestroy);
    g_free(graph);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_graph, forget)

static kb_graph *record(uint64_t stream, kb_call_part launch, kb_module *module, const kb_job *job,
                        GError **error)
{
    if (!CU(cuStreamBeginCapture((CUstream)stream, CU_STREAM_CAPTURE_MODE_RELAXED)))
        return NULL;
    g_autoptr(kb_graph) graph = g_new0(kb_graph, 1);
    bool launched = launch(module, job, error);
    CUresult ending = cu.cuStreamEndCapture((CUstream)stream, &graph->recording);
    bool recorded = launched && kb_cuda_check(ending, "cuStreamEndCapture", error) &&
                    CU(cuGraphGetNodes(graph->recording, NULL, &graph->nodes)) &&
                    CU(cuGraphInstantiateWithFlags(&graph->runnable, graph->recording, 0));
    return recorded ? g_steal_pointer(&graph) : NULL;
}

static bool launch_nothing(CUstream stream, GError **error)
{
    CUfunction kernel = NULL;
    return CU(cuModuleGetFunction(&kernel, cu.support, "nothing")) &&
           CU(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static bool record_nothing(G_GNUC_UNUSED kb_module *module, G_GNUC_UNUSED const kb_job *job,
                           GError **error)
{
    return launch_nothing(timer.stream, error);
}

/* With no graph, times an empty launch. */
static bool time_launch(const kb_graph *graph, const kb_job *job, double *time_us, GError **error)
{
    int commands = COMMANDS_PER_GRAPH + (graph ? (int)(graph->nodes / NODES_PER_COMMAND) : 0);
    float time_ms = 0;
    bool timed = kb_cuda_prepare(job, commands, error) &&
                 kb_kernel_ok(cu.cuEventRecord(timer.start, NULL), error) &&
                 (graph ? kb_kernel_ok(cu.cuGraphLaunch(graph->runnable, NULL), error)
                        : launch_nothing(NULL, error)) &&
                 kb_kernel_ok(cu.cuEventRecord(timer.end, NULL), error) &&
                 execute(NULL, 0, error) &&
                 CU(cuEventElapsedTime(&time_ms, timer.start, timer.end));
    *time_us = time_ms * 1e3;
    return timed;
}

/* So that times compare with those of CUDA kernels. */
static bool calibrate(GError **error)
{
    timer.stream = (CUstream)new_stream();
    g_autoptr(kb_graph) graph = record((uint64_t)timer.stream, record_nothing, NULL, NULL, error);
    if (!graph || !CU(cuEventCreate(&timer.start, 0)) || !CU(cuEventCreate(&timer.end, 0)))
        return false;
    const kb_job job = {.cold = true};
    for (int i = 0; i < KB_EMPTY_CALLS; i++) {
        if (!time_launch(NULL, &job, &timer.empty.plain_us[i], error) ||
            !time_launch(graph, &job, &timer.empty.graph_us[i], error))
            return false;
    }
    return true;
}

static bool replay(kb_graph *graph, const kb_job *job, int index, kb_outcome *outcome,
                   GError **error)
{
    if (!timer.start && !calibrate(error))
        return false;
    if (graph->recording && !kb_cuda_find_shares(graph->recording, job, &graph->findings, error))
        return false;
    g_clear_pointer(&graph->recording, cu.cuGraphDestroy);
    if (index == 0)
        *outcome = graph->findings;
    outcome->replays = index + 1;
    outcome->empty = timer.empty;
    return time_launch(graph, job, &outcome->times_us[index], error);
}

static bool prepare_pass(G_GNUC_UNUSED kb_module *module, const kb_job *job, GError **error)
{
    return prepare(job, error);
}

static bool count(kb_call_part launch, kb_module *module, const kb_job *job, int launches,
                  kb_counters *counters, GError **error)
{
    return kb_cuda_read_counters(prepare_pass, launch, module, job, launches, counters, error);
}

const kb_hosting_ops kb_cuda_hosting = {
    .prepare = prepare,
    .execute = execute,
    .new_stream = new_stream,
    .capture = record,
    .replay = replay,
    .forget = forget,
    .count = count,
};
