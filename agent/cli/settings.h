#pragma once

/* From the options to a run's own settings, and from those to its model's. */

#include "agent/cli/options.h"
#include "agent/model/model.h"
#include "agent/run/run.h"

/* NAN for a cap that nothing sets or, with `flags_only`, that no flag does. */
kb_caps kb_option_caps(const kb_options *options, bool flags_only);

/* Readies a stopped run to go on. It keeps what it began with, unless a flag says otherwise. The
 * caller saves the header and the account. */
bool kb_apply_flags(const kb_options *options, kb_run *run, GError **error);

/* False for `files` and `none`, which need no kb_model. */
bool kb_is_asked(const char *model);

/* Borrows the strings. `queue` is NULL outside the queue. */
kb_model_settings kb_model_settings_for(const kb_header *header, const char *command, kb_caps caps,
                                        kb_account *queue);
