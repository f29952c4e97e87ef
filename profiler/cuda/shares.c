#include "profiler/cuda/shares.h"

#include "profiler/cuda/run.h"

#include <dlfcn.h>
#include <stdlib.h>

/* A kernel with an event behind it. */
typedef struct {
    CUDA_KERNEL_NODE_PARAMS launch;
    CUevent end;
    double time_ms;
} timed_launch;

static void timed_launch_clear(void *data)
{
    g_clear_pointer(&((timed_launch *)data)->end, cu.cuEventDestroy);
}

static bool add_events(CUgraph graph, GArray *launches, GError **error)
{
    size_t count = 0;
    cu.cuGraphGetNodes(graph, NULL, &count);
    g_autofree CUgraphNode *nodes = g_new0(CUgraphNode, count);
    cu.cuGraphGetNodes(graph, nodes, &count);
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        timed_launch kernel = {0};
        CUgraphNode added = NULL;
        cu.cuGraphNodeGetType(nodes[i], &type);
        if (type != CU_GRAPH_NODE_TYPE_KERNEL ||
            cu.cuGraphKernelNodeGetParams(nodes[i], &kernel.launch) != CUDA_SUCCESS)
            continue;
        if (!kernel.launch.func)
            cu.cuKernelGetFunction(&kernel.launch.func, kernel.launch.kern);
        if (!CU(cuEventCreate(&kernel.end, 0)))
            return false;
        g_array_append_val(launches, kernel);
        if (!CU(cuGraphAddEventRecordNode(&added, graph, &nodes[i], 1, kernel.end)))
            return false;
    }
    return true;
}

/* Nodes come in the order of their launches, so each gets the time since the one before it ended.
 */
static bool time_launches(CUgraph graph, const kb_job *job, GArray *launches, GError **error)
{
    CUgraphExec runnable = NULL;
    CUevent start = NULL;
    bool ran = CU(cuGraphInstantiateWithFlags(&runnable, graph, 0)) &&
               CU(cuEventCreate(&start, 0)) &&
               kb_cuda_prepare(job, 4 * (int)launches->len, error) &&
               kb_kernel_ok(cu.cuEventRecord(start, NULL), error) &&
               kb_kernel_ok(cu.cuGraphLaunch(runnable, NULL), error) &&
               kb_kernel_ok(cu.cuCtxSynchronize(), error);
    float before_ms = 0;
    for (guint i = 0; ran && i < launches->len; i++) {
        timed_launch *kernel = &g_array_index(launches, timed_launch, i);
        float end_ms = 0;
        cu.cuEventElapsedTime(&end_ms, start, kernel->end);
        kernel->time_ms = MAX(end_ms - before_ms, 0);
        before_ms = MAX(before_ms, end_ms);
    }
    g_clear_pointer(&start, cu.cuEventDestroy);
    g_clear_pointer(&runnable, cu.cuGraphExecDestroy);
    return ran;
}

/* A return type, namespaces, parameters, and template arguments that do not say what it does. */
#define NAME_NOISE                                                                                 \
    "(\\(anonymous namespace\\)::|\\w+::|\\(.*|array<.*|gpu_kernel_impl\\w*|"                      \
    "\\b(\\d\\w*|void|float|int|long|unsigned|true|false)\\b|\\W)+"

/* PyTorch has loaded the C++ library. */
static char *name_of(CUfunction function)
{
    const char *symbol = "unnamed";
    cu.cuFuncGetName(&symbol, function);
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    *(void **)&demangle = dlsym(kb_cuda_library_loaded("libstdc++.so.6"), "__cxa_demangle");
    g_autofree char *plain = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
    g_autoptr(GRegex) noise = g_regex_new(NAME_NOISE, 0, 0, NULL);
    return g_strstrip(g_regex_replace_literal(noise, plain ? plain : symbol, -1, 0, " ", 0, NULL));
}

static int by_share(const void *a, const void *b)
{
    double left = ((const kb_kernel_share *)a)->share, right = ((const kb_kernel_share *)b)->share;
    return (left < right) - (left > right);
}

static void sum_by_kernel(const GArray *launches, kb_outcome *outcome)
{
    g_autoptr(GArray) shares = g_array_new(false, true, sizeof(kb_kernel_share));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    double total_ms = 0, longest_ms = -1;
    for (guint i = 0; i < launches->len; i++) {
        const timed_launch *kernel = &g_array_index(launches, timed_launch, i);
        const CUDA_KERNEL_NODE_PARAMS *launch = &kernel->launch;
        kb_cuda_note_launch(
            launch->func, (int)(launch->blockDimX * launch->blockDimY * launch->blockDimZ),
            launch->sharedMemBytes, kernel->time_ms > longest_ms, &outcome->resources);
        longest_ms = MAX(longest_ms, kernel->time_ms);
        total_ms += kernel->time_ms;
        if (!g_hash_table_contains(places, launch->func)) {
            kb_kernel_share first = {0};
            g_autofree char *name = name_of(launch->func);
            g_strlcpy(first.name, name, sizeof first.name);
            g_hash_table_insert(places, launch->func, GUINT_TO_POINTER(shares->len));
            g_array_append_val(shares, first);
        }
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, launch->func));
        g_array_index(shares, kb_kernel_share, place).share += kernel->time_ms;
    }
    g_array_sort(shares, by_share);
    for (guint i = 0; i < MIN(shares->len, KB_NAMED_KERNELS); i++) {
        outcome->kernels[i] = g_array_index(shares, kb_kernel_share, i);
        outcome->kernels[i].share = total_ms > 0 ? outcome->kernels[i].share / total_ms : 1;
    }
    outcome->launches = (int)launches->len;
}

bool kb_cuda_find_shares(CUgraph graph, const kb_job *job, kb_outcome *outcome, GError **error)
{
    g_autoptr(GArray) launches = g_array_new(false, false, sizeof(timed_launch));
    g_array_set_clear_func(launches, timed_launch_clear);
    if (!add_events(graph, launches, error) ||
        (launches->len > 1 && !time_launches(graph, job, launches, error)))
        return false;
    sum_by_kernel(launches, outcome);
    return true;
}
