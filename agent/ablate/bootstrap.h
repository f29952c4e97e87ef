#pragma once

/* 95% intervals for a mean over problems, each of which has a value for one or more seeds. Every
 * series is resampled in the same way, so a series of differences gets a paired interval. */

#include <glib.h>

typedef struct kb_bootstrap kb_bootstrap;

/* The bounds are NAN with one value or none, and so is the mean with none. */
typedef struct {
    double mean, low, high;
} kb_interval;

/* `seeds` has each problem's number of values; a problem with none is left out. The draws are the
 * same each time. */
kb_bootstrap *kb_bootstrap_new(const int *seeds, size_t problems);
void kb_bootstrap_free(kb_bootstrap *bootstrap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_bootstrap, kb_bootstrap_free)

/* `values` has the first problem's, then the second's. Problems weigh the same. */
kb_interval kb_bootstrap_mean(const kb_bootstrap *bootstrap, const double *values);
