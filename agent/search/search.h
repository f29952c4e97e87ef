#pragma once

#include "agent/model/model.h"
#include "agent/run/run.h"
#include "profiler/judge/judge.h"

/* How a search tells of its progress. */
typedef struct {
    /* What it is busy with now. */
    void (*activity)(const kb_run *run, const char *text);
    /* A step has been credited; NULL for the start. */
    void (*settled)(const kb_run *run, const kb_attempt *attempt);
    /* Something that the user should know, and that stops nothing. */
    void (*warning)(const kb_run *run, const char *text);
} kb_observer;

typedef struct {
    kb_run *run;
    kb_judge *judge; /* With the run's problem open. */
    const char *key; /* The judge's measurement key. */
    kb_model *model; /* NULL for `files`, and where nothing is to be asked. */
    GCancellable *cancel;
    GCancellable *wrap_up; /* Ends the search with the best so far. It fires when `cancel` does. */
    const kb_observer *observer;
    bool stops_at_bad_edit; /* If the latest edit is rejected, nothing is spent. */
    bool model_failed;      /* Out: the error is the model's. */
} kb_search;

/* Goes on from wherever the run stopped, until it is done, a cap ends it or it waits for reply
 * files. After an error it is left `waiting`, with nothing lost. */
bool kb_search_run(kb_search *search, GError **error);

/* Whether there is anything left for kb_search_run to do. */
bool kb_search_is_over(const kb_run *run);

static inline bool kb_run_uses(const kb_run *run, const char *model)
{
    return g_strcmp0(run->header->model, model) == 0;
}

static inline bool kb_search_only_tunes(const kb_run *run)
{
    return kb_run_uses(run, "none") || !run->policy->rewrites;
}

/* Whether kb_search_run could have a request for the model. */
bool kb_search_may_ask(const kb_run *run);
