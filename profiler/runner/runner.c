#include "profiler/runner/runner.h"

#include "profiler/process/worker.h"

#include <fcntl.h>

/* A runner enforces a job's own limit. This one only catches a runner that is stuck itself. */
enum {
    PATIENCE_S = 120,
    PYTHON_PATIENCE_S = KB_PYTHON_LOAD_S + PATIENCE_S,
    WALL_TIMES_ALLOWED = 20
};

/* The runner keeps this many programs loaded, which covers a candidate and its rival at several
 * settings. */
enum { MODULE_SLOTS = 16 };

struct kb_runner {
    const kb_backend *backend;
    int device_index;
    GBytes *support;
    bool confined;
    kb_nursery *nursery; /* Or NULL. */
    bool trusted, frozen;
    GStrv wrapper;
    kb_worker *worker;
    bool ready;
    GHashTable *addresses[2]; /* kb_memory to its address there: read-only, then writable. */
    char *loaded[MODULE_SLOTS];
    int next_slot;
};

kb_runner *kb_runner_new(const kb_backend *backend, int device_index, GBytes *support,
                         bool confined)
{
    kb_runner *runner = g_new(kb_runner, 1);
    *runner =
        (kb_runner){.backend = backend,
                    .device_index = device_index,
                    .support = support,
                    .confined = confined,
                    .addresses = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)}};
    return runner;
}

void kb_runner_use_python(kb_runner *runner, kb_nursery *nursery, bool trusted, bool frozen)
{
    runner->nursery = nursery;
    runner->trusted = trusted;
    runner->frozen = frozen;
}

void kb_runner_stop(kb_runner *runner)
{
    g_clear_pointer(&runner->worker, kb_worker_free);
    runner->ready = false;
    g_hash_table_remove_all(runner->addresses[0]);
    g_hash_table_remove_all(runner->addresses[1]);
    for (int i = 0; i < MODULE_SLOTS; i++)
        g_clear_pointer(&runner->loaded[i], g_free);
}

void kb_runner_freeze(const kb_runner *runner, bool frozen)
{
    if (runner->worker)
        kb_worker_freeze(runner->worker, frozen);
}

void kb_runner_wrap(kb_runner *runner, char *const *wrapper)
{
    kb_runner_stop(runner);
    g_strfreev(runner->wrapper);
    runner->wrapper = g_strdupv((char **)wrapper);
}

void kb_runner_finish(kb_runner *runner)
{
    g_clear_pointer(&runner->worker, kb_worker_finish);
    kb_runner_stop(runner);
}

void kb_runner_free(kb_runner *runner)
{
    g_strfreev(runner->wrapper);
    kb_runner_stop(runner);
    g_hash_table_unref(runner->addresses[0]);
    g_hash_table_unref(runner->addresses[1]);
    g_free(runner);
}

static bool start(kb_runner *runner, GError **error)
{
    g_autoptr(kb_message) request = kb_message_new("open");
    cJSON_AddStringToObject(request->head, "backend", runner->backend->name);
    cJSON_AddNumberToObject(request->head, "index", runner->device_index);
    cJSON_AddBoolToObject(request->head, "confined", runner->confined);
    request->body = runner->support ? g_bytes_ref(runner->support) : NULL;
    runner->worker = runner->nursery
                         ? kb_nursery_spawn(runner->nursery, runner->trusted, request->head, error)
                         : kb_worker_start("runner", runner->wrapper, true, error);
    return runner->worker && kb_worker_send(runner->worker, request, error);
}

void kb_runner_warm(kb_runner *runner)
{
    if (!runner->worker && !start(runner, NULL))
        kb_runner_stop(runner);
}

bool kb_runner_is_started(const kb_runner *runner)
{
    return runner->worker != NULL;
}

static bool await_ready(kb_runner *runner, GError **error)
{
    if (runner->ready)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_message) reply = runner->worker || start(runner, &cause)
                                      ? kb_worker_receive(runner->worker, PATIENCE_S, NULL, &cause)
                                      : NULL;
    runner->ready = reply != NULL;
    if (!reply)
        kb_runner_stop(runner);
    return runner->ready ||
           kb_fail(error, KB_ERROR_MACHINE, "cannot start a runner: %s", cause->message);
}

static kb_message *exchange(kb_runner *runner, kb_message *request, double timeout_s,
                            GError **error)
{
    if (!await_ready(runner, error))
        return NULL;
    if (runner->frozen)
        kb_worker_freeze(runner->worker, false);
    kb_message *reply =
        kb_worker_call(runner->worker, request,
                       timeout_s + (runner->nursery ? PYTHON_PATIENCE_S : PATIENCE_S), error);
    if (!reply)
        kb_runner_stop(runner);
    else if (runner->frozen)
        kb_worker_freeze(runner->worker, true);
    return reply;
}

