#pragma once

/* Exports in C and CUDA, whichever the run's device takes. */

#include "agent/export/shipment.h"

static inline kb_language kb_native_language(const kb_shipment *shipment)
{
    return shipment->on_gpu ? KB_LANGUAGE_CUDA : KB_LANGUAGE_C;
}

/* Whether the original can be written into such a file, for any shape. */
bool kb_native_holds_original(const kb_shipment *shipment);

/* The winner, if it is native, and kband_NAME_fast, which gives false where it does not apply. */
char *kb_native_winner(const kb_shipment *shipment, GError **error);

/* The same, with the original if it can be held, and the launcher kband_NAME. */
char *kb_native_source(const kb_shipment *shipment, GError **error);

/* A function with the launcher's parameters that runs the original's plan, on the kernels of the
 * file that it is added to. */
char *kb_native_harness(const kb_shipment *shipment, const char *name, GError **error);

/* "const float *x_, float *y_, int64_t n_, cudaStream_t stream" */
char *kb_native_parameters(const kb_shipment *shipment);

/* The plan line that calls such a function. */
char *kb_native_call_line(const kb_shipment *shipment, const char *function);

/* What to compile with. */
GStrv kb_native_flags(const kb_shipment *shipment);
