#include "agent/ablate/bootstrap.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_rng.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { RESAMPLES = 2000, RESAMPLES_IN_A_TAIL = RESAMPLES / 40 };

#define UPPER_TAIL 0.975

/* A mean is linear in the values, so a resample is a row of weights that serves every series. The
 * row after the last resample has the sample's own. */
struct kb_bootstrap {
    gsl_matrix *weights; /* NULL with no values. */
    double stretch;
};

typedef struct {
    size_t first, count;
} span;

static void resample(const span *spans, size_t problems, gsl_rng *random, double *weights)
{
    for (size_t i = 0; i < problems; i++) {
        span drawn = spans[gsl_rng_uniform_int(random, problems)];
        for (size_t j = 0; j < drawn.count; j++)
            weights[drawn.first + gsl_rng_uniform_int(random, drawn.count)] +=
                1.0 / (double)(problems * drawn.count);
    }
}

/* Percentiles alone are too close together in a small sample: with three values they miss the truth
 * one time in four. This makes up for the spread being divided by n, and for its being a guess. */
static double stretch_for(double n)
{
    return n < 2 ? NAN
                 : sqrt(n / (n - 1)) * gsl_cdf_tdist_Pinv(UPPER_TAIL, n - 1) /
                       gsl_cdf_ugaussian_Pinv(UPPER_TAIL);
}

kb_bootstrap *kb_bootstrap_new(const int *seeds, size_t problems)
{
    g_autofree span *spans = g_new0(span, problems);
    size_t used = 0, values = 0;
    for (size_t i = 0; i < problems; i++) {
        if (seeds[i] > 0) {
            spans[used] = (span){values, (size_t)seeds[i]};
            values += spans[used++].count;
        }
    }
    kb_bootstrap *bootstrap = g_new0(kb_bootstrap, 1);
    if (!used)
        return bootstrap;
    bootstrap->stretch = stretch_for((double)(used > 1 ? used : values));
    bootstrap->weights = gsl_matrix_calloc(RESAMPLES + 1, values);
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    for (size_t row = 0; row < RESAMPLES; row++)
        resample(spans, used, random, gsl_matrix_ptr(bootstrap->weights, row, 0));
    gsl_rng_free(random);
    for (const span *each = spans; each < spans + used; each++) {
        for (size_t j = 0; j < each->count; j++)
            gsl_matrix_set(bootstrap->weights, RESAMPLES, each->first + j,
                           1.0 / (double)(used * each->count));
    }
    return bootstrap;
}

void kb_bootstrap_free(kb_bootstrap *bootstrap)
{
    g_clear_pointer(&bootstrap->weights, gsl_matrix_free);
    g_free(bootstrap);
}

kb_interval kb_bootstrap_mean(const kb_bootstrap *bootstrap, const double *values)
{
    if (!bootstrap->weights)
        return (kb_interval){NAN, NAN, NAN};
    double means[RESAMPLES + 1] = {0};
    gsl_vector_const_view series = gsl_vector_const_view_array(values, bootstrap->weights->size2);
    gsl_vector_view results = gsl_vector_view_array(means, G_N_ELEMENTS(means));
    gsl_blas_dgemv(CblasNoTrans, 1, bootstrap->weights, &series.vector, 0, &results.vector);
    double mean = means[RESAMPLES];
    double low = gsl_stats_select(means, 1, RESAMPLES, RESAMPLES_IN_A_TAIL);
    double high = gsl_stats_select(means, 1, RESAMPLES, RESAMPLES - 1 - RESAMPLES_IN_A_TAIL);
    return (kb_interval){mean, mean - bootstrap->stretch * fmax(mean - low, 0),
                         mean + bootstrap->stretch * fmax(high - mean, 0)};
}
