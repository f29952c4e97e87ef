#include "profiler/runner/serve.h"

#include "profiler/process/confine.h"
#include "profiler/process/worker.h"

#include <sys/resource.h>

typedef struct {
    const kb_runner_host *host; /* NULL in a native runner. */
    const kb_runner_ops *ops;
    GHashTable *modules; /* By slot. */
} runner_state;

static bool confine_native(const kb_runner_ops *ops, GError **error)
{
    const char *const readable[] = {ops->toolkit ? ops->toolkit() : NULL, NULL};
    return kb_confine_runner_files(readable, (const char *const[]){NULL}, error) &&
           kb_confine_network(true, error);
}

static bool handle_open(void *data, const kb_message *request, G_GNUC_UNUSED kb_message *reply,
                        GError **error)
{
    runner_state *state = data;
    const kb_backend *backend =
        kb_backend_find(kb_json_string(request->head, "backend", ""), error);
    if (!backend)
        return false;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    state->ops = state->host ? state->host->open(backend, request, error) : backend->runner;
    if (!state->ops)
        return false;
    state->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)state->ops->unload);
    return state->host ||
           (state->ops->open(kb_json_int(request->head, "index", 0), request->body, error) &&
            (!kb_json_bool(request->head, "confined") || confine_native(state->ops, error)));
}

static bool handle_map(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    const runner_state *state = data;
    kb_memory memory;
    if (!kb_message_read_body(request, &memory, sizeof memory, error))
        return false;
    memory.fd = request->fd;
    if (!state->ops->map(&memory, kb_json_bool(request->head, "writable"), error))
        return false;
    reply->body = g_bytes_new(&memory.address, sizeof memory.address);
    return true;
}

static bool handle_unmap(void *data, const kb_message *request, G_GNUC_UNUSED kb_message *reply,
                         GError **error)
{
    const runner_state *state = data;
    kb_memory memory;
    if (!kb_message_read_body(request, &memory, sizeof memory, error))
        return false;
    state->ops->unmap(&memory);
    return true;
}

static void *slot_of(const kb_message *request)
{
    return GINT_TO_POINTER(kb_json_int(request->head, "slot", 0));
}

static bool handle_load(void *data, const kb_message *request, G_GNUC_UNUSED kb_message *reply,
                        GError **error)
{
    const runner_state *state = data;
    kb_module *module =
        state->ops->load(request->body, kb_json_get(request->head, "functions"), error);
    if (module)
        g_hash_table_insert(state->modules, slot_of(request), module);
    return module != NULL;
}

static kb_job *job_of(const kb_message *request)
{
    kb_job *job = g_memdup2(g_bytes_get_data(request->body, NULL), g_bytes_get_size(request->body));
    job->script = kb_json_string(request->head, "script", NULL);
    return job;
}

static bool handle_run(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    const runner_state *state = data;
    g_autofree kb_job *job = job_of(request);
    kb_outcome *outcome = g_new0(kb_outcome, 1);
    reply->body = g_bytes_new_take(outcome, sizeof *outcome);
    return state->ops->run(g_hash_table_lookup(state->modules, slot_of(request)), job, outcome,
                           error);
}

static bool handle_count(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    const runner_state *state = data;
    g_autofree kb_job *job = job_of(request);
    kb_counters *counters = g_new0(kb_counters, 1);
    reply->body = g_bytes_new_take(counters, sizeof *counters);
    return state->ops->count(g_hash_table_lookup(state->modules, slot_of(request)), job, counters,
                             error);
}

static bool handle_ask(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    const runner_state *state = data;
    return state->host->answer(request->head, reply->head, error);
}

void kb_runner_serve_hosted(kb_channel *channel, const kb_runner_host *host)
{
    static const kb_handler handlers[] = {{"open", handle_open},   {"map", handle_map},
                                          {"unmap", handle_unmap}, {"load", handle_load},
                                          {"run", handle_run},     {"count", handle_count},
                                          {"ask", handle_ask},     {0}};
    static runner_state state;
    state.host = host;
    while (kb_serve(channel, handlers, &state, KB_REST_AFTER_S)) {
        if (state.ops && state.ops->rest)
            state.ops->rest();
        kb_channel_await(channel);
    }
}

void kb_runner_serve(kb_channel *channel)
{
    kb_runner_serve_hosted(channel, NULL);
}
