#include "profiler/judge/judge.h"

#include "profiler/process/worker.h"

struct kb_judge {
    char *device_name;
    GCancellable *cancel;
    kb_worker *worker;
    cJSON *device;
    kb_message *opening; /* The current problem, for a replacement. */
    cJSON *opened;
    int last_id;
};

/* Gives an empty object for a request that has no result. */
static cJSON *exchange(kb_judge *judge, kb_message *request, GError **error)
{
    kb_json_set(request->head, "id", cJSON_CreateNumber(++judge->last_id));
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_message) reply = kb_worker_send(judge->worker, request, &cause)
                                      ? kb_worker_receive(judge->worker, 0, judge->cancel, &cause)
                                      : NULL;
    if (reply && kb_json_int(reply->head, "id", 0) == judge->last_id) {
        cJSON *result = cJSON_DetachItemFromObject(reply->head, "result");
        return result ? result : cJSON_CreateObject();
    }
    bool lost = reply || (!kb_worker_is_alive(judge->worker) && cause->code != KB_ERROR_CANCELLED);
    if (lost)
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "the judge stopped: %s",
                    cause ? cause->message : "it answered out of turn");
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static bool connect_judge(kb_judge *judge, GError **error)
{
    g_clear_pointer(&judge->worker, kb_worker_finish);
    g_autoptr(kb_message) hello = kb_message_new("hello");
    cJSON_AddNumberToObject(hello->head, "version", KB_JUDGE_VERSION);
    cJSON_AddStringToObject(hello->head, "device", judge->device_name);
    judge->worker = kb_worker_start("judge", NULL, false, error);
    g_autoptr(cJSON) device = judge->worker ? exchange(judge, hello, error) : NULL;
    g_autoptr(cJSON) opened =
        device && judge->opening ? exchange(judge, judge->opening, error) : NULL;
    if (!device || (judge->opening && !opened)) {
        g_clear_pointer(&judge->worker, kb_worker_finish);
        return false;
    }
    if (!judge->device)
        judge->device = g_steal_pointer(&device);
    return true;
}

static cJSON *ask(kb_judge *judge, kb_message *request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    cJSON *result = judge->worker ? exchange(judge, request, &cause) : NULL;
    if (result || (cause && cause->code != KB_ERROR_MACHINE)) {
        if (cause)
            g_propagate_error(error, g_steal_pointer(&cause));
        return result;
    }
    return connect_judge(judge, error) ? exchange(judge, request, error) : NULL;
}

kb_judge *kb_judge_start(const char *device, GCancellable *cancel, GError **error)
{
    g_autoptr(kb_judge) judge = g_new0(kb_judge, 1);
    judge->device_name = g_strdup(device);
    judge->cancel = cancel;
    return connect_judge(judge, error) ? g_steal_pointer(&judge) : NULL;
}

void kb_judge_stop(kb_judge *judge)
{
    g_clear_pointer(&judge->worker, kb_worker_finish);
    g_clear_pointer(&judge->opening, kb_message_free);
    cJSON_Delete(judge->device);
    cJSON_Delete(judge->opened);
    g_free(judge->device_name);
    g_free(judge);
}

const cJSON *kb_judge_device(const kb_judge *judge)
{
    return judge->device;
}

const cJSON *kb_judge_open(kb_judge *judge, const kb_problem *problem, const cJSON *files,
                           GError **error)
{
    g_autoptr(kb_message) request = kb_message_new("open");
    cJSON_AddStringToObject(request->head, "file", problem->file);
    cJSON_AddStringToObject(request->head, "text", problem->text);
    cJSON_AddItemToObject(request->head, "files", cJSON_Duplicate(files, true));
    g_clear_pointer(&judge->opening, kb_message_free);
    cJSON_Delete(judge->opened);
    if ((judge->opened = ask(judge, request, error)))
        judge->opening = g_steal_pointer(&request);
    return judge->opened;
}

cJSON *kb_judge_import(kb_judge *judge, const cJSON *task, GError **error)
{
    g_autoptr(kb_message) request = kb_message_new("import");
    cJSON_AddItemToObject(request->head, "task", cJSON_Duplicate(task, true));
    g_clear_pointer(&judge->opening, kb_message_free);
    return ask(judge, request, error);
}

static cJSON *ask_about(kb_judge *judge, const char *op, const kb_request *request, GError **error)
{
    g_autoptr(kb_message) message = kb_message_new(op);
    kb_request_write(request, message->head);
    return ask(judge, message, error);
}

void kb_judge_prepare(kb_judge *judge, const kb_request *request)
{
    cJSON_Delete(ask_about(judge, "prepare", request, NULL));
}

cJSON *kb_judge_evaluate(kb_judge *judge, const kb_request *request, GError **error)
{
    return ask_about(judge, "judge", request, error);
}

cJSON *kb_judge_profile(kb_judge *judge, const kb_request *request, GError **error)
{
    return ask_about(judge, "profile", request, error);
}
