#pragma once

/* A private copy of the user's project, in which the gate's commands run. */

#include "common/json.h"
#include "profiler/problem/gate.h"
#include "profiler/process/folder.h"

#include <gio/gio.h>

typedef struct {
    kb_folder *folder;
    char *top, *home; /* The copies of the root and of the problem's folder. */
    GCancellable *cancel;
} kb_tree;

kb_tree *kb_tree_copy(const char *root, const char *home, GCancellable *cancel, GError **error);
void kb_tree_free(kb_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_tree, kb_tree_free)

/* Runs with no model's key. A command that fails is KB_ERROR_WRONG, with the last that it printed.
 * `output` is optional, and gets its standard output either way. */
bool kb_tree_run(const kb_tree *tree, const kb_gate_line *line, char **output, GError **error);

/* What kb_output_figures finds in its output; finding none is a failure. */
cJSON *kb_tree_figures(const kb_tree *tree, const kb_gate_line *line, GError **error);
