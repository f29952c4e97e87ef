#include "profiler/compile/compiler.h"

#include "profiler/process/folder.h"
#include "profiler/process/worker.h"

enum {
    MAX_PROCESSES = 12,
    COMPILE_TIMEOUT_S = 60,
    REMEMBERED_UNITS = 256,
    /* A compiler keeps a precompiled header for each set of includes it has seen. */
    UNITS_PER_PROCESS = 250,
};

typedef struct {
    kb_binary binary;
    cJSON *unit; /* NULL once done. */
    GError *error;
    GMutex lock;
    GCond done;
} compilation;

typedef struct {
    kb_worker *worker;
    char *folder, *version;
    int units;
} process;

struct kb_compiler {
    const kb_backend *backend;
    kb_folder *folder;
    GThreadPool *threads;
    GAsyncQueue *idle; /* Of `process`; the last used is first, since its caches are warm. */
    GQueue recent;     /* Of `compilation`, the newest first. */
    GMutex gate;       /* Held while paused. */
    GRWLock working;
    gint closing;
};

static void compilation_clear(void *data)
{
    compilation *job = data;
    g_free(job->binary.key);
    g_bytes_unref(job->binary.code);
    cJSON_Delete(job->binary.functions);
    g_free(job->binary.compiler);
    cJSON_Delete(job->unit);
    g_clear_error(&job->error);
    g_mutex_clear(&job->lock);
    g_cond_clear(&job->done);
}

void kb_binary_unref(void *binary)
{
    g_atomic_rc_box_release_full(binary, compilation_clear);
}

static void process_free(void *data)
{
    process *self = data;
    g_clear_pointer(&self->worker, kb_worker_free);
    kb_remove_tree(self->folder);
    g_free(self->folder);
    g_free(self->version);
    g_free(self);
}

static process *process_start(const kb_compiler *compiler, GError **error)
{
    process *self = g_new0(process, 1);
    self->folder = g_build_filename(compiler->folder->path, "XXXXXX", NULL);
    g_autoptr(kb_message) request = kb_message_new("open");
    cJSON_AddStringToObject(request->head, "backend", compiler->backend->name);
    cJSON_AddStringToObject(request->head, "folder", g_mkdtemp(self->folder));
    g_autoptr(GError) cause = NULL;
    self->worker = kb_worker_start("compiler", NULL, true, &cause);
    g_autoptr(kb_message) reply =
        self->worker ? kb_worker_call(self->worker, request, COMPILE_TIMEOUT_S, &cause) : NULL;
    if (!reply) {
        g_set_error_literal(error, KB_ERROR, KB_ERROR_MACHINE, cause->message);
        process_free(self);
        return NULL;
    }
    self->version = g_strdup(kb_json_string(reply->head, "version", ""));
    return self;
}

static void compile_on(process *self, compilation *job)
{
    g_autoptr(kb_message) request = kb_message_new("compile");
    cJSON_AddItemReferenceToObject(request->head, "unit", job->unit);
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(kb_message) reply =
        kb_worker_call(self->worker, request, COMPILE_TIMEOUT_S, &job->error);
    self->units++;
    if (reply) {
        job->binary.code = g_steal_pointer(&reply->body);
        job->binary.functions = cJSON_DetachItemFromObject(reply->head, "functions");
        job->binary.compiler =
            g_strdup(kb_json_string(job->binary.functions->child, "compiler", self->version));
        job->binary.compile_s = (double)(g_get_monotonic_time() - start_us) / 1e6;
    } else if (job->error->code == KB_ERROR_TIMEOUT || job->error->code == KB_ERROR_CRASH) {
        bool slow = job->error->code == KB_ERROR_TIMEOUT;
        g_clear_error(&job->error);
        g_set_error(&job->error, KB_ERROR, KB_ERROR_COMPILE,
                    "the compiler %s; unroll and instantiate less",
                    slow ? "took over a minute" : "ran out of memory or crashed");
    }
}

