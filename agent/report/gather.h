#pragma once

/* A run as the page's script reads it. Each result borrows from the run, so free it first. */

#include "agent/run/run.h"

/* What to ship, and what it cost: kb_summary_of's object, with more members. */
cJSON *kb_gather_summary(const kb_run *run);

/* Every candidate and step in brief, for the pictures. */
cJSON *kb_gather_search(const kb_run *run);

/* The prompt, reply, kernel and verdict of up to `count` steps, from position `first`. */
cJSON *kb_gather_texts(const kb_run *run, guint first, guint count);
