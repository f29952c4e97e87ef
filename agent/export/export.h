#pragma once

#include "agent/export/patch.h"
#include "profiler/judge/judge.h"

/* One file to ship, and the candidate through which it is judged. */
typedef struct {
    char *name, *text;
    char *check_name, *check;
    bool cases_only; /* It has nothing for other shapes. */
    char *usage;     /* How to use it, in a sentence. */
    kb_patch *patch; /* For that format alone. */
} kb_export;

/* `format` is as --format takes it. */
kb_export *kb_export_new(kb_shipment *shipment, const char *format, GError **error);
void kb_export_free(kb_export *export);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_export, kb_export_free)

/* The judge has the run's problem open. With `cases_only`, an `ok` verdict has just `time_us`. */
cJSON *kb_export_judge(const kb_export *export, const kb_problem *problem, kb_judge *judge,
                       GError **error);

/* Programs take their memory from malloc, so a C winner is tried on that alignment too. */
bool kb_export_find_alignment(kb_shipment *shipment, kb_judge *judge, GError **error);
