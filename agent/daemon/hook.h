#pragma once

#include <gio/gio.h>

/* Runs the shell command of `--on-end` for a run that has stopped. A failure goes to its log. */
void kb_hook_run(const char *command, const char *folder, GCancellable *cancel);
