#pragma once

/* JSON-RPC 2.0's side of a request: who asked, and the one response that is owed. */

#include "agent/mcp/wire.h"

typedef enum {
    KB_RPC_PARSE_ERROR = -32700,
    KB_RPC_INVALID_REQUEST = -32600,
    KB_RPC_NO_SUCH_METHOD = -32601,
    KB_RPC_INVALID_PARAMS = -32602,
    KB_RPC_INTERNAL_ERROR = -32603,
    KB_RPC_UNSUPPORTED_VERSION = -32022,
} kb_rpc_code;

/* Gathers the responses to one line, and sends them when its last request is done with. */
typedef struct kb_rpc_line kb_rpc_line;

kb_rpc_line *kb_rpc_line_new(kb_wire *wire, bool is_batch);
void kb_rpc_line_release(kb_rpc_line *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_rpc_line, kb_rpc_line_release)

typedef struct {
    kb_rpc_line *line;
    char *id; /* As kb_rpc_token gives it. */
    cJSON *params;
    cJSON *result; /* An object that starts empty, and is filled by whoever serves the request. */
} kb_rpc_request;

/* A request's id or a progress token, as JSON; NULL unless it is a string or a whole number. */
char *kb_rpc_token(const cJSON *value);

/* Copies what it needs of `message`, which may be NULL. */
kb_rpc_request *kb_rpc_request_new(kb_rpc_line *line, const cJSON *message);

/* Each of these three frees the request. `data`, which is taken, may be NULL. */
void kb_rpc_respond(kb_rpc_request *request);
void kb_rpc_refuse(kb_rpc_request *request, kb_rpc_code code, cJSON *data, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void kb_rpc_drop(kb_rpc_request *request);

/* Sends a notification to whoever made the request, taking `params`. */
void kb_rpc_notify(const kb_rpc_request *request, const char *method, cJSON *params);
