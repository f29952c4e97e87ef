#pragma once

#include "common/error.h"

typedef enum { KB_CONTRACT = 1, KB_PLAN = 2 } kb_directive_side;

/* One `// kband: KEYWORD TEXT` line, or `# kband: ...` in Python. */
typedef struct {
    int line;
    kb_directive_side side;
    const char *keyword; /* Static, in lower case. */
    char *text;          /* Without a trailing comment. */
} kb_directive;

/* Finds the directives of a clean text. Errors read "file:line: cause". */
GPtrArray *kb_directives_read(const char *file, const char *text, GError **error);

/* Where a comment starts or ends in the rest of a directive's line; else the end of that line. */
const char *kb_directive_tail(const char *at, bool in_python);

bool kb_directive_is(const kb_directive *directive, const char *keyword);

/* The same meaning, whatever the spacing. */
bool kb_directive_equal(const kb_directive *a, const kb_directive *b);

/* Puts "file:line: " before the error's message, and is false. */
bool kb_directive_blame(const char *file, const kb_directive *directive, GError **error);

/* The lines of `text` less the directives of the given sides. */
char *kb_directives_strip(const char *text, const GPtrArray *directives, int sides);
