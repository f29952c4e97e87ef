#pragma once

/* What an ablation's folder keeps beside its runs: ablation.json, and a copy of each problem and
 * policy, so that runs that are added later start from the same.
 *
 * The ledger is {format, terms, problems: {NAME: {file, digest, language, device, copied}},
 * policies: {NAME: true}, latest: {problems, policies, seed, seeds}}. */

#include "agent/ablate/arms.h"
#include "agent/run/source.h"

bool kb_ledger_exists(const char *folder);

/* An empty one if the folder has none. */
cJSON *kb_ledger_read(const char *folder, GError **error);

/* Copies the problems and policies that are new first, so that a crash leaves it whole. */
bool kb_ledger_write(const char *folder, cJSON *ledger, const GPtrArray *sources,
                     const GPtrArray *arms, GError **error);

void kb_ledger_add_problem(cJSON *ledger, const kb_source *source, const char *language,
                           const char *device);
kb_source *kb_ledger_load_problem(const char *folder, const cJSON *ledger, const char *name,
                                  GError **error);

/* NULL, and no error, for a policy that it does not have. */
GHashTable *kb_ledger_load_method(const char *folder, const cJSON *ledger, const char *name,
                                  GError **error);

/* These fail if it has another of the same name or, for an arm, other prompts or strategies. */
bool kb_ledger_check_problem(const cJSON *ledger, const kb_source *source, GError **error);
bool kb_ledger_check_arm(const char *folder, const cJSON *ledger, const kb_arm *arm,
                         GError **error);

/* A name as part of a file's: with no `/` or `@`, never hidden, and unlike any other name's. */
char *kb_ledger_file_name(const char *name);
