/* Runs Python kernels. The adapter only makes the call; set-up, clocks and the taking of outputs
 * are here, and on a GPU a timed call is the replay of a recording. */

#include "profiler/python/host/run.h"

#include "common/each.h"
#include "profiler/process/worker.h"
#include "profiler/python/host/adapter.h"
#include "profiler/python/host/sandbox.h"
#include "profiler/python/nursery.h"

#include <malloc.h>

/* The time that host code gets off the clock: to load libraries, or to compile and autotune too. */
enum { WARM_UP_S = 10, COMPILING_WARM_UP_S = 180 };
#define COMPILES "triton|compile|cpp_extension|jit"

enum { COUNTED_LAUNCHES = 256 };

/* For each buffer, where the tensor that the call returned for it lies, or 0. */
typedef struct {
    uint64_t at[KB_MAX_BUFFERS];
} results;

struct kb_module {
    int id;
    /* PyTorch caches memory for each stream, so nothing else gets what this one's graph uses. */
    uint64_t stream;
    double warm_up_s, peak_bytes;
    uint64_t last_shape_id;
    char *timed_script; /* The call that is ready to be timed. */
    kb_graph *graph;    /* Of that call, if it could be recorded. */
    GError *obstacle;   /* Why it could not be. */
    results plain, recorded;
};

static struct {
    const kb_hosting_ops *device;
    bool trusted;
    GPtrArray *modules;
    GQueue idle_streams;
    int last_id;
    uint64_t shape_id, times_freed;
} host;

static void forget_timing(kb_module *module)
{
    g_clear_pointer(&module->graph, host.device->forget);
    g_clear_pointer(&module->timed_script, g_free);
    g_clear_error(&module->obstacle);
}

static void forget_all_timing(void)
{
    KB_EACH(kb_module, module, host.modules)
        forget_timing(module);
}

static void unload(kb_module *module)
{
    forget_timing(module);
    kb_adapter_do("unload", module->id, NULL, NULL, NULL);
    g_queue_push_head(&host.idle_streams, GSIZE_TO_POINTER(module->stream));
    g_ptr_array_remove(host.modules, module);
    g_free(module);
}

static kb_module *load(GBytes *binary, const cJSON *calls, GError **error)
{
    const char *unit = g_bytes_get_data(binary, NULL);
    kb_module *module = g_new0(kb_module, 1);
    g_ptr_array_add(host.modules, module);
    module->id = ++host.last_id;
    module->warm_up_s =
        g_regex_match_simple(COMPILES, unit, G_REGEX_RAW, 0) ? COMPILING_WARM_UP_S : WARM_UP_S;
    module->stream = GPOINTER_TO_SIZE(g_queue_pop_head(&host.idle_streams));
    if (!module->stream && host.device->new_stream)
        module->stream = host.device->new_stream();
    g_autofree char *scripts = kb_json_print(calls);
    kb_die_after(ITIMER_REAL, KB_PYTHON_LOAD_S);
    if (!kb_adapter_do("load", module->id, unit, &module->stream, error) ||
        !kb_adapter_do("precompile", module->id, scripts, NULL, error))
        g_clear_pointer(&module, unload);
    kb_die_after(ITIMER_REAL, 0);
    return module;
}

static bool call(kb_module *module, G_GNUC_UNUSED const kb_job *job, GError **error)
{
    module->plain = (results){0};
    return kb_adapter_do("call", module->id, NULL, module->plain.at, error);
}

/* Copies returned tensors to their buffers, and then poisons them, since the next call is likely to
 * be given the same memory. */
static bool take_results(const results *returned, const kb_job *job, GError **error)
{
    g_autoptr(GArray) commands = g_array_new(false, false, sizeof(kb_command));
    for (int i = 0, buffer = 0; i < job->setup_count && buffer < KB_MAX_BUFFERS; i++) {
        const kb_command *use = &job->commands[i];
        uint64_t source = use->kind == KB_COMMAND_USE ? returned->at[buffer++] : 0;
        kb_command copy = {.kind = KB_COMMAND_COPY,
                           .address = use->address,
                           .source = source,
                           .size_bytes = use->size_bytes};
        kb_command spoil = {.kind = KB_COMMAND_SET,
                            .address = source,
                            .byte = job->poison,
                            .size_bytes = use->size_bytes};
        if (source)
            g_array_append_val(g_array_prepend_val(commands, copy), spoil);
    }
    return host.device->execute((const kb_command *)commands->data, commands->len, error);
}

static bool call_plainly(kb_module *module, const kb_job *job, double host_limit_s, double *time_us,
                         GError **error)
{
    double limit_s = job->grace_s + job->per_call_s;
    kb_die_after(ITIMER_REAL, limit_s + module->warm_up_s);
    if (!kb_adapter_do("bind", module->id, job->script, NULL, error) ||
        !host.device->prepare(job, error))
        return false;
    kb_die_after(ITIMER_REAL, limit_s + host_limit_s);
    double start_us = kb_now_us();
    if (!call(module, job, error))
        return false;
    kb_die_after(ITIMER_REAL, limit_s);
    bool finished = host.device->execute(NULL, 0, error);
    *time_us = kb_now_us() - start_us;
    return finished && take_results(&module->plain, job, error);
}