/* Copies the reply's body to `result`, if that is given. */
static bool call(kb_runner *runner, kb_message *request, double timeout_s, void *result,
                 size_t size, GError **error)
{
    g_autoptr(kb_message) reply = exchange(runner, request, timeout_s, error);
    if (reply && (!result || kb_message_read_body(reply, result, size, error)))
        return true;
    kb_runner_stop(runner);
    return false;
}

bool kb_runner_address(kb_runner *runner, const kb_memory *memory, bool writable, uint64_t *address,
                       GError **error)
{
    *address = GPOINTER_TO_SIZE(g_hash_table_lookup(runner->addresses[writable], memory));
    if (*address)
        return true;
    g_autoptr(kb_message) request = kb_message_new("map");
    cJSON_AddBoolToObject(request->head, "writable", writable);
    request->body = g_bytes_new(memory, sizeof *memory);
    request->fd = fcntl(memory->fd, F_DUPFD_CLOEXEC, 0);
    if (!call(runner, request, 0, address, sizeof *address, error))
        return false;
    g_hash_table_insert(runner->addresses[writable], (void *)memory, GSIZE_TO_POINTER(*address));
    return true;
}

void kb_runner_unmap(kb_runner *runner, const kb_memory *memory)
{
    for (int writable = 0; writable < 2; writable++) {
        void *address = NULL;
        if (!g_hash_table_steal_extended(runner->addresses[writable], memory, NULL, &address))
            continue;
        g_autoptr(kb_message) request = kb_message_new("unmap");
        kb_memory mapping = {GPOINTER_TO_SIZE(address), memory->size_bytes, -1};
        request->body = g_bytes_new(&mapping, sizeof mapping);
        /* On failure the process is ended, which unmaps it just as well. */
        call(runner, request, 0, NULL, 0, NULL);
    }
}

static bool load(kb_runner *runner, const kb_binary *binary, int *slot, GError **error)
{
    for (*slot = 0; *slot < MODULE_SLOTS; ++*slot) {
        if (g_strcmp0(runner->loaded[*slot], binary->key) == 0)
            return true;
    }
    *slot = runner->next_slot;
    runner->next_slot = (*slot + 1) % MODULE_SLOTS;
    g_autoptr(kb_message) request = kb_message_new("load");
    cJSON_AddNumberToObject(request->head, "slot", *slot);
    cJSON_AddItemReferenceToObject(request->head, "functions", binary->functions);
    request->body = g_bytes_ref(binary->code);
    if (!call(runner, request, 0, NULL, 0, error))
        return false;
    g_free(runner->loaded[*slot]);
    runner->loaded[*slot] = g_strdup(binary->key);
    return true;
}

bool kb_runner_load(kb_runner *runner, const kb_binary *binary, GError **error)
{
    int slot = 0;
    return load(runner, binary, &slot, error);
}

cJSON *kb_runner_ask(kb_runner *runner, const char *question, cJSON *argument, GError **error)
{
    g_autoptr(kb_message) request = kb_message_new("ask");
    cJSON_AddStringToObject(request->head, "question", question);
    cJSON_AddItemToObject(request->head, "argument", argument ? argument : cJSON_CreateObject());
    g_autoptr(kb_message) reply = exchange(runner, request, 0, error);
    return reply ? cJSON_DetachItemFromObject(reply->head, "answer") : NULL;
}

static bool submit(kb_runner *runner, const char *op, const kb_binary *binary, const kb_job *job,
                   void *result, size_t size, GError **error)
{
    int slot = 0;
    if (!load(runner, binary, &slot, error))
        return false;
    g_autoptr(kb_message) request = kb_message_new(op);
    cJSON_AddNumberToObject(request->head, "slot", slot);
    if (job->script)
        cJSON_AddStringToObject(request->head, "script", job->script);
    request->body = g_bytes_new_static(job, kb_job_size(job->command_count));
    double allowed_s = job->calls * (job->grace_s + job->per_call_s);
    return call(runner, request, WALL_TIMES_ALLOWED * allowed_s, result, size, error);
}

bool kb_runner_run(kb_runner *runner, const kb_binary *binary, const kb_job *job,
                   kb_outcome *outcome, GError **error)
{
    if (!kb_runner_load(runner, binary, error))
        return false;
    double start_us = kb_now_us();
    if (!submit(runner, "run", binary, job, outcome, sizeof *outcome, error))
        return false;
    outcome->round_trip_us = kb_now_us() - start_us;
    /* A Python kernel could have written anything here. */
    for (int i = 0; i < KB_NAMED_KERNELS; i++) {
        char *name = outcome->kernels[i].name;
        name[sizeof outcome->kernels[i].name - 1] = '\0';
        g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_ ", '_');
    }
    outcome->obstacle[KB_OBSTACLE_BYTES - 1] = '\0';
    for (char *at = outcome->obstacle; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : ' ';
    return true;
}

bool kb_runner_count(kb_runner *runner, const kb_binary *binary, const kb_job *job,
                     kb_counters *counters, GError **error)
{
    return submit(runner, "count", binary, job, counters, sizeof *counters, error);
}
