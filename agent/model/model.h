#pragma once

#include "common/error.h"

#include <gio/gio.h>

/* A model that answers when asked: a service over HTTP, or a program. */
typedef struct kb_model kb_model;

/* Where the money comes from. Both are called for each try, on the thread that asked. */
typedef struct {
    /* Under a cost cap only. Sets `*usd` aside, or lowers it to no less than `least_usd`. */
    bool (*reserve)(void *context, double least_usd, double *usd, GError **error);
    void (*settle)(void *context, double reserved_usd, double cost_usd);
} kb_purse;

typedef struct {
    const char *name;    /* "PROVIDER/NAME", or "command". */
    const char *command; /* For "command": a shell command line. */
    const char *effort;  /* Reasoning effort; NULL leaves it to the service. */
    int max_tokens;      /* Cap on one reply; 0 leaves it to the service where it allows that. */
    /* Optional. Told why a request is being tried again, on the thread that asked. */
    void (*on_retry)(void *context, const char *cause, double wait_s);
    void *context;
    const kb_purse *purse; /* Optional. */
    bool capped;           /* A cost cap holds, so the price must be known. */
    bool unattended;       /* Wait even for a service that has never been reached. */
} kb_model_settings;

typedef struct {
    const char *system; /* The same for every request of a run, so services can cache it. */
    const char *user;
} kb_prompt;

typedef enum { KB_REPLY_COMPLETE, KB_REPLY_CUT_OFF, KB_REPLY_REFUSED } kb_reply_ending;

typedef struct {
    char *text; /* Valid UTF-8, never NULL, with the key blanked out. */
    kb_reply_ending ending;
    int input_tokens; /* Cached ones included. Counts are 0 when the model gives none. */
    int cached_tokens;
    int output_tokens; /* Reasoning included. */
    double cost_usd;   /* NAN when the price is not known. */
} kb_reply;

void kb_reply_free(kb_reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_reply, kb_reply_free)

/* Copies the settings and sends nothing. An unknown provider is KB_ERROR_INPUT; a missing key is
 * KB_ERROR_MACHINE. */
kb_model *kb_model_new(const kb_model_settings *settings, GError **error);

/* The same checks of the name and the price, for a model that another process will ask. */
bool kb_model_check(const kb_model_settings *settings, GError **error);

void kb_model_free(kb_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_model, kb_model_free)

/* Blocks until there is a reply, waiting out what may pass. Several threads may ask at once. Fails
 * with KB_ERROR_INPUT if this prompt is too long, KB_ERROR_CANCELLED, KB_ERROR_MACHINE or the
 * purse's error; no message holds the key. */
kb_reply *kb_model_ask(kb_model *model, const kb_prompt *prompt, GCancellable *cancel,
                       GError **error);

/* The prompt as one document, for a program or a file. */
char *kb_prompt_join(const kb_prompt *prompt);

/* Names of the providers' key variables that are set here; never their values. */
GStrv kb_model_keys_present(void);
