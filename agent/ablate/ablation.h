#pragma once

/* Problems × policies × seeds on equal terms, and the folder that keeps their runs. */

#include "agent/ablate/arms.h"
#include "agent/cli/session.h"
#include "agent/run/records.h"

typedef struct {
    char *folder;
    cJSON *ledger;
    kb_options options; /* The command's, under the ablation's terms. Borrowed. */
    GPtrArray *sources, *arms;
    guint64 first_seed;
    int seeds;
} kb_ablation;

/* One run, which need not exist yet. */
typedef struct {
    const kb_source *source;
    const kb_arm *arm;
    guint64 seed;
} kb_cell;

/* What the session's command asks of the folder; with `as_kept`, the problems are those of the last
 * command. Refuses whatever would not compare with the runs that are there. Writes nothing. */
kb_ablation *kb_ablation_plan(kb_session *session, const char *folder, bool as_kept,
                              GError **error);
void kb_ablation_free(kb_ablation *ablation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_ablation, kb_ablation_free)

/* Before more runs of a problem: vets a new one, and refuses another device than the earlier runs'.
 */
bool kb_ablation_admit(kb_ablation *ablation, kb_session *session, const kb_source *source,
                       GError **error);

/* The problem's {file, digest, language, device}; NULL until it is admitted. */
const cJSON *kb_ablation_problem(const kb_ablation *ablation, const kb_source *source);

/* Once every problem is admitted. */
bool kb_ablation_save(kb_ablation *ablation, GError **error);

/* Cells are numbered by seed, then problem, then arm. Runs that are compared with each other are
 * thus made together, and one that is cut short has whole comparisons. */
size_t kb_ablation_size(const kb_ablation *ablation);
kb_cell kb_ablation_cell(const kb_ablation *ablation, size_t number);

/* The name of its folder. */
char *kb_cell_name(kb_cell cell);

/* What the cell's run begins with, less its seed. Borrows the strings. */
kb_header kb_cell_header(const kb_ablation *ablation, kb_cell cell);
