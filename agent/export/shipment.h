#pragma once

#include "agent/run/run.h"
#include "profiler/problem/resolve.h"

/* A shape at which the winner runs. */
typedef struct {
    const kb_shape *shape;
    guint variant; /* The position of its setting. */
} kb_fast_case;

/* In the heading of every export. */
#define KB_EXPORT_MARK "as exported by kband"

/* What is to be exported of a run. Borrows the run. */
typedef struct {
    const kb_problem *problem;
    char *name; /* An identifier. */
    kb_plan *winner, *original;
    const cJSON *verdict, *device;
    GArray *cases;    /* kb_fast_case */
    GArray *settings; /* kb_setting, each once. */
    kb_setting original_setting;
    bool on_gpu;
    int alignment_bytes;  /* That the winner is known to put up with. */
    const char *tripwire; /* Optional: a quoted path, to remove before exiting where the winner
                             would run. */
} kb_shipment;

/* The winner runs at the cases where it beat the problem's own kernel. */
kb_shipment *kb_shipment_new(const kb_run *run, const kb_candidate *winner, GError **error);
void kb_shipment_free(kb_shipment *shipment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_shipment, kb_shipment_free)

/* For a file that cannot hold the original: the winner takes every case. */
void kb_shipment_take_all_cases(kb_shipment *shipment);

#define KB_EACH_FAST_CASE(each, shipment)                                                          \
    for (const kb_fast_case *(each) = (const kb_fast_case *)(shipment)->cases->data;               \
         (each) &&                                                                                 \
         (each) < (const kb_fast_case *)(shipment)->cases->data + (shipment)->cases->len;          \
         (each)++)

kb_target kb_shipment_target(const kb_shipment *shipment, const kb_shape *shape);

/* The code that a plan needs, with its knobs set and no kband: lines. */
char *kb_shipment_code(const kb_plan *plan, const kb_setting *setting);

/* Comment lines on where the winner runs and what it gained. */
char *kb_shipment_heading(const kb_shipment *shipment, kb_language language);

/* The names of a problem's sizes, as its first case gives them. */
static inline const GPtrArray *kb_sizes_of(const kb_problem *problem)
{
    return ((const kb_shape *)problem->shapes->pdata[0])->names;
}
