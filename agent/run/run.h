#pragma once

#include "agent/run/policy.h"
#include "agent/run/source.h"
#include "agent/run/store.h"

/* A run folder, open and locked, with its rows in memory. Whoever changes a row saves it. */
typedef struct {
    char *folder;
    kb_store *store;
    kb_header *header;
    kb_source *source;
    GHashTable *method;
    kb_policy *policy;
    GPtrArray *candidates, *attempts, *clusterings;
} kb_run;

/* Makes a new folder under `parent`, named for the problem, and returns its path. */
char *kb_run_create(const char *parent, const kb_source *source, GHashTable *method,
                    const kb_header *header, GError **error);

kb_run *kb_run_open(const char *folder, GError **error);

/* A copy of the run as it stands, with every prompt and reply, even while another kband works on
 * it. It has no store. */
kb_run *kb_run_read(const char *folder, GError **error);
void kb_run_close(kb_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_run, kb_run_close)

bool kb_run_set_state(kb_run *run, const char *state, GError **error);

/* The latest to be promoted that is still thought right; NULL before the start is judged. */
kb_candidate *kb_run_best(const kb_run *run);
char *kb_run_best_path(const kb_run *run);

/* Writes the best kernel as a file that is a whole problem. */
bool kb_run_write_best(const kb_run *run, GError **error);

/* Against the baseline; 0 for a rejected candidate. */
double kb_candidate_speedup(const kb_candidate *candidate);

typedef struct {
    int steps;   /* Of the budget, those under way included. */
    int pending; /* Not yet credited. */
    int model_calls, judged, trials;
    double input_tokens, output_tokens;
    double cost_usd; /* NAN if any reply's cost is unknown. */
} kb_totals;

kb_totals kb_run_totals(const kb_run *run);
