#pragma once

/* A run of `--model files`, as seen by whoever answers its requests. */

#include "agent/run/run.h"

/* `kind` is "prompt" or "reply". */
char *kb_exchange_file(const kb_run *run, const kb_attempt *attempt, const char *kind);

/* The steps whose prompts are written and whose replies are not. Borrows them. */
GPtrArray *kb_exchange_unanswered(const kb_run *run);

/* Whether resuming it would change nothing until another reply comes. */
bool kb_exchange_is_idle(const kb_run *run);
