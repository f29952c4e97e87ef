#pragma once

/* What is known of a value in the user's program. Terms live as long as their pool. */

#include "profiler/problem/expr.h"
#include "profiler/source/outline.h"

typedef enum {
    KB_TERM_UNKNOWN,
    KB_TERM_LITERAL,
    KB_TERM_OPERATION, /* `text` is an operator, a cast or a function of kband's expressions. */
    KB_TERM_CHOICE,    /* Any one of its parts. */
    KB_TERM_NAMED,     /* One of the above, its only part, under the name of a variable. */
    KB_TERM_RANDOM,    /* Its parts are the two ends, both included. */
    KB_TERM_WORD,      /* A type, a function or a module; its parts are template arguments. */
    KB_TERM_LIST,      /* A struct is a list of variables. */
    KB_TERM_MEMORY,    /* Its parts are a tensor's dimensions, or in C its size in bytes. */
    KB_TERM_ELEMENT,   /* Of the memory in `value`. */
    KB_TERM_VARIABLE,
    KB_TERM_ADDRESS, /* Of the variable in `value`. */
} kb_term_kind;

typedef struct {
    const kb_item *item;
    const char *at; /* In the item's code. */
} kb_place;

typedef struct kb_term kb_term;
struct kb_term {
    kb_term_kind kind;
    const char *text;
    GPtrArray *parts;
    kb_place place;
    int weight; /* How many terms it would print as. */
    bool known;
    kb_value number;
    bool fixed;             /* Named: the code depends on this very value, so it is no size. */
    bool unnamed;           /* Named: by kband, until the program names it. */
    kb_term *value;         /* Of memory: what fills it, or NULL. */
    kb_term *base, *offset; /* Of memory that is a view, and in C how many elements in. */
    bool is_counter;        /* Of memory: the kernel uses it atomically. */
    const char *type;
    bool is_pointer, is_const; /* Of a variable, as declared... */
    int doubt, loops;          /* ...and how deep in branches and loops. */
    bool read, written;        /* Of memory, by the kernel. It is `read` only before any write. */
};

typedef struct {
    GPtrArray *terms;
    GStringChunk *strings;
    kb_place place; /* Given to each new term. */
} kb_pool;

kb_pool kb_pool_new(void);
void kb_pool_clear(kb_pool *pool);
const char *kb_pool_format(kb_pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes `text`, which may be NULL. */
const char *kb_pool_keep(kb_pool *pool, char *text);

kb_term *kb_term_new(kb_pool *pool, kb_term_kind kind, const char *text);
kb_term *kb_term_unknown(kb_pool *pool);
kb_term *kb_term_literal(kb_pool *pool, const char *text);
kb_term *kb_term_integer(kb_pool *pool, int64_t integer);
kb_term *kb_term_named(kb_pool *pool, const char *name, kb_term *value);
kb_term *kb_term_choice(kb_pool *pool, const kb_term *list);

/* A term of this kind with up to three parts; the rest are NULL. */
kb_term *kb_term_of(kb_pool *pool, kb_term_kind kind, kb_term *a, kb_term *b, kb_term *c);

/* Applies `operation` to up to three operands; the rest are NULL. */
kb_term *kb_term_apply(kb_pool *pool, const char *operation, kb_term *a, kb_term *b, kb_term *c);

/* An unknown term if there is no such part. Negative positions count from the end. */
kb_term *kb_term_part(kb_pool *pool, const kb_term *term, int64_t position);

/* The last variable of this name in a list, or NULL. */
kb_term *kb_term_member(const kb_term *list, const char *name);

/* The memory that this is a view of, or else the term itself. */
static inline kb_term *kb_term_whole(kb_term *term)
{
    return term->base ? term->base : term;
}

bool kb_term_is(const kb_term *term, const char *operation);
bool kb_term_equals(const kb_term *term, double number);

/* Marks each name in the term as fixed. */
void kb_term_fix(kb_term *term);

/* Of a binary operator: 1 or more, and higher binds tighter. Otherwise 0. */
int kb_precedence(const char *operation);

/* Whether `word` is among the space-separated `words`. */
bool kb_is_one_of(const char *word, const char *words);
