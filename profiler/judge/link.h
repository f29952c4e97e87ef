#pragma once

#include "profiler/process/worker.h"

/* The connection to one judge process, which dies with the thread that opened it. */
typedef struct {
    kb_worker *worker;
    cJSON *device;
    double silence_s;
    int last_id;
    double device_s; /* How long the last request held the device. */
} kb_link;

/* `launcher` is NULL for a judge on this machine. One that is silent for `silence_s` is lost. */
kb_link *kb_link_open(const char *device, char *const *launcher, const char *python,
                      double silence_s, GCancellable *cancel, GError **error);
void kb_link_close(kb_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_link, kb_link_close)

/* Gives an empty object for a request that has no result. A lost judge is KB_ERROR_MACHINE. */
cJSON *kb_link_ask(kb_link *link, const cJSON *request, GCancellable *cancel, GError **error);
