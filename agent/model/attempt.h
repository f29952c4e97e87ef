#pragma once

#include "agent/model/dialect.h"

typedef struct {
    bool reached;         /* The server answered, if only with an error. */
    bool may_pass;        /* Worth trying again. */
    double retry_after_s; /* NAN unless the server says. */
} kb_retry_advice;

/* Posts `body` once and reads the reply into an empty `answer`. The error may quote the server at
 * any length, keys and all. */
bool kb_attempt_run(const kb_dialect *dialect, const char *url, GStrv headers, const char *body,
                    kb_answer *answer, kb_retry_advice *advice, GCancellable *cancel,
                    GError **error);
