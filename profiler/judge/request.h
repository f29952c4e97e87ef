#pragma once

#include "common/json.h"

/* Changes when a request, a reply, or the way that times are taken does. */
enum { KB_JUDGE_VERSION = 6 };

/* What to judge or profile. Strings are borrowed. */
typedef struct {
    const char *file, *source;
    const char
        *rival; /* Optional: the source of another kernel to time against, in the same turns. */
    /* Judge only at `case_index`, on plain data, without the baseline: one try of a knob. */
    bool one_case;
    int case_index;
    bool own;         /* It is the user's, or kband's, so that its plan may call host code. */
    bool thorough;    /* In a new process, for longer, and also on sorted and repeated data. */
    const char *seed; /* Optional: a verdict's, to replay its inputs. */
} kb_request;

void kb_request_write(const kb_request *request, cJSON *head);
kb_request kb_request_read(const cJSON *head);
