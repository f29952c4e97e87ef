#pragma once

#include "agent/cli/session.h"

/* Loads a problem of any format. A suite's task goes through the judge, which runs it to learn its
 * shapes. */
kb_source *kb_session_load(kb_session *session, const char *path, GError **error);

/* Rewords a mistake in a suite's task, which is not the user's to mend. */
void kb_blame_task(const char *file, GError **error);
bool kb_is_broken_task(const GError *error);
