#pragma once

/* Puts the winner into the user's own file, in front of the original. */

#include "agent/export/shipment.h"

typedef struct {
    char *root;                  /* The project's folder. */
    char *path, *before, *after; /* The user's file, by its absolute path, with its bytes. */
    char *header_path, *header;  /* A new file; NULL in Python. */
    char *check;                 /* A candidate that goes through the patched code. */
} kb_patch;

kb_patch *kb_patch_new(const kb_shipment *shipment, GError **error);
void kb_patch_free(kb_patch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_patch, kb_patch_free)

/* A unified diff, for `git apply` or `patch -p1` in the root. */
char *kb_patch_diff(const kb_patch *patch, GError **error);

/* Writes the patched files under `copy`, a copy of `root`. */
bool kb_patch_apply(const kb_patch *patch, const char *root, const char *copy, GError **error);

/* The top of the git repository that holds the problem, or else its folder. */
char *kb_project_root(const kb_project *project);
