#pragma once

/* The user's own edits, which are judged like rewrites at no cost in budget. */

#include "agent/run/run.h"

/* Stores a kernel as a step that the next search settles first, and gives that step. One that is
 * still waiting is not stored twice, so an interrupted command can be repeated. */
const kb_attempt *kb_edit_add(kb_run *run, const char *source, GError **error);

bool kb_edit_is_pending(const kb_run *run);

/* The edit's verdict, if it has one and that is not `ok`. */
const cJSON *kb_edit_rejection(const kb_run *run, int step);
