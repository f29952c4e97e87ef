#pragma once

/* The things that an ablation compares: policies, or one policy with several values of a key. */

#include "agent/cli/options.h"
#include "agent/run/policy.h"

typedef struct {
    char *name; /* "paper", or "default+clusters=2". */
    GHashTable *method;
    kb_policy *policy;
} kb_arm;

/* Takes `method`, and is NULL if that is. */
kb_arm *kb_arm_new(const char *name, GHashTable *method, GError **error);
void kb_arm_free(void *arm);

/* Whether its width is what is being compared, and so is its own. */
bool kb_arm_varies_width(const kb_arm *arm);

/* Where arms that were made before can be had. `load` gives NULL, and no error, for a new name. */
typedef struct {
    GHashTable *(*load)(const void *context, const char *name, GError **error);
    const void *context;
} kb_arm_shelf;

/* The arms that --policies, --policy and --vary ask for. `shelf` may be NULL. */
GPtrArray *kb_arms_from_options(const kb_options *options, const kb_arm_shelf *shelf,
                                GError **error);
