#pragma once

/* A file's top-level items, found by their looks and not by a compiler. What is made from an
 * outline is shown to a model or a person, or judged, and so never trusted. */

#include "profiler/problem/problem.h"

typedef enum {
    KB_ITEM_IMPORT, /* An #include of what is not the project's, or Python's import. */
    KB_ITEM_MACRO,  /* #define or #undef */
    KB_ITEM_FUNCTION,
    KB_ITEM_DECLARATION, /* Of a type, a variable or a prototype; any other Python statement. */
    /* The lines around a namespace, or around a branch that only the compiler can decide. */
    KB_ITEM_OPEN,
    KB_ITEM_ELSE,
    KB_ITEM_CLOSE,
} kb_item_kind;

typedef struct {
    kb_item_kind kind;
    const char *file; /* As given, or a header's path. */
    int line;
    size_t offset;      /* Of `text` in its file. */
    char *text;         /* With the comments that lead up to it. */
    char *code;         /* The same, through kb_code_blank. */
    bool is_own_header; /* An import that is the project's. */
    GPtrArray *names;   /* What it defines. A function's own name is the last. */
    /* Of a function, in `text`: where the `(` of its parameters and its body start. */
    size_t parameters, body;
} kb_item;

/* A function's own name; NULL if it has none. */
static inline const char *kb_item_name(const kb_item *item)
{
    return item->names->len ? item->names->pdata[item->names->len - 1] : NULL;
}

typedef struct {
    kb_language language;
    /* In the compiler's order, with the project's headers in place and dead branches left out. */
    GPtrArray *items;
    GHashTable *macros; /* The text of each without parameters, by its name, at the end. */
    bool has_headers;
    int depth;
    GStringChunk *files;
} kb_outline;

/* `project` may be NULL. */
kb_outline *kb_outline_new(const char *file, const char *text, kb_language language,
                           const kb_project *project);

/* The same, with an #include that lies more than `depth` headers deep left as a line. */
kb_outline *kb_outline_to_depth(const char *file, const char *text, kb_language language,
                                const kb_project *project, int depth);
void kb_outline_free(kb_outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_outline, kb_outline_free)

/* The first function of this name, or NULL. */
const kb_item *kb_outline_function(const kb_outline *outline, const char *name);

/* For the splitters of each language. */

typedef struct {
    kb_outline *outline;
    const kb_project *project;
    const char *file, *text, *code;
    size_t done; /* The end of the last item. */
    size_t counted;
    int line; /* At `counted`. */
} kb_splitter;

/* Adds the item whose code runs from `start` to `end`. */
kb_item *kb_splitter_add(kb_splitter *splitter, kb_item_kind kind, size_t start, size_t end);

/* Passes over code that makes no item. */
void kb_splitter_skip(kb_splitter *splitter, size_t end);

void kb_outline_split_c(kb_outline *outline, const char *file, const char *text,
                        const kb_project *project);
void kb_outline_split_python(kb_outline *outline, const char *file, const char *text);

/* Finds each name that a skeleton of Python code assigns. */
#define KB_PYTHON_TARGET                                                                           \
    "(?:^[ \\t]*|\\G,\\s*)(\\w+)(?=(?:\\s*,\\s*\\w+){0,16}[ \\t]*(?::[^=\\n]+)?=(?!=))"