static bool call_untimed(kb_module *module, const kb_job *job, double *time_us, GError **error)
{
    uint64_t memory[2] = {0};
    if (!call_plainly(module, job, module->warm_up_s, time_us, error) ||
        !kb_adapter_do("memory", module->id, NULL, memory, error))
        return false;
    module->peak_bytes = (double)memory[0];
    module->last_shape_id = job->shape_id;
    /* What PyTorch gave back to the driver may have been a graph's. */
    if (memory[1] != host.times_freed)
        forget_all_timing();
    host.times_freed = memory[1];
    return true;
}

static bool get_ready_to_time(kb_module *module, const kb_job *job, GError **error)
{
    double time_us = 0;
    forget_timing(module);
    if (!call_untimed(module, job, &time_us, error) ||
        !kb_adapter_do("bind", module->id, job->script, NULL, error))
        return false;
    module->timed_script = g_strdup(job->script);
    if (!host.device->capture)
        return true;
    kb_die_after(ITIMER_REAL, job->grace_s + job->per_call_s + module->warm_up_s);
    module->graph = host.device->capture(module->stream, call, module, job, &module->obstacle);
    module->recorded = module->plain;
    return module->graph || kb_adapter_do("recover", module->id, NULL, NULL, error);
}

static bool time_calls(kb_module *module, const kb_job *job, kb_outcome *outcome, GError **error)
{
    if (g_strcmp0(module->timed_script, job->script) != 0 && !get_ready_to_time(module, job, error))
        return false;
    for (int i = 0; i < job->calls; i++) {
        kb_die_after(ITIMER_REAL, job->grace_s + 2 * job->per_call_s);
        if (!(module->graph && !job->uncaptured
                  ? host.device->replay(module->graph, job, i, outcome, error) &&
                        take_results(&module->recorded, job, error)
                  : call_plainly(module, job, 0, &outcome->times_us[i], error)))
            return false;
    }
    if (module->obstacle)
        g_strlcpy(outcome->obstacle, module->obstacle->message, KB_OBSTACLE_BYTES);
    return true;
}

static bool tidy(GError **error)
{
    forget_all_timing();
    return kb_adapter_do("tidy", 0, NULL, NULL, error);
}

static bool run(kb_module *module, const kb_job *job, kb_outcome *outcome, GError **error)
{
    if (job->shape_id != host.shape_id && !tidy(error))
        return false;
    host.shape_id = job->shape_id;
    /* Limits are set by the reference's time, which must not hold its compiling. */
    bool rehearse = !job->cold && host.trusted && module->last_shape_id != job->shape_id;
    bool ran = job->cold ? time_calls(module, job, outcome, error)
                         : (!rehearse || call_untimed(module, job, outcome->times_us, error)) &&
                               call_untimed(module, job, outcome->times_us, error);
    kb_die_after(ITIMER_REAL, 0);
    outcome->resources.peak_bytes = module->peak_bytes;
    for (int i = 0; i < job->setup_count; i++)
        outcome->resources.peak_bytes +=
            job->commands[i].kind == KB_COMMAND_USE ? (double)job->commands[i].size_bytes : 0;
    return ran;
}

static bool count(kb_module *module, const kb_job *job, kb_counters *counters, GError **error)
{
    double time_us = 0;
    return call_untimed(module, job, &time_us, error) &&
           host.device->count(call, module, job, COUNTED_LAUNCHES, counters, error);
}

/* On the CPU tensors come from malloc. A new runner would pay for page faults in its first calls,
 * and the baseline's, which has run before, would not. */
static void warm_the_heap(void)
{
    enum { PIECES = 4, PIECE_BYTES = 16 << 20 };
    mallopt(M_MMAP_THRESHOLD, 2 * PIECE_BYTES);
    mallopt(M_TRIM_THRESHOLD, G_MAXINT);
    void *pieces[PIECES];
    for (int i = 0; i < PIECES; i++)
        explicit_bzero(pieces[i] = g_malloc(PIECE_BYTES), PIECE_BYTES);
    for (int i = 0; i < PIECES; i++)
        g_free(pieces[i]);
}

static const kb_runner_ops *open_runner(const kb_backend *backend, const kb_message *request,
                                        GError **error)
{
    static kb_runner_ops ops;
    ops = *backend->runner;
    ops.load = load;
    ops.unload = unload;
    ops.run = run;
    ops.count = count;
    host.device = backend->hosting;
    host.trusted = kb_json_bool(request->head, "trusted");
    host.modules = g_ptr_array_new();
    /* The CPU's own runner would only set a cap on memory, which PyTorch's temporaries exceed. */
    if (backend->support_source &&
        !ops.open(kb_json_int(request->head, "index", 0), request->body, error))
        return NULL;
    g_autoptr(cJSON) readable = kb_adapter_ask("open", request->head, error);
    if (!host.device->capture)
        warm_the_heap();
    return readable &&
                   kb_python_confine(readable, kb_json_string(request->head, "folder", ""), error)
               ? &ops
               : NULL;
}

static bool answer(const cJSON *request, cJSON *reply, GError **error)
{
    const char *question = kb_json_string(request, "question", "");
    if (!tidy(error))
        return false;
    if (strcmp(question, "tidy") == 0)
        return true;
    kb_die_after(ITIMER_REAL, KB_PYTHON_LOAD_S);
    cJSON *result = kb_adapter_ask(question, kb_json_get(request, "argument"), error);
    kb_die_after(ITIMER_REAL, 0);
    return result && cJSON_AddItemToObject(reply, "answer", result);
}

const kb_runner_host kb_python_host = {.open = open_runner, .answer = answer};
