#pragma once

/* The `kband:` lines of a problem in the making. A `?` stands for what is not known. */

#include "profiler/problem/problem.h"

/* A line gives way to one from a later author. */
typedef enum { KB_FROM_FILE, KB_FROM_MODEL, KB_FROM_USER, KB_FROM_TUNING } kb_author;

#define KB_DRAFTED "drafted by the model"

typedef struct {
    kb_language language;
    char *file;     /* The user's. */
    char *path;     /* Where the problem goes; `file` with --in-place. */
    char *function; /* What the problem launches or calls. */
    char *code;     /* What stands in the problem beside its lines. */
    bool in_place;
    GPtrArray *lines;
} kb_draft;

kb_draft *kb_draft_new(kb_language language, const char *file);
void kb_draft_free(kb_draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_draft, kb_draft_free)

/* Adds a line, unless one about the same thing is there. `note` is its trailing comment. The sizes
 * of lines `size NAME=VALUE` complete each `case` that needs them. */
void kb_draft_add(kb_draft *draft, const char *note, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes lines, with or without `kband:`, each replacing any about the same thing. */
bool kb_draft_give(kb_draft *draft, const char *lines, kb_author author, GError **error);

/* Gives values, as in "a=1 b=2", to sizes that have none. */
void kb_draft_fill_sizes(kb_draft *draft, const char *text, kb_author author);

/* Makes an `out` that was read from the file an `inout`. False if there is none of this name. */
bool kb_draft_keep_contents(kb_draft *draft, const char *name);

/* The lines as comments of the draft's language. */
char *kb_draft_lines(const kb_draft *draft);

/* The problem's whole text. */
char *kb_draft_text(const kb_draft *draft);

/* The lines that hold a `?`, bare, with `case` last. */
GStrv kb_draft_holes(const kb_draft *draft);
#define KB_HOLE "(?<==)\\?|\\?(?! [-\\w(!~])"

/* A path as the problem must name it. */
char *kb_draft_relative(const kb_draft *draft, const char *path);

/* Creates the file, or with `in_place` replaces it in one step. */
bool kb_draft_write(const kb_draft *draft, GError **error);
