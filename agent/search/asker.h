#pragma once

#include "agent/search/search.h"

/* Gets replies to requested steps: from the model, several at once, or from files. A reply is in
 * the store before anything else is done with it. */
typedef struct kb_asker kb_asker;

kb_asker *kb_asker_new(kb_search *search);

/* Waits for the requests in flight, so that replies already paid for are kept. */
void kb_asker_free(kb_asker *asker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_asker, kb_asker_free)

bool kb_asker_send(kb_asker *asker, kb_attempt *attempt, GError **error);

/* Moves the steps whose replies have come to `replied`. With `wait`, blocks until there is one or
 * nothing is in flight. */
bool kb_asker_collect(kb_asker *asker, bool wait, GError **error);

bool kb_asker_is_busy(const kb_asker *asker);

/* Whether a request has gone unanswered for want of money or time. */
bool kb_asker_is_spent(const kb_asker *asker);

/* Where `--model files` keeps its prompts and looks for replies. */
char *kb_exchange_folder(const kb_run *run);

/* In that folder. `kind` is "prompt" or "reply". */
char *kb_exchange_file(const kb_run *run, const kb_attempt *attempt, const char *kind);
