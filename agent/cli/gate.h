#pragma once

#include "agent/cli/session.h"
#include "agent/run/run.h"

/* The session's judge for the run's device, with its problem open. */
kb_judge *kb_session_open_run(kb_session *session, const kb_run *run, GError **error);

/* Runs the gate and prints what it found, unless the output is JSON. */
cJSON *kb_session_gate(kb_session *session, const kb_run *run, const kb_problem *gated,
                       kb_judge *judge, GError **error);
