#pragma once

/* A run of `--model files`, as seen by whoever answers its requests. */

#include "agent/search/asker.h"

/* The steps whose prompts are written and whose replies are not. Borrows them. */
GPtrArray *kb_exchange_unanswered(const kb_run *run);

/* Whether resuming it would change nothing until another reply comes. */
bool kb_exchange_is_idle(const kb_run *run);
