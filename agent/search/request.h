#pragma once

#include "agent/run/run.h"
#include "profiler/judge/request.h"

/* A request about a kernel of this run. The model sees the file's name in messages. */
static inline kb_request kb_request_for(const kb_run *run, const char *source)
{
    static const char *const files[] = {"kernel.cu", "kernel.c", "kernel.py"};
    return (kb_request){.file = files[kb_run_language_of(run, source ? source : "")],
                        .source = source};
}
