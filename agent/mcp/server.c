/* The Model Context Protocol's methods. Up to its revision of 2025-11-25 a client opens with
 * `initialize`; from 2026-07-28 each request names its revision instead. Both are served. */

#include "agent/mcp/worker.h"

#define META "io.modelcontextprotocol/"

/* The newest first. Only that one has no handshake. */
static const char *const revisions[] = {"2026-07-28", "2025-11-25", "2025-06-18",
                                        "2025-03-26", "2024-11-05", NULL};
static const char *const *const handshake_revisions = revisions + 1;

static const char instructions[] =
    "kband makes CUDA, Triton and C kernels faster. A problem is a kernel file with `kband:` "
    "comment lines. To try an edit of your own, use `judge`, and `profile` to learn what limits "
    "it. "
    "For a guided search, call `start`, then answer each request with `reply` until none is left.";

/* The tools change only with the program. */
enum { CACHE_FOR_MS = 3600 * 1000 };

typedef struct {
    kb_tool_worker *worker;
    bool initialized;
} server;

static cJSON *describe_server(void)
{
    cJSON *info = cJSON_CreateObject();
    cJSON_AddStringToObject(info, "name", "kband");
    cJSON_AddStringToObject(info, "version", KB_VERSION);
    return info;
}

static cJSON *list_revisions(void)
{
    return cJSON_CreateStringArray(revisions, G_N_ELEMENTS(revisions) - 1);
}

static void introduce(kb_rpc_request *request)
{
    cJSON_AddObjectToObject(cJSON_AddObjectToObject(request->result, "capabilities"), "tools");
    cJSON_AddStringToObject(request->result, "instructions", instructions);
    kb_rpc_respond(request);
}

static void initialize(server *state, kb_rpc_request *request)
{
    const char *asked = kb_json_string(request->params, "protocolVersion", NULL);
    if (!asked) {
        kb_rpc_refuse(request, KB_RPC_INVALID_PARAMS, NULL, "`initialize` needs `protocolVersion`");
        return;
    }
    state->initialized = true;
    cJSON_AddStringToObject(request->result, "protocolVersion",
                            g_strv_contains(handshake_revisions, asked) ? asked
                                                                        : *handshake_revisions);
    cJSON_AddItemToObject(request->result, "serverInfo", describe_server());
    introduce(request);
}

static void discover(G_GNUC_UNUSED server *state, kb_rpc_request *request)
{
    cJSON_AddItemToObject(request->result, "supportedVersions", list_revisions());
    introduce(request);
}

static void ping(G_GNUC_UNUSED server *state, kb_rpc_request *request)
{
    kb_rpc_respond(request);
}

static void list_tools(G_GNUC_UNUSED server *state, kb_rpc_request *request)
{
    cJSON_AddItemToObject(request->result, "tools", kb_tools_describe());
    kb_rpc_respond(request);
}

static void call_tool(server *state, kb_rpc_request *request)
{
    const char *name = kb_json_string(request->params, "name", "");
    const cJSON *arguments = kb_json_get(request->params, "arguments");
    const kb_tool *tool = kb_tool_find(name);
    if (!tool)
        kb_rpc_refuse(request, KB_RPC_INVALID_PARAMS, NULL, "unknown tool `%.200s`", name);
    else if (arguments && !cJSON_IsNull(arguments) && !cJSON_IsObject(arguments))
        kb_rpc_refuse(request, KB_RPC_INVALID_PARAMS, NULL, "`arguments` must be an object");
    else
        kb_tool_worker_add(state->worker, tool, request);
}

static const struct method {
    const char *name;
    void (*serve)(server *state, kb_rpc_request *request);
    bool needs_revision, is_cacheable;
} methods[] = {{"initialize", initialize, false, false},
               {"ping", ping, false, false},
               {"server/discover", discover, true, true},
               {"tools/list", list_tools, true, true},
               {"tools/call", call_tool, true, false}};

