#include "agent/init/term.h"

#include "common/each.h"

#include <math.h>

/* Terms share their parts, so without this a few lines could print as gigabytes. */
enum { MAX_WEIGHT = 200 };

static void term_free(void *term)
{
    g_ptr_array_unref(((kb_term *)term)->parts);
    g_free(term);
}

kb_pool kb_pool_new(void)
{
    return (kb_pool){g_ptr_array_new_with_free_func(term_free), g_string_chunk_new(4096), {0}};
}

void kb_pool_clear(kb_pool *pool)
{
    g_ptr_array_unref(pool->terms);
    g_string_chunk_free(pool->strings);
}

const char *kb_pool_keep(kb_pool *pool, char *text)
{
    g_autofree char *taken = text;
    return taken ? g_string_chunk_insert_const(pool->strings, taken) : NULL;
}

const char *kb_pool_format(kb_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return kb_pool_keep(pool, text);
}

bool kb_is_one_of(const char *word, const char *words)
{
    size_t length = word ? strlen(word) : 0;
    for (const char *at = words; length && (at = strstr(at, word)); at++) {
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    }
    return false;
}

int kb_precedence(const char *operation)
{
    static const char *const levels[] = {
        "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / % // @", "**"};
    int level = G_N_ELEMENTS(levels);
    while (level && !kb_is_one_of(operation, levels[level - 1]))
        level--;
    return level;
}

kb_term *kb_term_new(kb_pool *pool, kb_term_kind kind, const char *text)
{
    kb_term *term = g_new(kb_term, 1);
    *term = (kb_term){kind, text, g_ptr_array_new(), pool->place, .weight = 1};
    g_ptr_array_add(pool->terms, term);
    return term;
}

kb_term *kb_term_unknown(kb_pool *pool)
{
    return kb_term_new(pool, KB_TERM_UNKNOWN, "?");
}

kb_term *kb_term_literal(kb_pool *pool, const char *text)
{
    kb_term *term = kb_term_new(pool, KB_TERM_LITERAL, text);
    term->known = kb_expr_value(text, NULL, &term->number, NULL);
    return term->known ? term : kb_term_unknown(pool);
}

kb_term *kb_term_integer(kb_pool *pool, int64_t integer)
{
    return kb_term_literal(pool, kb_pool_format(pool, "%" G_GINT64_FORMAT, integer));
}

kb_term *kb_term_of(kb_pool *pool, kb_term_kind kind, kb_term *a, kb_term *b, kb_term *c)
{
    kb_term *term = kb_term_new(pool, kind, "");
    for (kb_term **part = (kb_term *[]){a, b, c, NULL}; *part; part++) {
        g_ptr_array_add(term->parts, *part);
        term->weight += (*part)->weight;
    }
    return term->weight > MAX_WEIGHT && kind <= KB_TERM_NAMED ? kb_term_unknown(pool) : term;
}

kb_term *kb_term_named(kb_pool *pool, const char *name, kb_term *value)
{
    kb_term *term = kb_term_of(pool, KB_TERM_NAMED, value, NULL, NULL);
    term->text = name;
    term->known = value->known;
    term->number = value->number;
    return term;
}

kb_term *kb_term_choice(kb_pool *pool, const kb_term *list)
{
    kb_term *choice = kb_term_new(pool, KB_TERM_CHOICE, "");
    KB_EACH(kb_term, part, list->parts) {
        if (!part->known || part->number.kind != KB_INTEGER)
            return kb_term_unknown(pool);
        g_ptr_array_add(choice->parts, kb_term_integer(pool, part->number.integer));
    }
    /* Until they are timed, the middle of a list is less of a straw man than its ends. */
    const kb_term *middle = kb_term_part(pool, choice, choice->parts->len / 2);
    choice->known = middle->known;
    choice->number = middle->number;
    return choice->known ? choice : kb_term_unknown(pool);
}

kb_term *kb_term_part(kb_pool *pool, const kb_term *term, int64_t position)
{
    position += position < 0 ? term->parts->len : 0;
    return position >= 0 && position < term->parts->len ? term->parts->pdata[position]
                                                        : kb_term_unknown(pool);
}

kb_term *kb_term_member(const kb_term *list, const char *name)
{
    for (guint i = list->parts->len; i-- > 0;) {
        kb_term *part = list->parts->pdata[i];
        if (part->kind == KB_TERM_VARIABLE && strcmp(part->text, name) == 0)
            return part;
    }
    return NULL;
}

