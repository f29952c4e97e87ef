#pragma once

/* What happened in a run, a dated line at a time, in its folder. */

char *kb_log_path(const char *folder);

/* Any thread may call it. A run goes on even if its log cannot be written. */
void kb_log_add(const char *folder, const char *text);
