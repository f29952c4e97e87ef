#pragma once

#include "agent/run/account.h"
#include "agent/run/policy.h"
#include "agent/run/source.h"
#include "agent/run/store.h"
#include "strategies/strategy.h"

#define KB_DATABASE "run.db"

/* A run folder, open and locked, with its rows in memory. Whoever changes a row saves it. */
typedef struct {
    char *folder;
    kb_store *store;
    kb_header *header;
    kb_source *source;
    GHashTable *method;
    kb_policy *policy;
    GPtrArray *candidates, *attempts, *clusterings;
    kb_account *account;
    char *hint;    /* The user's advice to the model; or NULL. */
    cJSON *priors; /* What it took from earlier runs, once a search has begun; or NULL. */
    char *note;    /* Why it stopped short, if this process stopped it; or NULL. */
} kb_run;

/* Makes a new folder under `parent`, named for the problem, and returns its path. */
char *kb_run_create(const char *parent, const kb_source *source, GHashTable *method,
                    const kb_header *header, kb_caps caps, GError **error);

kb_run *kb_run_open(const char *folder, GError **error);

/* A copy of the run as it stands, with every prompt and reply, even while another kband works on
 * it. It has no store. */
kb_run *kb_run_read(const char *folder, GError **error);

/* The same without the prompts, replies and decisions of finished steps. */
kb_run *kb_run_peek(const char *folder, GError **error);

void kb_run_close(kb_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_run, kb_run_close)

bool kb_run_set_state(kb_run *run, const char *state, GError **error);

/* Replaces the hint, in the folder too. A blank one leaves none. */
bool kb_run_set_hint(kb_run *run, const char *hint, GError **error);

static inline bool kb_run_is(const kb_run *run, const char *state)
{
    return g_strcmp0(run->header->state, state) == 0;
}

/* Why a run that is done left some of its budget for want of anything to gain; else NULL. */
static inline const char *kb_run_why_stopped(const kb_run *run)
{
    return kb_run_is(run, "done") ? kb_json_string(run->header->final, "stopped", NULL) : NULL;
}

/* Whether some process has it open. */
bool kb_run_is_at_work(const char *folder);

/* While this file exists, whoever works on the run stops, and leaves it `cancelled`. */
char *kb_run_cancel_path(const char *folder);

/* NULL if the run has none with that number. */
const kb_candidate *kb_run_candidate(const kb_run *run, int id);

/* The latest to be promoted that is still thought right; NULL before the start is judged. */
kb_candidate *kb_run_best(const kb_run *run);
char *kb_run_best_path(const kb_run *run);

/* The language of the model's kernels. */
kb_language kb_run_language(const kb_run *run);

/* The language of one of the run's kernels, which is that or the problem's. */
kb_language kb_run_language_of(const kb_run *run, const char *source);

/* One of its kernels as a model or a person is shown it: of a whole program, the kernel and what it
 * needs. */
char *kb_run_excerpt(const kb_run *run, const char *source);

/* C for a run on the CPU, and CUDA for one on a GPU. */
kb_language kb_run_native_language(const kb_run *run);

/* What the model writes, and for which kind of device. */
kb_audience kb_run_audience(const kb_run *run);

/* Writes the best kernel as a file that is a whole problem. */
bool kb_run_write_best(const kb_run *run, GError **error);

/* The sentence of its `idea:` comment, or "". */
char *kb_candidate_idea(const kb_candidate *candidate);

/* Against the baseline; 0 for a rejected candidate. */
double kb_candidate_speedup(const kb_candidate *candidate);

typedef struct {
    int steps;   /* Of the budget, those under way included. */
    int pending; /* Not yet credited. */
    int model_calls, judged, trials;
    double input_tokens, cached_tokens, output_tokens;
    double cost_usd; /* NAN if any reply's cost is unknown. */
} kb_totals;

kb_totals kb_run_totals(const kb_run *run);
