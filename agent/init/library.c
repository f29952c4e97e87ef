/* What the usual library functions do to values and to memory. */

#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/source/code.h"

#include <math.h>

#define READERS "load __ldg __ldca __ldcg __ldcs __ldcv __ldlu printf"
#define WRITERS "store __stcg __stcs __stwb __stwt store_matrix_sync"

/* The whole number behind `(float)n` or `256.0`. */
static kb_term *as_whole(kb_pool *pool, kb_term *term)
{
    double number = kb_value_number(term->number);
    if (term->kind == KB_TERM_LITERAL && term->known && fabs(number) < G_MAXINT &&
        number == floor(number))
        return kb_term_integer(pool, (int64_t)number);
    return kb_term_is(term, "(double)") ? term->parts->pdata[0] : term;
}

/* kband's expressions lack these, so the result holds for these operands alone. */
static kb_term *fold(kb_pool *pool, const char *name, kb_term *a, kb_term *b)
{
    double x = kb_value_number(a->number), y = kb_value_number(b->number);
    bool is_power = kb_is_one_of(name, "pow powf **");
    if (!a->known || (is_power && !b->known))
        return kb_term_unknown(pool);

    double result = is_power       ? pow(x, y)
                    : *name == 'l' ? log2(x)
                    : *name == 'c' ? ceil(x)
                                   : floor(x);
    bool whole = *name == '*' && a->number.kind == KB_INTEGER && result == floor(result);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, whole ? "%.17g" : "%.9e", result);
    return kb_term_literal(pool, kb_pool_format(pool, "%s", text));
}

static kb_term *calculate(kb_trace *trace, const char *name, kb_term *a, kb_term *b)
{
    kb_pool *pool = &trace->pool;
    if (kb_is_one_of(name, "min max cdiv"))
        return kb_term_apply(pool, name, a, b, NULL);
    if (kb_is_one_of(name, "sqrt sqrtf"))
        return kb_term_apply(pool, "sqrt", a, NULL, NULL);
    if (kb_is_one_of(name, "ceil ceilf") && kb_term_is(a, "/") && a->number.kind == KB_REAL) {
        kb_term *ratio = kb_term_apply(pool, "cdiv", as_whole(pool, a->parts->pdata[0]),
                                       as_whole(pool, a->parts->pdata[1]), NULL);
        if (ratio->known)
            return ratio;
    }
    if (kb_is_one_of(name, "pow powf ** log2 log2f ceil ceilf floor floorf")) {
        /* What the function works out for itself is in no line. */
        if (!trace->frame.watching)
            kb_term_fix(kb_term_of(pool, KB_TERM_OPERATION, a, b, NULL));
        return fold(pool, name, a, b);
    }
    if (kb_is_one_of(name, "rand random lrand48 drand48"))
        return kb_term_of(pool, KB_TERM_RANDOM, kb_term_literal(pool, *name == 'd' ? "0.0" : "0"),
                          kb_term_literal(pool, *name == 'd' ? "1.0" : "2147483647"), NULL);
    return kb_element_type(name, NULL) ? kb_convert(trace, name, a) : NULL;
}

static kb_term *allocate(kb_trace *trace, const char *name, kb_term *a, kb_term *b, kb_term *c)
{
    kb_pool *pool = &trace->pool;
    bool by_address = a->kind == KB_TERM_ADDRESS;
    kb_term *bytes = NULL;
    if (kb_is_one_of(name, "malloc _mm_malloc alloca"))
        bytes = a;
    else if (kb_is_one_of(name, "calloc new"))
        bytes = kb_term_apply(pool, "*", a, b, NULL);
    else if (kb_is_one_of(name, "aligned_alloc memalign cudaMalloc cudaMallocAsync cudaMallocHost "
                                "cudaMallocManaged cudaHostAlloc"))
        bytes = b;
    else if (strcmp(name, "posix_memalign") == 0)
        bytes = c;
    else
        return NULL;
    kb_term *memory = kb_term_of(pool, KB_TERM_MEMORY, bytes, NULL, NULL);
    memory->value = strcmp(name, "calloc") == 0 ? kb_term_integer(pool, 0) : NULL;
    if (by_address)
        kb_trace_assign(trace, a->value, memory);
    return by_address ? kb_term_unknown(pool) : memory;
}

/* A function that kband does not know may do anything with what it is given. */
static void call_blindly(kb_trace *trace, const char *name, const kb_term *arguments)
{
    bool stores = kb_is_one_of(name, WRITERS);
    bool reads_only = kb_is_one_of(name, READERS) || g_str_has_prefix(name, "load") ||
                      (trace->python && !g_str_has_prefix(name, "atomic"));
    KB_EACH(kb_term, argument, arguments->parts) {
        kb_term *value = kb_trace_value(trace, argument);
        bool first = argument_index == 0;
        kb_term_whole(value)->is_counter |= first && g_str_has_prefix(name, "atomic");
        kb_trace_touch(trace, value, !(stores && first),
                       stores ? first : !reads_only && !argument->is_const);
        if (value->kind == KB_TERM_ADDRESS && value->value->value->kind != KB_TERM_LIST)
            kb_trace_assign(trace, value->value, kb_term_unknown(&trace->pool));
    }
}

kb_term *kb_library_call(kb_trace *trace, const char *name, kb_term *arguments)
{
    kb_pool *pool = &trace->pool;
    kb_term *a = kb_trace_value(trace, kb_term_part(pool, arguments, 0));
    kb_term *b = kb_trace_value(trace, kb_term_part(pool, arguments, 1));
    kb_term *c = kb_trace_value(trace, kb_term_part(pool, arguments, 2)), *result = NULL;
    trace->needs_positive |= trace->frame.watching &&
                             (strstr(name, "sqrt") || strstr(name, "log") || strstr(name, "pow"));
    if ((!trace->frame.has_pointers && (result = kb_tensor_call(trace, name, arguments))) ||
        (result = calculate(trace, name, a, b)) || (result = allocate(trace, name, a, b, c)))
        return result;
    if (strcmp(name, "dim3") == 0)
        return kb_dim3(trace, "", arguments);
    if (kb_is_one_of(name, "cast data get raw_pointer_cast constexpr make_block_ptr advance "
                           "__builtin_assume_aligned"))
        return a;
    if (strcmp(name, "size") == 0 && a->kind == KB_TERM_MEMORY &&
        kb_term_is(b = kb_term_part(pool, a, 0), "*"))
        return b->parts->pdata[0];
    bool copies = kb_is_one_of(name, "memcpy memmove cudaMemcpy cudaMemcpyAsync");
    if (kb_is_one_of(name, "assert static_assert") &&
        (a->known || trace->frame.doubt == trace->frame.entry_doubt)) {
        g_ptr_array_add(trace->conditions->parts, a);
    } else if (copies || kb_is_one_of(name, "memset cudaMemset cudaMemsetAsync")) {
        kb_trace_touch(trace, b, true, false);
        kb_trace_touch(trace, a, false, true);
        if (a->kind == KB_TERM_MEMORY && !trace->frame.watching)
            kb_term_whole(a)->value =
                b->kind == KB_TERM_MEMORY && kb_term_whole(b)->value ? kb_term_whole(b)->value : b;
    } else {
        call_blindly(trace, name, arguments);
    }
    return kb_term_unknown(pool);
}
