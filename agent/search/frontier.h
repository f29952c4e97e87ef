#pragma once

/* A run's correct kernels, and their clusters. Nothing here runs a kernel or saves a row. */

#include "agent/run/run.h"

#include <gsl/gsl_rng.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_rng, gsl_rng_free)

typedef enum { KB_FOR_CLUSTERS, KB_FOR_CHOICE, KB_RANDOM_USES } kb_random_use;

/* A stream for each use in the next step, so that a resumed run draws what an unbroken one would.
 */
gsl_rng *kb_random_for(const kb_run *run, kb_random_use use);

/* With `cluster` of 0 or more, only that cluster's. */
GPtrArray *kb_frontier_members(const kb_run *run, int cluster);

/* These two are NULL for an empty cluster. The representative is the member nearest the centroid,
 * or failing that the fastest. */
kb_candidate *kb_frontier_fastest(const kb_run *run, int cluster);
kb_candidate *kb_frontier_representative(const kb_run *run, int cluster);

/* Clusters anew if that is due, and gives the rows that changed, as kb_row. */
GArray *kb_frontier_recluster(kb_run *run);
