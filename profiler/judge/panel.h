#pragma once

#include "common/error.h"
#include "common/json.h"

#include <gio/gio.h>

/* Judge processes that answer one line of requests, first come first served. They start when there
 * is work and stop when there is none. One that fails is replaced, and its request made again.
 * Thread-safe. */
typedef struct kb_panel kb_panel;

#define KB_EVERY_GPU "all"

typedef struct {
    char *const *devices;  /* "cpu", "cuda:N" or KB_EVERY_GPU. */
    const char *launchers; /* Commands to start judges through, one a line; or NULL. */
    int copies;            /* Judges for each device behind each launcher. */
    double silence_s;      /* A judge that gives no sign of life for so long is lost. */
    void (*note)(const char *format, ...); /* Optional. Told of judges that fail. */
    const char *python; /* Optional: the interpreter on the judges' machine. Borrowed for the
                           panel's life. */
} kb_panel_settings;

enum { KB_JUDGE_SILENCE_S = 60 };

/* Starts no process. */
kb_panel *kb_panel_new(const kb_panel_settings *settings, GError **error);

/* Once every member has left. */
void kb_panel_free(kb_panel *panel);

/* Whether judges may be on other machines. */
bool kb_panel_is_remote(const kb_panel *panel);

/* Whether a request may have to wait for another's. */
bool kb_panel_is_shared(kb_panel *panel);

/* The rest is for judge.c. A member works on one problem, and stays with one kind of device. */
typedef struct kb_member kb_member;

/* Takes `opening`, the request that opens the member's problem, which may be NULL. The member gets
 * the kind of device of `before`, if that is given. */
kb_member *kb_panel_join(kb_panel *panel, cJSON *opening, const kb_member *before);
void kb_panel_leave(kb_member *member);

/* Takes `request`. With none, gives the result of the opening or, with none of that either, the
 * device. Adds the time for which it held the device to `*device_s`. */
cJSON *kb_panel_ask(kb_member *member, cJSON *request, double *device_s, GCancellable *cancel,
                    GError **error);

/* Takes a request with no result, for the member's judge to get ahead of all others. */
void kb_panel_hint(kb_member *member, cJSON *request);
