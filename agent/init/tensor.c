/* The shapes and types of PyTorch's tensors. */

#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/problem/types.h"

#define KEEPS_SHAPE                                                                                \
    "abs clamp clone cos dropout erf exp flip gelu layer_norm leaky_relu log log_softmax neg "     \
    "normalize pow relu rms_norm roll rsqrt sigmoid silu sin softmax softplus sqrt square tanh "   \
    "tril triu"

/* kband's name for `torch.float16` or `half`, or NULL. */
static const char *type_of(const char *name)
{
    static const char *const names[][2] = {{"f64", "float64 double"},
                                           {"f32", "float32 float"},
                                           {"f16", "float16 half"},
                                           {"bf16", "bfloat16"},
                                           {"f8e4m3", "float8_e4m3fn"},
                                           {"f8e5m2", "float8_e5m2"},
                                           {"i64", "int64 long"},
                                           {"i32", "int32 int"},
                                           {"i16", "int16 short"},
                                           {"i8", "int8"},
                                           {"u8", "uint8"},
                                           {"bool", "bool"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (kb_is_one_of(name + (*name == '.'), names[i][1]) || strcmp(name, names[i][0]) == 0)
            return names[i][0];
    }
    return NULL;
}

static kb_term *like(kb_trace *trace, const kb_term *shape, const char *type)
{
    kb_term *tensor = kb_term_new(&trace->pool, KB_TERM_MEMORY, "");
    g_ptr_array_extend(tensor->parts, shape->parts, NULL, NULL);
    tensor->type = type;
    return tensor;
}

/* A plain number becomes a size. Equal ones are taken for the same, which is always a safe shape.
 */
static kb_term *as_size(kb_trace *trace, kb_term *size)
{
    if (size->kind != KB_TERM_LITERAL || kb_term_equals(size, 1) || trace->frame.watching)
        return size;
    kb_term *seen = kb_term_member(trace->dimensions, size->text);
    if (!seen) {
        seen = kb_trace_define(trace, trace->dimensions, size->text,
                               kb_term_named(&trace->pool, "n", size));
        seen->value->unnamed = true;
    }
    return seen->value;
}

/* From the arguments after the first `skipped`: numbers, or one list of them. */
static kb_term *shaped(kb_trace *trace, const kb_term *arguments, guint skipped, const char *type)
{
    const kb_term *sizes = kb_term_member(arguments, "size");
    sizes = sizes ? sizes->value : kb_term_part(&trace->pool, arguments, skipped);
    bool listed = sizes->kind == KB_TERM_LIST;
    kb_term *tensor = kb_term_new(&trace->pool, KB_TERM_MEMORY, "");
    KB_EACH(kb_term, size, (listed ? sizes : arguments)->parts) {
        if ((listed || size_index >= skipped) && size->kind != KB_TERM_VARIABLE)
            g_ptr_array_add(tensor->parts, size->known && size->number.integer < 0
                                               ? kb_term_unknown(&trace->pool)
                                               : as_size(trace, size));
    }
    tensor->type = type;
    return tensor;
}

static kb_term *create(kb_trace *trace, const char *name, const kb_term *arguments,
                       const char *type)
{
    kb_pool *pool = &trace->pool;
    kb_term *zero = kb_term_integer(pool, 0), *first = kb_term_part(pool, arguments, 0);
    kb_term *second = kb_term_part(pool, arguments, 1), *tensor = NULL;
    if (strcmp(name, "randint") == 0) {
        bool has_low = second->kind && second->kind <= KB_TERM_NAMED;
        kb_term *high = as_size(trace, has_low ? second : first);
        tensor = shaped(trace, arguments, 1 + has_low, type);
        tensor->value =
            kb_term_of(pool, KB_TERM_RANDOM, has_low ? first : zero,
                       kb_term_apply(pool, "-", high, kb_term_integer(pool, 1), NULL), NULL);
        return tensor;
    }
    tensor = g_str_has_suffix(name, "_like")
                 ? like(trace, first, type)
                 : shaped(trace, arguments, g_str_has_prefix(name, "new_"), type);
    if (kb_is_one_of(name, "rand rand_like"))
        tensor->value = kb_term_of(pool, KB_TERM_RANDOM, zero, kb_term_integer(pool, 1), NULL);
    else if (!strstr(name, "empty"))
        tensor->value = strstr(name, "zeros") ? zero : kb_term_unknown(pool);
    return tensor;
}

/* torch.tensor() of lists of numbers. */
static kb_term *from_lists(kb_trace *trace, const kb_term *list, const char *type)
{
    kb_term *tensor = kb_term_new(&trace->pool, KB_TERM_MEMORY, "");
    for (; list->kind == KB_TERM_LIST && list->parts->len && tensor->parts->len < KB_MAX_RANK;
         list = list->parts->pdata[0])
        g_ptr_array_add(tensor->parts,
                        as_size(trace, kb_term_integer(&trace->pool, list->parts->len)));
    tensor->type = type || !list->known ? type : list->number.kind == KB_REAL ? "f32" : "i64";
    tensor->value = kb_term_unknown(&trace->pool);
    return tensor;
}

static kb_term *reduce(kb_trace *trace, const kb_term *arguments, const char *type)
{
    const kb_term *keep = kb_term_member(arguments, "keepdim"),
                  *axis = kb_term_member(arguments, "dim");
    axis = axis ? axis->value : kb_term_part(&trace->pool, arguments, 1);
    kb_term *tensor = like(trace, arguments->parts->pdata[0], type);
    int64_t position = axis->number.integer + (axis->number.integer < 0 ? tensor->parts->len : 0);
    if (!axis->known || position < 0 || position >= tensor->parts->len)
        return kb_term_unknown(&trace->pool);
    if (keep && kb_term_equals(keep->value, 1))
        tensor->parts->pdata[position] = kb_term_integer(&trace->pool, 1);
    else
        g_ptr_array_remove_index(tensor->parts, (guint)position);
    return tensor;
}

kb_term *kb_tensor_operate(kb_trace *trace, const char *operation, kb_term *a, kb_term *b)
{
    kb_pool *pool = &trace->pool;
    kb_trace_touch(trace, a, true, false);
    kb_trace_touch(trace, b, true, false);
    bool compares = kb_is_one_of(operation, "== != < > <= >=");
    if (a->kind != KB_TERM_MEMORY || b->kind != KB_TERM_MEMORY) {
        const kb_term *tensor = a->kind == KB_TERM_MEMORY ? a : b, *other = tensor == a ? b : a;
        return other->known || other->kind == KB_TERM_NAMED
                   ? like(trace, tensor, compares ? "bool" : tensor->type)
                   : kb_term_unknown(pool);
    }
    /* PyTorch's rules for mixed types are left to the user. */
    const char *type = compares ? "bool" : g_strcmp0(a->type, b->type) == 0 ? a->type : NULL;
    if (!a->parts->len || !b->parts->len || (*operation == '@' && b->parts->len != 2))
        return like(trace, kb_term_unknown(pool), type);
    kb_term *tensor =
        like(trace, *operation == '@' || a->parts->len >= b->parts->len ? a : b, type);
    for (int back = 1; back <= (*operation == '@' ? 1 : (int)tensor->parts->len); back++) {
        kb_term *left = kb_term_part(pool, a, -back), *right = kb_term_part(pool, b, -back);
        if (back <= (int)MIN(a->parts->len, b->parts->len))
            tensor->parts->pdata[tensor->parts->len - back] =
                *operation == '@' || kb_term_equals(left, 1) ? right : left;
    }
    return tensor;
}

static kb_term *describe(kb_trace *trace, const char *name, kb_term *tensor, const kb_term *axis)
{
    kb_pool *pool = &trace->pool;
    if (strcmp(name, "dtype") == 0)
        return kb_term_new(pool, KB_TERM_WORD, tensor->type ? tensor->type : "");
    if (!tensor->parts->len)
        return kb_term_unknown(pool);
    if (strcmp(name, "len") == 0 || axis->known)
        return kb_term_part(pool, tensor, axis->number.integer);
    kb_term *shape = like(trace, tensor, NULL), *count = NULL;
    shape->kind = KB_TERM_LIST;
    KB_EACH(kb_term, size, shape->parts)
        count = count ? kb_term_apply(pool, "*", count, size, NULL) : size;
    return strcmp(name, "numel") == 0 ? count : shape;
}

kb_term *kb_tensor_call(kb_trace *trace, const char *name, kb_term *arguments)
{
    kb_pool *pool = &trace->pool;
    kb_term *a = kb_term_part(pool, arguments, 0), *b = kb_term_part(pool, arguments, 1);
    const kb_term *dtype = kb_term_member(arguments, "dtype"),
                  *out = kb_term_member(arguments, "out");
    const char *type = dtype                          ? type_of(dtype->value->text)
                       : a->kind == KB_TERM_MEMORY    ? a->type
                       : strcmp(name, "randint") == 0 ? "i64"
                                                      : "f32";
    if (kb_is_one_of(name,
                     "rand randn randint empty zeros ones full rand_like randn_like empty_like "
                     "zeros_like ones_like full_like new_empty new_zeros"))
        return create(trace, name, arguments, type);
    if (strcmp(name, "tensor") == 0)
        return from_lists(trace, a, dtype ? type : NULL);
    if (a->kind != KB_TERM_MEMORY)
        return NULL;
    if (kb_is_one_of(name, "shape size numel len dtype"))
        return describe(trace, name, a, b);
    if (kb_is_one_of(name, "cuda cpu contiguous detach requires_grad_"))
        return a;
    bool in_place = g_str_has_suffix(name, "_");
    if (out || in_place) {
        kb_trace_touch(trace, a, !kb_is_one_of(name, "copy_ fill_ zero_"), in_place);
        kb_trace_touch(trace, out ? out->value : a, false, true);
        return out ? out->value : a;
    }
    if (kb_is_one_of(name, "to type type_as") || type_of(name)) {
        if (b->kind == KB_TERM_MEMORY || (b->kind == KB_TERM_WORD && type_of(b->text)))
            type = b->kind == KB_TERM_MEMORY ? b->type : type_of(b->text);
        kb_term *converted = like(trace, a, type_of(name) ? type_of(name) : type);
        converted->value = a->value;
        kb_trace_touch(trace, a, true, false);
        return converted;
    }
    if (kb_is_one_of(name,
                     "view reshape view_as flatten squeeze unsqueeze transpose permute t T")) {
        kb_term *view = shaped(
            trace, kb_is_one_of(name, "view reshape") ? arguments : kb_term_unknown(pool), 1, type);
        view->base = kb_term_whole(a);
        return view;
    }
    if (kb_is_one_of(name, "matmul mm add sub mul div maximum minimum"))
        return kb_tensor_operate(trace, kb_is_one_of(name, "matmul mm") ? "@" : "+", a, b);
    kb_trace_touch(
        trace, a,
        !kb_is_one_of(name, "stride device is_cuda is_contiguous element_size ndim dim data_ptr"),
        false);
    if (kb_is_one_of(name, "sum mean var std amax amin logsumexp"))
        return reduce(trace, arguments, type);

    return kb_is_one_of(name, KEEPS_SHAPE) ? like(trace, a, type) : kb_term_unknown(pool);
}
