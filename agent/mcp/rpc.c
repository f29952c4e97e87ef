#include "agent/mcp/rpc.h"

#include <math.h>

/* Past this a double no longer tells whole numbers apart. */
#define LARGEST_ID 0x1p53

struct kb_rpc_line {
    kb_wire *wire;
    bool is_batch;
    cJSON *responses;
};

G_LOCK_DEFINE_STATIC(responses);

kb_rpc_line *kb_rpc_line_new(kb_wire *wire, bool is_batch)
{
    kb_rpc_line *line = g_atomic_rc_box_new(kb_rpc_line);
    *line = (kb_rpc_line){wire, is_batch, cJSON_CreateArray()};
    return line;
}

static void send_responses(void *data)
{
    const kb_rpc_line *line = data;
    if (line->responses->child)
        kb_wire_write(line->wire, line->is_batch ? line->responses : line->responses->child);
    cJSON_Delete(line->responses);
}

void kb_rpc_line_release(kb_rpc_line *line)
{
    g_atomic_rc_box_release_full(line, send_responses);
}

char *kb_rpc_token(const cJSON *value)
{
    if (cJSON_IsString(value))
        return kb_json_print(value);
    /* cJSON would print a long one with an exponent. */
    double number = cJSON_GetNumberValue(value);
    return fabs(number) < LARGEST_ID && number == floor(number) ? g_strdup_printf("%.0f", number)
                                                                : NULL;
}

kb_rpc_request *kb_rpc_request_new(kb_rpc_line *line, const cJSON *message)
{
    kb_rpc_request *request = g_new(kb_rpc_request, 1);
    *request = (kb_rpc_request){
        g_atomic_rc_box_acquire(line), kb_rpc_token(kb_json_get(message, "id")),
        cJSON_Duplicate(kb_json_get(message, "params"), true), cJSON_CreateObject()};
    return request;
}

void kb_rpc_drop(kb_rpc_request *request)
{
    kb_rpc_line_release(request->line);
    cJSON_Delete(request->params);
    cJSON_Delete(request->result);
    g_free(request->id);
    g_free(request);
}

static cJSON *new_message(void)
{
    cJSON *message = cJSON_CreateObject();
    cJSON_AddStringToObject(message, "jsonrpc", "2.0");
    return message;
}

/* Takes `content`. */
static void conclude(kb_rpc_request *request, const char *kind, cJSON *content)
{
    cJSON *response = new_message();
    cJSON_AddRawToObject(response, "id", request->id ? request->id : "null");
    cJSON_AddItemToObject(response, kind, content);
    G_LOCK(responses);
    cJSON_AddItemToArray(request->line->responses, response);
    G_UNLOCK(responses);
    kb_rpc_drop(request);
}

void kb_rpc_respond(kb_rpc_request *request)
{
    conclude(request, "result", g_steal_pointer(&request->result));
}

void kb_rpc_refuse(kb_rpc_request *request, kb_rpc_code code, cJSON *data, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cJSON *error = cJSON_CreateObject();
    cJSON_AddNumberToObject(error, "code", code);
    cJSON_AddStringToObject(error, "message", text);
    if (data)
        cJSON_AddItemToObject(error, "data", data);
    conclude(request, "error", error);
}

void kb_rpc_notify(const kb_rpc_request *request, const char *method, cJSON *params)
{
    g_autoptr(cJSON) message = new_message();
    cJSON_AddStringToObject(message, "method", method);
    cJSON_AddItemToObject(message, "params", params);
    kb_wire_write(request->line->wire, message);
}
