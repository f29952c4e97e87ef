#pragma once

#include "agent/cli/output.h"
#include "agent/search/search.h"

/* Shows a search on stderr: a line for each step and, on a terminal, a live line below. It
 * also keeps the run's log and summary. */
extern const kb_observer kb_progress;

/* From now on each line starts with its run's name. Call it before any run starts. */
void kb_progress_name_runs(void);

/* A line of a run's progress, for stderr and its log. Thread-safe. */
void kb_tell(const char *folder, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "$1.20 of $5.00 spent, 0:42:10 at work" */
char *kb_describe_balance(kb_account *account);

/* Prints where a run stands, on stdout. */
void kb_print_summary(const kb_run *run, bool as_json);
