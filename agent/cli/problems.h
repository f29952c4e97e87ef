#pragma once

#include "agent/cli/session.h"
#include "agent/run/run.h"

/* Makes a run for each problem that is named, else each in this folder, else an example, and gives
 * their folders. It makes none if any has a fault. With the `queue`'s account, what needs a judge
 * or a key is left for the daemon to find. */
GStrv kb_create_runs(kb_session *session, kb_account *queue, GError **error);

/* Its parts follow, for a command that makes runs in its own way. */

/* Of kb_source. With `vet`, every problem is vetted before any can cost a model call. A suite's
 * broken tasks are named and left out, since they are not the user's to mend. */
GPtrArray *kb_gather_problems(kb_session *session, const kb_policy *policy, bool vet,
                              GError **error);

/* Whether the model can be used, or with the `queue`'s account, whether it is well named. */
bool kb_check_model(const kb_options *options, kb_account *queue, GError **error);

/* Says how to add a model, if nothing has chosen one. */
void kb_note_missing_model(const kb_options *options);

/* The value that the options give a policy's `language` key for this problem; NULL for none. */
bool kb_choose_language(const kb_session *session, const kb_problem *problem, const char **language,
                        GError **error);

/* Borrows the strings. `width` holds unless an option sets another. */
kb_header kb_header_from(const kb_options *options, char *policy_name, int width);

/* Makes a folder under `--out`, named for the source, and gives its path. */
char *kb_create_run(const kb_options *options, const kb_source *source, GHashTable *method,
                    const char *language, const kb_header *header, GError **error);
