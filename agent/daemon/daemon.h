#pragma once

#include "agent/cli/session.h"
#include "agent/run/account.h"

/* Works through the queue until it is interrupted or, with `--until-empty`, nothing is left. The
 * caller holds the daemon's lock. */
bool kb_daemon_serve(kb_session *session, kb_account *account, GError **error);
