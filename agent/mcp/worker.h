#pragma once

/* Runs tool calls one at a time, in order, on a thread of its own and with one session's judges.
 * Meanwhile the server goes on reading, so that it can answer pings and hear of cancellations. */

#include "agent/mcp/rpc.h"
#include "agent/mcp/tool.h"

typedef struct kb_tool_worker kb_tool_worker;

kb_tool_worker *kb_tool_worker_new(const kb_options *options);

/* Cancels the calls that are left, and stops the judges. */
void kb_tool_worker_free(kb_tool_worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_tool_worker, kb_tool_worker_free)

/* Takes a `tools/call` request, and responds to it in time. */
void kb_tool_worker_add(kb_tool_worker *worker, const kb_tool *tool, kb_rpc_request *request);

/* Stops the call, which then gets no response. An unknown id is passed over. */
void kb_tool_worker_cancel(kb_tool_worker *worker, const char *id);
