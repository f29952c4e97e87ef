#include "profiler/judge/link.h"

#include "profiler/judge/request.h"

cJSON *kb_link_ask(kb_link *link, const cJSON *request, GCancellable *cancel, GError **error)
{
    g_autoptr(cJSON) head = cJSON_Duplicate(request, true);
    cJSON_AddNumberToObject(head, "id", ++link->last_id);
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_message) reply =
        kb_worker_send(link->worker, &(kb_message){head, NULL, -1}, &cause)
            ? kb_worker_receive(link->worker, link->silence_s, cancel, &cause)
            : NULL;
    link->device_s = reply ? kb_json_number(reply->head, "device_s", 0) : 0;
    if (reply && kb_json_int(reply->head, "id", 0) == link->last_id) {
        cJSON *result = cJSON_DetachItemFromObject(reply->head, "result");
        return result ? result : cJSON_CreateObject();
    }
    bool lost = reply || (!kb_worker_is_alive(link->worker) && cause->code != KB_ERROR_CANCELLED);
    if (lost)
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "the judge stopped: %s",
                    cause ? cause->message : "it answered out of turn");
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

kb_link *kb_link_open(const char *device, char *const *launcher, const char *python,
                      double silence_s, GCancellable *cancel, GError **error)
{
    g_autoptr(kb_link) link = g_new0(kb_link, 1);
    link->silence_s = silence_s;
    link->worker = launcher ? kb_worker_launch("judge", launcher, silence_s, error)
                            : kb_worker_start("judge", NULL, false, error);
    g_autoptr(kb_message) hello = kb_message_new("hello");
    cJSON_AddNumberToObject(hello->head, "version", KB_JUDGE_VERSION);
    cJSON_AddStringToObject(hello->head, "device", device);
    if (python)
        cJSON_AddStringToObject(hello->head, "python", python);
    link->device = link->worker ? kb_link_ask(link, hello->head, cancel, error) : NULL;
    return link->device ? g_steal_pointer(&link) : NULL;
}

void kb_link_close(kb_link *link)
{
    g_clear_pointer(&link->worker, kb_worker_finish);
    cJSON_Delete(link->device);
    g_free(link);
}
