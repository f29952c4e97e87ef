#pragma once

#include "agent/cli/options.h"
#include "agent/run/source.h"
#include "profiler/judge/judge.h"

/* What a command works with. Judges start when they are first needed. */
typedef struct {
    const kb_options *options;
    GCancellable *cancel;
    kb_judge *judges[KB_LANGUAGE_C + 1];
    kb_panel *panels[2]; /* For GPUs, and for the CPU. */
    bool every_gpu;      /* Unless --device says which. */
    int status;          /* The exit status, where no error sets it. */
} kb_session;

enum {
    KB_EXIT_REJECTED = 1,
    KB_EXIT_BAD_INPUT = 2,
    KB_EXIT_UNUSABLE = 3,
    KB_EXIT_INTERRUPTED = 130
};

void kb_session_clear(kb_session *session);

/* Lets go of the session's own judges, whose processes stay for others to use. */
void kb_session_leave(kb_session *session);

/* A new hold on the session's judges for this language. Thread-safe. */
kb_judge *kb_session_join(kb_session *session, kb_language language, GCancellable *cancel,
                          GError **error);

bool kb_session_wants_cpu(const kb_session *session);

/* The session's own. Python goes to the CPU only if --device says so. */
kb_judge *kb_session_judge(kb_session *session, kb_language language, GError **error);

/* The judge for the problem, with the problem vetted and open. `opened` gets kb_judge_open's
 * result. */
kb_judge *kb_session_open(kb_session *session, const kb_source *source, const cJSON **opened,
                          GError **error);

/* Prints the error, and raises the exit status to match. */
void kb_session_report(kb_session *session, const GError *error);

bool kb_command_init(kb_session *session, GError **error);
bool kb_command_optimize(kb_session *session, GError **error);
bool kb_command_resume(kb_session *session, GError **error);
bool kb_command_export(kb_session *session, GError **error);
bool kb_command_gate(kb_session *session, GError **error);
bool kb_command_report(kb_session *session, GError **error);
bool kb_command_judge(kb_session *session, GError **error);
bool kb_command_profile(kb_session *session, GError **error);
bool kb_command_daemon(kb_session *session, GError **error);
bool kb_command_submit(kb_session *session, GError **error);
bool kb_command_status(kb_session *session, GError **error);
bool kb_command_logs(kb_session *session, GError **error);
bool kb_command_cancel(kb_session *session, GError **error);
bool kb_command_ablate(kb_session *session, GError **error);
bool kb_command_score(kb_session *session, GError **error);
bool kb_command_mcp(kb_session *session, GError **error);
bool kb_command_doctor(kb_session *session, GError **error);
bool kb_command_manual(kb_session *session, GError **error);
bool kb_command_completion(kb_session *session, GError **error);
