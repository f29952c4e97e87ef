#pragma once

/* Where a run stands, as the object that `--json` prints. A copy is kept in the run's folder, so
 * that hundreds can be listed without opening their databases. */

#include "agent/run/run.h"

cJSON *kb_summary_of(const kb_run *run);

/* The copy is only a shortcut, so failing to write it is no error. */
void kb_summary_save(const kb_run *run);

/* Sets the copy's note, until it is next saved. Any thread may call it. */
void kb_summary_annotate(const char *folder, const char *note);

/* A run that says `running` while no process works on it is given as `waiting`. */
cJSON *kb_summary_read(const char *folder, GError **error);
