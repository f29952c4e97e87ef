#pragma once

#include "common/error.h"

/* What a model writes in. PyTorch is Python on the CPU. */
typedef enum { KB_AS_THE_PROBLEM, KB_IN_CUDA, KB_IN_TRITON, KB_IN_PYTORCH } kb_rewrite_language;

typedef enum { KB_BY_UCB, KB_BY_CHANCE, KB_BY_MODEL } kb_choice_rule;
typedef enum { KB_MASK_BY_LOAD, KB_MASK_BY_TRAFFIC, KB_MASK_NOTHING } kb_mask_rule;
typedef enum { KB_FROM_DRAWN, KB_FROM_FASTEST, KB_FROM_LATEST, KB_FROM_START } kb_parent_rule;
typedef enum { KB_OVER_PARENT, KB_OVER_BEST } kb_reward_rule;

/* Stands in a step for a strategy that nobody named. */
#define KB_NO_STRATEGY "free"

/* How a search decides. config/policies/default.ini explains each field. */
typedef struct {
    int clusters, recluster_every;
    double saturation, exploration;
    int width;
    int repairs, tune_trials, patience;
    bool rewrites, diagnosis, counters, confirm, scaled, recount, priors;
    double speed_weight, cluster_weight, sharing;
    kb_choice_rule choice;
    kb_mask_rule mask;
    kb_parent_rule parent;
    kb_reward_rule reward;
    kb_rewrite_language language;
    GPtrArray *strategies; /* kb_strategy: those in use, in order. Never empty. */
    GPtrArray *known;      /* The same, followed by the rest, KB_NO_STRATEGY among them. */
} kb_policy;

enum { KB_MAX_CLUSTERS = 64, KB_MAX_WIDTH = 64 };

/* The policy, strategies and prompts that a new run would get: their texts by their paths in a run
 * folder. `name` is a policy's, or the path of an .ini file. */
GHashTable *kb_method_gather(const char *name, GError **error);

/* Adds a line to the method's policy, which replaces any earlier one for the key. */
void kb_method_set(GHashTable *method, const char *key, const char *value);

/* The same as kb_method_gather, from a run folder. */
GHashTable *kb_method_load(const char *folder, GError **error);
bool kb_method_save(GHashTable *method, const char *folder, GError **error);

/* Sets a key for a run that has begun, in its folder too. */
bool kb_method_amend(GHashTable *method, const char *folder, const char *key, const char *value,
                     GError **error);

kb_policy *kb_policy_parse(GHashTable *method, GError **error);
void kb_policy_free(kb_policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_policy, kb_policy_free)

/* The strategy's position in `known`, or -1. */
int kb_policy_find_strategy(const kb_policy *policy, const char *name);
