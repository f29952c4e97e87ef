#pragma once

#include "profiler/process/worker.h"

/* A Python process that has imported PyTorch and touched no GPU. Python runners are forks of it,
 * so each starts in a fraction of the time that the imports take. It starts when first needed. */
typedef struct kb_nursery kb_nursery;

/* For loading a file, which may build an extension, and for reading a suite's task. */
enum { KB_PYTHON_LOAD_S = 600 };

kb_nursery *kb_nursery_new(void);
void kb_nursery_free(kb_nursery *nursery);

/* Names the interpreter, before the nursery is first needed. */
void kb_nursery_choose(kb_nursery *nursery, const char *python);

bool kb_nursery_is_started(const kb_nursery *nursery);

/* "PyTorch 2.11.0, Triton 3.6.0" */
const char *kb_nursery_version(kb_nursery *nursery, GError **error);

/* A new runner. Adds what it needs to know to the head of its "open" request. */
kb_worker *kb_nursery_spawn(kb_nursery *nursery, bool trusted, cJSON *opening, GError **error);
