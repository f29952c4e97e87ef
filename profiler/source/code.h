#pragma once

/* Small tools for reading source text without a compiler. */

#include "profiler/problem/problem.h"

/* A copy of the same length, with spaces for comments and for the insides of strings. In Python a
 * string's line breaks go too. */
char *kb_code_blank(const char *text, kb_language language);

/* A copy of blanked code with spaces for whatever is inside brackets. */
char *kb_code_skeleton(const char *code);

/* What follows the bracket that closes the one at `open`; the end of the text if none does. */
const char *kb_code_skip_brackets(const char *open);

/* The next identifier, or NULL at the end. Moves `*at` past it. */
char *kb_code_next_name(const char **at);

/* The same for a name that is not a member: no `.` or `->` stands before it in `code`. */
char *kb_code_next_free_name(const char *code, const char **at);

/* The first group of each match. Patterns work on bytes, and `^` is the start of a line. */
void kb_code_find_all(const char *pattern, const char *text, GPtrArray *found);

/* The first group of the first match, or NULL. */
char *kb_code_find(const char *pattern, const char *text);

bool kb_code_has(const char *pattern, const char *text);

/* Whether the name stands as a whole word, with the pattern `followed_by` after it. */
bool kb_code_has_name(const char *text, const char *name, const char *followed_by);

/* Replaces each match; `\1` is its first group. */
char *kb_code_replace(const char *pattern, const char *text, const char *replacement);
