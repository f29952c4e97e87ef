#include "profiler/judge/judge.h"

#include "profiler/judge/digest.h"

struct kb_judge {
    kb_panel *panel, *own_panel;
    kb_member *member;
    GCancellable *cancel;
    cJSON *device, *opened;
    double device_s;
};

static cJSON *ask(kb_judge *judge, cJSON *request, GError **error)
{
    return kb_panel_ask(judge->member, request, &judge->device_s, judge->cancel, error);
}

kb_judge *kb_judge_join(kb_panel *panel, GCancellable *cancel, GError **error)
{
    g_autoptr(kb_judge) judge = g_new(kb_judge, 1);
    *judge =
        (kb_judge){.panel = panel, .member = kb_panel_join(panel, NULL, NULL), .cancel = cancel};
    judge->device = ask(judge, NULL, error);
    return judge->device ? g_steal_pointer(&judge) : NULL;
}

kb_judge *kb_judge_start(const char *device, GCancellable *cancel, GError **error)
{
    kb_panel_settings settings = {.devices = (char *const[]){(char *)device, NULL},
                                  .copies = 1,
                                  .silence_s = KB_JUDGE_SILENCE_S};
    kb_panel *panel = kb_panel_new(&settings, NULL);
    kb_judge *judge = kb_judge_join(panel, cancel, error);
    if (judge)
        judge->own_panel = panel;
    else
        kb_panel_free(panel);
    return judge;
}

void kb_judge_stop(kb_judge *judge)
{
    kb_panel_leave(judge->member);
    g_clear_pointer(&judge->own_panel, kb_panel_free);
    cJSON_Delete(judge->device);
    cJSON_Delete(judge->opened);
    g_free(judge);
}

void kb_judge_set_cancel(kb_judge *judge, GCancellable *cancel)
{
    judge->cancel = cancel;
}

const cJSON *kb_judge_device(const kb_judge *judge)
{
    return judge->device;
}

double kb_judge_device_s(const kb_judge *judge)
{
    return judge->device_s;
}

static cJSON *new_request(const char *op)
{
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", op);
    return request;
}

/* All that a judge is told of a problem. */
static cJSON *describe_problem(const char *op, const kb_problem *problem, const cJSON *files)
{
    cJSON *request = new_request(op);
    cJSON_AddStringToObject(request, "file", problem->file);
    cJSON_AddStringToObject(request, "text", problem->text);
    cJSON_AddItemToObject(request, "files", cJSON_Duplicate(files, true));
    return request;
}

/* Takes `opening`, which may be NULL for no problem. */
static void turn_to(kb_judge *judge, cJSON *opening)
{
    kb_member *before = judge->member;
    judge->member = kb_panel_join(judge->panel, opening, before);
    kb_panel_leave(before);
}

const cJSON *kb_judge_open(kb_judge *judge, const kb_problem *problem, const cJSON *files,
                           GError **error)
{
    cJSON *opening = describe_problem("open", problem, files);
    if (kb_panel_is_remote(judge->panel))
        cJSON_AddItemToObject(opening, "digests", kb_digests_of(files));
    turn_to(judge, opening);
    if (kb_panel_is_shared(judge->panel))
        kb_panel_hint(judge->member, describe_problem("foresee", problem, files));
    cJSON_Delete(judge->opened);
    return judge->opened = ask(judge, NULL, error);
}

cJSON *kb_judge_import(kb_judge *judge, const cJSON *task, GError **error)
{
    turn_to(judge, NULL);
    cJSON *request = new_request("import");
    cJSON_AddItemToObject(request, "task", cJSON_Duplicate(task, true));
    return ask(judge, request, error);
}

static cJSON *describe_request(const char *op, const kb_request *request)
{
    cJSON *head = new_request(op);
    kb_request_write(request, head);
    return head;
}

void kb_judge_prepare(kb_judge *judge, const kb_request *request)
{
    cJSON *head = describe_request("prepare", request);
    kb_json_copy(head, judge->opened, (const char *const[]){"problem", NULL});
    kb_panel_hint(judge->member, head);
}

/* On a shared panel the request may have to wait, and its kernel can be compiled meanwhile. */
static cJSON *ask_about(kb_judge *judge, const char *op, const kb_request *request, GError **error)
{
    if (kb_panel_is_shared(judge->panel))
        kb_judge_prepare(judge, request);
    return ask(judge, describe_request(op, request), error);
}

cJSON *kb_judge_evaluate(kb_judge *judge, const kb_request *request, GError **error)
{
    return ask_about(judge, "judge", request, error);
}

cJSON *kb_judge_profile(kb_judge *judge, const kb_request *request, GError **error)
{
    return ask_about(judge, "profile", request, error);
}
