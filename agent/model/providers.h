#pragma once

#include "agent/model/dialect.h"

enum { KB_FREE_OF_CHARGE = 1, KB_CACHE_KEY = 2 };

typedef struct {
    const char *name;
    const kb_dialect *dialect;
    const char *base_url;
    const char *path;
    const char *key_variable;      /* NULL if it takes no key. */
    const char *base_url_variable; /* May be NULL. With this one set, the key is optional. */
    const char *max_tokens_field;
    unsigned traits;
} kb_provider;

/* The provider of "PROVIDER/NAME". Errors are KB_ERROR_INPUT. */
const kb_provider *kb_provider_find(const char *model, GError **error);

/* The address to post to, as the environment has it. */
char *kb_provider_url(const kb_provider *provider, GError **error);

/* Only at its own address, since some compatible servers refuse a field that they do not know. */
bool kb_provider_takes_cache_key(const kb_provider *provider);

/* Header lines for a request, with the key from the environment. */
GStrv kb_provider_headers(const kb_provider *provider, GError **error);

/* The values of all known key variables. */
GStrv kb_keys_read(void);

/* `text` as valid UTF-8, with each of `keys` blanked out. */
char *kb_keys_blank(GStrv keys, const char *text, gssize size);
