#pragma once

/* One row describes a tool, for the client's schema and for checking what it is given. */

#include "agent/cli/session.h"

typedef struct {
    const char *name;
    enum { KB_TEXT, KB_WHOLE, KB_SWITCH } type;
    /* A flag is the command line's of the same name, and is checked as that is. */
    enum { KB_OPTIONAL, KB_REQUIRED, KB_AS_FLAG } use;
    const char *description;
} kb_parameter;

#define KB_ABOUT_PROBLEM "Path of a kernel file that has `kband:` comment lines"

/* What a tool works with. */
typedef struct {
    const kb_options *options; /* The server's, with the call's own flags. */
    const cJSON *arguments;    /* Checked against the tool's parameters. */
    kb_session *session;       /* NULL for a tool that is `instant`. */
    cJSON *printed;            /* The objects that commands have printed during the call. */
} kb_call;

typedef struct {
    const char *name, *description;
    const kb_parameter *parameters; /* Ends with one that has no name. */
    bool read_only;
    bool instant; /* It needs no judge, so it need not wait its turn. */
    /* NULL with no error if a command failed, and has said why in its notes. */
    cJSON *(*run)(kb_call *call, GError **error);
} kb_tool;

extern const kb_tool kb_tool_judge, kb_tool_profile, kb_tool_start, kb_tool_next_request,
    kb_tool_reply, kb_tool_status;

const kb_tool *kb_tool_find(const char *name);

/* The list of them all, as `tools/list` gives it. */
cJSON *kb_tools_describe(void);

/* Checks `call->arguments` and runs the tool. */
cJSON *kb_tool_run(const kb_tool *tool, kb_call call, GError **error);

/* Fills in the result of `tools/call`: from `outcome`, which is taken, or if that is NULL as a
 * failure with this cause. */
void kb_tool_conclude(cJSON *result, cJSON *outcome, const char *cause);

/* Runs one of kband's commands with `--json`. False, with or without an error, if its exit status
 * would be above `worst_status`. */
bool kb_call_command(kb_call *call, bool (*command)(kb_session *session, GError **error),
                     const char *const *operands, int worst_status, GError **error);
