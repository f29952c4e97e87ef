#pragma once

#include "agent/cli/session.h"
#include "agent/run/account.h"

/* Makes a run for each problem that is named, else each in this folder, else an example, and gives
 * their folders. It makes none if any has a fault. With the `queue`'s account, what needs a judge
 * or a key is left for the daemon to find. */
GStrv kb_create_runs(kb_session *session, kb_account *queue, GError **error);