/* For a request that names its revision. */
static void serve_alone(server *state, const struct method *method, kb_rpc_request *request)
{
    const cJSON *meta = kb_json_get(request->params, "_meta");
    const char *asked = kb_json_string(meta, META "protocolVersion", NULL);
    if (asked && strcmp(asked, *revisions) != 0) {
        cJSON *data = cJSON_CreateObject();
        cJSON_AddItemToObject(data, "supported", list_revisions());
        cJSON_AddStringToObject(data, "requested", asked);
        kb_rpc_refuse(request, KB_RPC_UNSUPPORTED_VERSION, data,
                      "unsupported protocol version; those before %s begin with `initialize`",
                      *revisions);
        return;
    }
    if (!asked || !cJSON_IsObject(kb_json_get(meta, META "clientCapabilities"))) {
        kb_rpc_refuse(request, KB_RPC_INVALID_PARAMS, NULL,
                      "send `initialize` first, or " META "protocolVersion and " META
                      "clientCapabilities in `_meta`");
        return;
    }
    cJSON_AddStringToObject(request->result, "resultType", "complete");
    cJSON_AddItemToObject(cJSON_AddObjectToObject(request->result, "_meta"), META "serverInfo",
                          describe_server());
    if (method->is_cacheable) {
        cJSON_AddNumberToObject(request->result, "ttlMs", CACHE_FOR_MS);
        cJSON_AddStringToObject(request->result, "cacheScope", "public");
    }
    method->serve(state, request);
}

static void dispatch(server *state, const char *name, kb_rpc_request *request)
{
    bool names_revision =
        kb_json_get(kb_json_get(request->params, "_meta"), META "protocolVersion");
    for (const struct method *method = methods; method < methods + G_N_ELEMENTS(methods);
         method++) {
        if (strcmp(method->name, name) != 0)
            continue;
        if (method->needs_revision && (names_revision || !state->initialized))
            serve_alone(state, method, request);
        else
            method->serve(state, request);
        return;
    }
    kb_rpc_refuse(request, KB_RPC_NO_SUCH_METHOD, NULL, "unknown method `%.200s`", name);
}

static void take_message(server *state, kb_rpc_line *line, const cJSON *message)
{
    const char *method = kb_json_string(message, "method", NULL);
    const cJSON *params = kb_json_get(message, "params");
    bool is_json_rpc = strcmp(kb_json_string(message, "jsonrpc", ""), "2.0") == 0;
    bool is_notification = method && !kb_json_get(message, "id");
    bool is_response = !method && (kb_json_get(message, "result") || kb_json_get(message, "error"));
    /* Neither is ever answered, however wrong it is. */
    if (is_json_rpc && (is_notification || is_response)) {
        g_autofree char *id = kb_rpc_token(kb_json_get(params, "requestId"));
        if (g_strcmp0(method, "notifications/cancelled") == 0)
            kb_tool_worker_cancel(state->worker, id);
        return;
    }
    kb_rpc_request *request = kb_rpc_request_new(line, message);
    if (!is_json_rpc || !method || !request->id)
        kb_rpc_refuse(request, KB_RPC_INVALID_REQUEST, NULL,
                      "a request has `jsonrpc` \"2.0\", a `method`, and a string or an integer "
                      "under 2^53 as its `id`");
    else if (params && !cJSON_IsNull(params) && !cJSON_IsObject(params))
        kb_rpc_refuse(request, KB_RPC_INVALID_PARAMS, NULL, "`params` must be an object");
    else
        dispatch(state, method, request);
}

/* False once there are no more. Of the revisions, only 2025-03-26 has batches. */
static bool take_line(server *state, kb_wire *wire, GCancellable *interruption)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(cJSON) content = kb_wire_read(wire, interruption, &cause);
    bool is_batch = !cause && cJSON_IsArray(content) && content->child;
    g_autoptr(kb_rpc_line) line = kb_rpc_line_new(wire, is_batch);
    if (cause) {
        kb_rpc_refuse(kb_rpc_request_new(line, content), KB_RPC_PARSE_ERROR, NULL, "%s",
                      cause->message);
        return true;
    }
    for (const cJSON *message = is_batch ? content->child : content; message;
         message = message->next)
        take_message(state, line, message);
    return content != NULL;
}

bool kb_command_mcp(kb_session *session, GError **error)
{
    if (session->options->operands[0])
        return kb_fail(error, KB_ERROR_INPUT, "kband mcp takes no `%s`; its client names problems",
                       session->options->operands[0]);
    g_autoptr(kb_wire) wire = kb_wire_open(error);
    if (!wire)
        return false;
    g_autoptr(kb_tool_worker) worker = kb_tool_worker_new(session->options);
    server state = {.worker = worker};
    while (take_line(&state, wire, session->cancel))
        continue;
    return true;
}
