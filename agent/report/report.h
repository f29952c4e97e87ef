#pragma once

#include <gio/gio.h>

typedef struct {
    GString *html;
    guint runs;          /* How many could be read. */
    GPtrArray *failures; /* A GError for each of the others, which the page names too. */
} kb_report;

/* Reads the run folders, several at once. Once cancelled it passes over the rest. */
kb_report *kb_report_new(const GPtrArray *folders, GCancellable *cancel);
void kb_report_free(kb_report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_report, kb_report_free)