bool kb_term_is(const kb_term *term, const char *operation)
{
    return term->kind == KB_TERM_OPERATION && strcmp(term->text, operation) == 0;
}

bool kb_term_equals(const kb_term *term, double number)
{
    return term->known && term->number.kind != KB_POINTER &&
           kb_value_number(term->number) == number;
}

void kb_term_fix(kb_term *term)
{
    term->fixed = true;
    for (guint i = 0; term->kind <= KB_TERM_NAMED && i < term->parts->len; i++)
        kb_term_fix(term->parts->pdata[i]);
}

static kb_term *end_of(kb_term *term, int end)
{
    return term && term->kind == KB_TERM_RANDOM ? term->parts->pdata[end] : term;
}

/* Each end goes its own way, which is right for `(1 - t) * low + t * high`. */
static kb_term *apply_to_random(kb_pool *pool, const char *operation, kb_term *a, kb_term *b)
{
    bool left = a->kind == KB_TERM_RANDOM, right = b && b->kind == KB_TERM_RANDOM;
    kb_term *low = kb_term_integer(pool, 0), *high = b;
    if (!right && b && strcmp(operation, "%") == 0)
        high = kb_term_apply(pool, "-", b, kb_term_integer(pool, 1), NULL);
    else if (right || !b || strcmp(operation, "&") != 0) {
        if (!kb_is_one_of(operation, left && right ? "+" : "+ - * / (double) (long)"))
            return kb_term_unknown(pool);
        low = kb_term_apply(pool, operation, end_of(a, 0), end_of(b, 0), NULL);
        high = kb_term_apply(pool, operation, end_of(a, 1), end_of(b, 1), NULL);
    }
    return low->kind && high->kind && high->kind <= KB_TERM_NAMED
               ? kb_term_of(pool, KB_TERM_RANDOM, low, high, NULL)
               : kb_term_unknown(pool);
}

/* The `a` of `(a + b - 1) / b`, or NULL. */
static kb_term *rounded_up(const kb_term *sum, const kb_term *divisor)
{
    if (!kb_term_is(sum, "-") || sum->parts->len != 2 || !kb_term_equals(sum->parts->pdata[1], 1))
        return NULL;
    const kb_term *inner = sum->parts->pdata[0];
    return kb_term_is(inner, "+") && inner->parts->len == 2 && inner->parts->pdata[1] == divisor
               ? inner->parts->pdata[0]
               : NULL;
}

kb_term *kb_term_apply(kb_pool *pool, const char *operation, kb_term *a, kb_term *b, kb_term *c)
{
    if (!c && (a->kind == KB_TERM_RANDOM || (b && b->kind == KB_TERM_RANDOM)))
        return apply_to_random(pool, operation, a, b);
    if (b && strcmp(operation, "/") == 0 && rounded_up(a, b))
        return kb_term_apply(pool, "cdiv", rounded_up(a, b), b, NULL);
    if (strcmp(operation, "!") == 0 && kb_term_is(a, "!="))
        return kb_term_apply(pool, "==", a->parts->pdata[0], a->parts->pdata[1], NULL);
    kb_term *term = kb_term_of(pool, KB_TERM_OPERATION, a, b, c);
    static const char *const names[] = {"a", "b", "c"};
    g_autoptr(kb_scope) scope = kb_scope_new(NULL);
    bool all_known = true;
    KB_EACH(kb_term, part, term->parts) {
        if (!part->kind || part->kind > KB_TERM_NAMED)
            return kb_term_unknown(pool);
        /* A stand-in still tells whether the result is whole. */
        kb_value stand_in = part->number.kind == KB_REAL ? kb_real(1) : kb_integer(1);
        kb_scope_set(scope, names[part_index], part->known ? part->number : stand_in);
        all_known &= part->known;
    }
    if (!term->kind)
        return term;
    g_autofree char *text = c ? g_strdup("a ? b : c")
                            : b && kb_precedence(operation)
                                ? g_strdup_printf("a %s b", operation)
                                : g_strdup_printf("%s(a%s)", operation, b ? ", b" : "");
    term->text = operation;
    term->known = kb_expr_value(text, scope, &term->number, NULL) && all_known;
    return term;
}