static void work(void *data, void *context)
{
    compilation *job = data;
    kb_compiler *compiler = context;
    g_mutex_lock(&compiler->gate);
    g_rw_lock_reader_lock(&compiler->working);
    g_mutex_unlock(&compiler->gate);

    process *self = g_async_queue_try_pop(compiler->idle);
    if (!g_atomic_int_get(&compiler->closing) &&
        (self || (self = process_start(compiler, &job->error))))
        compile_on(self, job);
    if (self && kb_worker_is_alive(self->worker) && self->units < UNITS_PER_PROCESS)
        g_async_queue_push_front(compiler->idle, self);
    else if (self)
        process_free(self);
    g_rw_lock_reader_unlock(&compiler->working);

    g_mutex_lock(&job->lock);
    g_clear_pointer(&job->unit, cJSON_Delete);
    g_cond_broadcast(&job->done);
    g_mutex_unlock(&job->lock);
    kb_binary_unref(job);
}

kb_compiler *kb_compiler_new(const kb_backend *backend, GError **error)
{
    kb_folder *folder = kb_folder_new(error);
    if (!folder)
        return NULL;
    kb_compiler *compiler = g_new0(kb_compiler, 1);
    compiler->backend = backend;
    compiler->folder = folder;
    compiler->idle = g_async_queue_new_full(process_free);
    /* The threads are exclusive, and so never end early, because a process dies with its thread. */
    compiler->threads = g_thread_pool_new(
        work, compiler, MIN((int)g_get_num_processors(), MAX_PROCESSES), true, NULL);
    return compiler;
}

void kb_compiler_free(kb_compiler *compiler)
{
    g_atomic_int_set(&compiler->closing, true);
    g_thread_pool_free(compiler->threads, false, true);
    g_async_queue_unref(compiler->idle);
    g_queue_clear_full(&compiler->recent, kb_binary_unref);
    g_rw_lock_clear(&compiler->working);
    kb_folder_free(compiler->folder);
    g_free(compiler);
}

static bool failed_by_chance(compilation *job)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->lock);
    return !job->unit && job->error && kb_error_code_of(job->error) == KB_ERROR_MACHINE;
}

/* Takes `key`. */
static compilation *compilation_new(char *key)
{
    compilation *job = g_atomic_rc_box_new0(compilation);
    job->binary.key = key;
    g_mutex_init(&job->lock);
    g_cond_init(&job->done);
    return job;
}

kb_binary *kb_binary_new(char *code, cJSON *functions, const char *compiler)
{
    kb_binary *binary =
        &compilation_new(g_compute_checksum_for_string(G_CHECKSUM_SHA256, code, -1))->binary;
    binary->code = g_bytes_new_take(code, strlen(code) + 1);
    binary->functions = functions;
    binary->compiler = g_strdup(compiler);
    return binary;
}

kb_binary *kb_compiler_submit(kb_compiler *compiler, const cJSON *unit)
{
    g_autofree char *text = kb_json_print(unit);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    for (GList *link = compiler->recent.head; link; link = link->next) {
        compilation *known = link->data;
        if (strcmp(known->binary.key, key) == 0 && !failed_by_chance(known)) {
            g_queue_unlink(&compiler->recent, link);
            g_queue_push_head_link(&compiler->recent, link);
            return g_atomic_rc_box_acquire(&known->binary);
        }
    }
    compilation *job = compilation_new(g_steal_pointer(&key));
    job->unit = cJSON_Parse(text);
    g_queue_push_head(&compiler->recent, g_atomic_rc_box_acquire(job));
    if (compiler->recent.length > REMEMBERED_UNITS)
        kb_binary_unref(g_queue_pop_tail(&compiler->recent));
    g_thread_pool_push(compiler->threads, g_atomic_rc_box_acquire(job), NULL);
    return &job->binary;
}

bool kb_binary_wait(kb_binary *binary, GError **error)
{
    compilation *job = (compilation *)binary;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->lock);
    while (job->unit)
        g_cond_wait(&job->done, &job->lock);
    if (job->error)
        g_propagate_error(error, g_error_copy(job->error));
    return !job->error;
}

void kb_compiler_pause(kb_compiler *compiler)
{
    g_mutex_lock(&compiler->gate);
    g_rw_lock_writer_lock(&compiler->working);
}

void kb_compiler_resume(kb_compiler *compiler)
{
    g_rw_lock_writer_unlock(&compiler->working);
    g_mutex_unlock(&compiler->gate);
}
