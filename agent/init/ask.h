#pragma once

/* Asks the user, or a model, for what the file does not say. */

#include "agent/cli/options.h"
#include "agent/init/draft.h"
#include "agent/model/model.h"
#include "profiler/source/outline.h"

/* One of `kernels`, or NULL if there is no terminal or no answer. */
const char *kb_ask_for_kernel(char *const *kernels, GCancellable *cancel);

/* On a terminal, asks for each `?` until an answer is empty. */
void kb_ask_for_holes(kb_draft *draft, GCancellable *cancel);

/* The configured model, under the options' caps. */
typedef struct kb_drafter kb_drafter;

kb_drafter *kb_drafter_new(const kb_options *options, GCancellable *cancel, GError **error);
void kb_drafter_free(kb_drafter *drafter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_drafter, kb_drafter_free)

/* Has the model fill in the draft. `fault` is why its last reply failed, or NULL. A reply that
 * cannot be used is KB_ERROR_INPUT. */
bool kb_drafter_ask(kb_drafter *drafter, const kb_outline *outline, kb_draft *draft,
                    const char *fault, GError **error);

/* NAN if the cost of a reply is not known. */
double kb_drafter_cost_usd(const kb_drafter *drafter);
