#include "agent/mcp/worker.h"

#include "agent/cli/output.h"
#include "agent/model/cancel.h"

enum { MOST_CALLS = 64, HEARTBEAT_S = 2, LEAST_PROGRESS_GAP_MS = 100 };

typedef struct {
    const kb_tool *tool;
    kb_rpc_request *request;
    char *progress_token; /* NULL unless the client asked for progress. */
    int progress;
    gint64 told_us;
    bool cancelled;
} job;

struct kb_tool_worker {
    kb_session session; /* Its judges borrow its cancellable, so that is reset for each call. */
    const kb_options *options;
    GThreadPool *thread;
    GThread *pacer;
    GCancellable *closing;
    GMutex mutex;
    GQueue jobs; /* The first is the one at work. */
    char *activity;
    GString *notes;
    cJSON *printed;
};

#define LOCK(worker)                                                                               \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(worker)->mutex)

/* There is no telling how much is left, so the number only counts. */
static void tell_progress(job *call, const char *message, gint64 least_gap_us)
{
    gint64 now_us = g_get_monotonic_time();
    if (!call->progress_token || call->cancelled || now_us - call->told_us < least_gap_us)
        return;
    call->told_us = now_us;
    cJSON *params = cJSON_CreateObject();
    cJSON_AddRawToObject(params, "progressToken", call->progress_token);
    cJSON_AddNumberToObject(params, "progress", ++call->progress);
    cJSON_AddStringToObject(params, "message", message);
    kb_rpc_notify(call->request, "notifications/progress", params);
}

/* A long compilation says nothing, and a client that hears nothing gives up. */
static void *keep_pace(void *data)
{
    kb_tool_worker *worker = data;
    while (kb_pause(HEARTBEAT_S, worker->closing)) {
        LOCK(worker);
        for (const GList *link = worker->jobs.head; link; link = link->next)
            tell_progress(link->data,
                          link->prev         ? "waiting for an earlier call"
                          : worker->activity ? worker->activity
                                             : "working",
                          HEARTBEAT_S * G_TIME_SPAN_SECOND / 2);
    }
    return NULL;
}

static void hear(void *context, kb_line_kind kind, const char *line)
{
    kb_tool_worker *worker = context;
    LOCK(worker);
    if (kind == KB_LINE_RESULT) {
        cJSON_AddItemToArray(worker->printed, cJSON_Parse(line));
        return;
    }
    if (kind == KB_LINE_NOTE)
        g_string_append_printf(worker->notes, "%s\n", line);
    g_free(worker->activity);
    worker->activity = g_strstrip(g_strdup(line));
    tell_progress(g_queue_peek_head(&worker->jobs), worker->activity,
                  LEAST_PROGRESS_GAP_MS * G_TIME_SPAN_MILLISECOND);
}

static void run_tool(kb_tool_worker *worker, const job *call)
{
    g_autoptr(cJSON) printed = worker->printed = cJSON_CreateArray();
    g_autoptr(GString) notes = worker->notes = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    kb_listener listener = {hear, worker};
    kb_output_divert(&listener);
    cJSON *outcome =
        kb_tool_run(call->tool,
                    (kb_call){worker->options, kb_json_get(call->request->params, "arguments"),
                              &worker->session, printed},
                    &cause);
    kb_output_divert(NULL);
    kb_tool_conclude(call->request->result, outcome,
                     cause ? cause->message : g_strchomp(notes->str));
}

static bool take_turn(kb_tool_worker *worker, const job *call)
{
    LOCK(worker);
    g_cancellable_reset(worker->session.cancel);
    g_clear_pointer(&worker->activity, g_free);
    return !call->cancelled;
}

static void serve(void *data, void *context)
{
    g_autofree job *call = data;
    kb_tool_worker *worker = context;
    if (take_turn(worker, call))
        run_tool(worker, call);
    LOCK(worker);
    g_queue_remove(&worker->jobs, call);
    if (call->cancelled)
        kb_rpc_drop(call->request);
    else
        kb_rpc_respond(call->request);
    g_free(call->progress_token);
}

kb_tool_worker *kb_tool_worker_new(const kb_options *options)
{
    kb_tool_worker *worker = g_new(kb_tool_worker, 1);
    *worker = (kb_tool_worker){.session = {.options = options, .cancel = g_cancellable_new()},
                               .options = options,
                               .closing = g_cancellable_new()};
    worker->thread = g_thread_pool_new(serve, worker, 1, true, NULL);
    worker->pacer = g_thread_new("progress", keep_pace, worker);
    return worker;
}

static void run_at_once(const kb_tool_worker *worker, const kb_tool *tool, kb_rpc_request *request)
{
    g_autoptr(GError) cause = NULL;
    kb_call call = {.options = worker->options,
                    .arguments = kb_json_get(request->params, "arguments")};
    cJSON *outcome = kb_tool_run(tool, call, &cause);
    kb_tool_conclude(request->result, outcome, cause ? cause->message : "");
    kb_rpc_respond(request);
}

void kb_tool_worker_add(kb_tool_worker *worker, const kb_tool *tool, kb_rpc_request *request)
{
    if (tool->instant) {
        run_at_once(worker, tool, request);
        return;
    }
    LOCK(worker);
    if (worker->jobs.length >= MOST_CALLS) {
        kb_rpc_refuse(request, KB_RPC_INTERNAL_ERROR, NULL,
                      "%d calls are waiting already; try again when one has ended", MOST_CALLS);
        return;
    }
    const cJSON *token = kb_json_get(kb_json_get(request->params, "_meta"), "progressToken");
    job *call = g_new(job, 1);
    *call = (job){.tool = tool, .request = request, .progress_token = kb_rpc_token(token)};
    g_queue_push_tail(&worker->jobs, call);
    g_thread_pool_push(worker->thread, call, NULL);
}

/* With no `id`, every call. */
static void cancel_calls(kb_tool_worker *worker, const char *id)
{
    LOCK(worker);
    for (const GList *link = worker->jobs.head; link; link = link->next) {
        job *call = link->data;
        call->cancelled |= !id || strcmp(call->request->id, id) == 0;
        if (call->cancelled && !link->prev)
            g_cancellable_cancel(worker->session.cancel);
    }
}

void kb_tool_worker_cancel(kb_tool_worker *worker, const char *id)
{
    if (id)
        cancel_calls(worker, id);
}

void kb_tool_worker_free(kb_tool_worker *worker)
{
    cancel_calls(worker, NULL);
    g_cancellable_cancel(worker->closing);
    g_thread_pool_free(worker->thread, false, true);
    g_thread_join(worker->pacer);
    kb_session_clear(&worker->session);
    g_object_unref(worker->session.cancel);
    g_object_unref(worker->closing);
    g_free(worker->activity);
    g_free(worker);
}
