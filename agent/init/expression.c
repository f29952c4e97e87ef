/* The expressions of C and of Python, which differ little. */

#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

static kb_term *read_unary(kb_trace *trace, const char **at);
static kb_term *operate(kb_trace *trace, const char *operation, kb_term *a, kb_term *b);

const char *kb_skip_to(const char *at, const char *stops)
{
    while (!strchr(stops, *at) && !strchr(")]}", *at))
        at = strchr("([{", *at) ? kb_code_skip_brackets(at) : at + 1;
    return at;
}

kb_term *kb_read_text(kb_trace *trace, const char *text)
{
    g_autofree char *plain = g_strdelimit(g_strdup(text), "\\", ' ');
    const char *at = plain;
    kb_term *list = kb_read_list(trace, &at);
    return list->parts->len > 1 ? list : kb_trace_value(trace, kb_term_part(&trace->pool, list, 0));
}

kb_term *kb_read_list(kb_trace *trace, const char **at)
{
    kb_term *list = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    while (!kb_scan_end(at) && !strchr(")]};", **at)) {
        const char *name =
            trace->python ? kb_pool_keep(&trace->pool, kb_scan_definition(at, NULL)) : NULL;
        bool spreads = trace->python && kb_scan_token(at, "*");
        kb_term *item = kb_read_expression(trace, at);
        if (**at == ':') {
            item = kb_term_unknown(&trace->pool);
            *at = kb_skip_to(*at, ",");
        }
        item = trace->python ? kb_trace_value(trace, item) : item;
        if (name)
            kb_trace_define(trace, list, name, item);
        else if (spreads && item->kind == KB_TERM_LIST && item->parts->len <= KB_MAX_RANK)
            g_ptr_array_extend(list->parts, item->parts, NULL, NULL);
        else
            g_ptr_array_add(list->parts, item);
        list->text = kb_scan_token(at, ",") ? "tuple" : list->text;
    }
    *at += **at && **at != ';';
    return list;
}

static kb_term *read_number(kb_trace *trace, const char **at)
{
    GString *digits = g_string_new(NULL);
    for (; kb_is_name_char(**at) || **at == '.' || **at == '\'' ||
           (**at && strchr("+-", **at) && strchr("eE", (*at)[-1]));
         ++*at) {
        if (!strchr("'_uUlL", **at))
            g_string_append_c(digits, **at);
    }
    return kb_term_literal(&trace->pool, kb_pool_keep(&trace->pool, g_string_free(digits, false)));
}

/* Reads "TYPE)" or "TYPE *)" if that is what comes next. A pointer is a size_t. */
static const char *read_cast(kb_trace *trace, const char **at)
{
    const char *rest = *at, *type = trace->python ? NULL : kb_read_type(trace, &rest, NULL);
    while (type && (kb_scan_token(&rest, "*") || kb_scan_token(&rest, "&")))
        type = "size_t";
    if (!kb_element_type(type, NULL) || !kb_scan_token(&rest, ")"))
        return NULL;
    *at = rest;
    return type;
}

/* Reads what follows `sizeof`, which is not evaluated. */
static kb_term *read_sizeof(kb_trace *trace, const char **at)
{
    const char *rest = *at;
    bool bracketed = kb_scan_token(&rest, "(");
    const char *type = bracketed ? read_cast(trace, &rest) : NULL;
    bool is_element = !type && kb_scan_token(&rest, "*");
    const char *name = type ? NULL : kb_pool_keep(&trace->pool, kb_scan_name(&rest));
    *at = bracketed ? kb_code_skip_brackets(strchr(*at, '(')) : rest;
    if (name) {
        kb_term *variable = kb_trace_find(trace, name);
        is_element |= kb_scan_token(&rest, "[");
        type = is_element || !variable->is_pointer ? variable->type : NULL;
    }
    return kb_size_of(trace, type);
}

static kb_term *read_name(kb_trace *trace, const char **at, const char *name)
{
    static const char *const constants[][2] = {
        {"true True", "true"}, {"false False", "false"},   {"NULL nullptr None", "nullptr"},
        {"warpSize", "32"},    {"RAND_MAX", "2147483647"}, {"M_PI", "3.141592653589793"}};
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        if (kb_is_one_of(name, constants[i][0]))
            return kb_term_literal(&trace->pool, constants[i][1]);
    }
    const char *rest = *at, *inside = NULL;
    if (trace->python)
        return kb_trace_find(trace, name);
    if (strcmp(name, "sizeof") == 0)
        return read_sizeof(trace, at);
    if (strcmp(name, "new") == 0 && (inside = kb_read_type(trace, at, NULL)) &&
        kb_scan_token(at, "[")) {
        kb_term *arguments = kb_read_list(trace, at);
        g_ptr_array_add(arguments->parts, kb_size_of(trace, inside));
        return kb_library_call(trace, "new", arguments);
    }
    for (const char *member; kb_scan_token(at, "::"); name = member) {
        if (!(member = kb_pool_keep(&trace->pool, kb_scan_name(at))))
            break;
        if (g_hash_table_contains(trace->items, name))
            return kb_static_member(trace, name, member);
    }
    kb_term *found = kb_trace_find(trace, name);
    const kb_term *word = found->kind == KB_TERM_VARIABLE ? found->value : found;
    rest = *at;
    if (word->kind != KB_TERM_WORD || !(inside = kb_read_angles(trace, &rest)) ||
        kb_scan_end(&rest) || !strchr("(<;", *rest))
        return found;
    *at = rest;
    if (!g_str_has_suffix(name, "_cast"))
        return kb_template_arguments(trace, word->text, inside);
    const char *type = strchr(inside, '*') ? NULL : kb_read_type(trace, &inside, NULL);
    return kb_term_new(&trace->pool, KB_TERM_WORD, kb_element_type(type, NULL) ? type : "cast");
}

static kb_term *read_primary(kb_trace *trace, const char **at)
{
    kb_scan_token(at, "::");
    if (!kb_scan_end(at) && (g_ascii_isdigit(**at) || (**at == '.' && g_ascii_isdigit((*at)[1]))))
        return read_number(trace, at);
    if (kb_scan_token(at, "(")) {
        const char *type = read_cast(trace, at);
        if (type)
            return kb_convert(trace, type, kb_trace_value(trace, read_unary(trace, at)));
        kb_term *list = kb_read_list(trace, at);
        return *list->text ? list : kb_term_part(&trace->pool, list, 0);
    }
    if (kb_scan_token(at, trace->python ? "[" : "{"))
        return kb_read_list(trace, at);
    const char *name = kb_pool_keep(&trace->pool, kb_scan_name(at));
    return name ? read_name(trace, at, name) : kb_term_unknown(&trace->pool);
}

/* `memory + offset` or `memory - offset`. Within the function only the memory matters. */
static kb_term *move(kb_trace *trace, kb_term *memory, const char *sign, kb_term *offset)
{
    if (trace->frame.watching || !offset ||
        (offset->kind != KB_TERM_NAMED && kb_term_equals(offset, 0)))
        return memory;
    kb_term *view = kb_term_new(&trace->pool, KB_TERM_MEMORY, "");
    view->base = kb_term_whole(memory);
    view->type = memory->type;
    view->offset = memory->offset ? kb_term_apply(&trace->pool, sign, memory->offset, offset, NULL)
                   : *sign == '-' ? kb_term_unknown(&trace->pool)
                                  : offset;
    return view;
}

static kb_term *element_of(kb_trace *trace, kb_term *term, kb_term *index)
{
    if (term->kind == KB_TERM_ELEMENT)
        return term;
    term = kb_trace_value(trace, term);
    if (term->kind == KB_TERM_ADDRESS)
        return term->value;
    if (term->kind == KB_TERM_LIST && index)
        return index->known ? kb_term_part(&trace->pool, term, index->number.integer)
                            : kb_term_choice(&trace->pool, term);
    /* Triton's kernel[grid]. */
    if (term->kind != KB_TERM_MEMORY)
        return term->kind == KB_TERM_WORD ? term : kb_term_unknown(&trace->pool);
    kb_term *element = kb_term_new(&trace->pool, KB_TERM_ELEMENT, "");
    element->value = move(trace, term, "+", index);
    return element;
}

static kb_term *read_member(kb_trace *trace, const char **at, kb_term *term)
{
    const char *name = kb_pool_keep(&trace->pool, kb_scan_name(at));
    if (!name || (term->kind == KB_TERM_ELEMENT && !trace->python))
        return term;
    term = kb_trace_value(trace, term);
    if (strcmp(name, "multiProcessorCount") == 0)
        return kb_term_new(&trace->pool, KB_TERM_LITERAL, "SM_COUNT");
    /* What Triton's warmup() gives is launched as the kernel is. */
    if (term->kind == KB_TERM_WORD && strcmp(name, "warmup") == 0 && **at == '(') {
        *at = kb_code_skip_brackets(*at);
        return term;
    }
    /* The dot keeps a module's function apart from the file's own. */
    if (term->kind == KB_TERM_WORD && trace->python)
        return kb_term_new(&trace->pool, KB_TERM_WORD, kb_pool_format(&trace->pool, ".%s", name));
    bool is_called = kb_scan_token(at, "(");
    if (term->kind == KB_TERM_LIST && !is_called) {
        kb_term *member = kb_term_member(term, name);
        return member ? member : kb_trace_define(trace, term, name, NULL);
    }
    kb_term *arguments =
        is_called ? kb_read_list(trace, at) : kb_term_new(&trace->pool, KB_TERM_LIST, "");
    g_ptr_array_insert(arguments->parts, 0, term);
    return kb_library_call(trace, name, arguments);
}

static kb_term *read_call(kb_trace *trace, const char **at, kb_term *function, kb_term *launch)
{
    function = kb_trace_value(trace, function);
    kb_term *arguments = kb_read_list(trace, at);
    const char *name = function->kind == KB_TERM_WORD ? function->text : "";
    /* A project's stand-in for an intrinsic does what the intrinsic does. */
    bool is_own = *name && (launch || !g_str_has_prefix(name, "__"));
    kb_term *result = is_own ? kb_trace_call(trace, function, arguments, launch) : NULL;
    return result ? result : kb_library_call(trace, name + (*name == '.'), arguments);
}

static kb_term *read_postfix(kb_trace *trace, const char **at)
{
    kb_term *term = read_primary(trace, at), *launch = NULL;
    while (trace->work_left-- > 0) {
        const char *end = NULL;
        if (kb_scan_token(at, "<<<") && (end = strstr(*at, ">>>"))) {
            const char *inside = kb_pool_format(&trace->pool, "%.*s", (int)(end - *at), *at);
            launch = kb_read_list(trace, &inside);
            *at = end + strlen(">>>");
        } else if (kb_scan_token(at, "(")) {
            term = read_call(trace, at, term, launch);
        } else if (kb_scan_token(at, "[")) {
            kb_term *index = kb_term_part(&trace->pool, kb_read_list(trace, at), 0);
            term = element_of(trace, term, kb_trace_value(trace, index));
        } else if (kb_scan_token(at, ".")) {
            term = read_member(trace, at, term);
        } else if (kb_scan_token(at, "->")) {
            term = read_member(trace, at, element_of(trace, term, NULL));
        } else if (kb_scan_token(at, "++") || kb_scan_token(at, "--")) {
            kb_term *old = kb_trace_value(trace, term);
            kb_trace_assign(trace, term, operate(trace, "+", old, kb_term_unknown(&trace->pool)));
            term = old;
        } else {
            break;
        }
    }
    return term;
}

static kb_term *read_prefixed(kb_trace *trace, const char **at)
{
    kb_pool *pool = &trace->pool;
    if (trace->python && kb_scan_keyword(at, "not"))
        return kb_term_apply(pool, "!", kb_trace_value(trace, kb_read_expression(trace, at)), NULL,
                             NULL);
    if (kb_scan_end(at) || !strchr("-+!~*&", **at))
        return read_postfix(trace, at);
    const char *sign = kb_pool_format(pool, "%c", *(*at)++);
    bool steps = strchr("-+", *sign) && kb_scan_token(at, sign);
    kb_term *term = read_unary(trace, at);
    if (*sign == '*')
        return element_of(trace, term, NULL);
    if (*sign == '&' && term->kind == KB_TERM_VARIABLE) {
        kb_term *address = kb_term_new(pool, KB_TERM_ADDRESS, "");
        address->value = term;
        return address;
    }
    if (*sign == '&')
        return term->kind == KB_TERM_ELEMENT ? term->value : term;
    kb_term *value = kb_trace_value(trace, term);
    if (value->kind == KB_TERM_MEMORY)
        return trace->python ? kb_tensor_operate(trace, sign, value, value) : value;
    if (steps)
        kb_trace_assign(trace, term, value = kb_term_unknown(pool));
    return kb_term_apply(pool, sign, value, NULL, NULL);
}

static kb_term *read_unary(kb_trace *trace, const char **at)
{
    return kb_trace_enter(trace) ? kb_trace_leave(trace, read_prefixed(trace, at))
                                 : kb_term_unknown(&trace->pool);
}

static kb_term *operate(kb_trace *trace, const char *operation, kb_term *a, kb_term *b)
{
    kb_pool *pool = &trace->pool;
    if (a->kind == KB_TERM_MEMORY || b->kind == KB_TERM_MEMORY) {
        if (!trace->frame.has_pointers)
            return kb_tensor_operate(trace, operation, a, b);
        return !kb_is_one_of(operation, "+ -") ? kb_term_unknown(pool)
               : a->kind == KB_TERM_MEMORY     ? move(trace, a, operation, b)
                                               : move(trace, b, operation, a);
    }
    if (strcmp(operation, "**") == 0)
        return kb_library_call(trace, "**", kb_term_of(pool, KB_TERM_LIST, a, b, NULL));
    if (trace->python && strcmp(operation, "/") == 0)
        a = kb_convert(trace, "double", a);
    return kb_term_apply(pool, strcmp(operation, "//") == 0 ? "/" : operation, a, b, NULL);
}

/* The operator that comes next, or NULL. */
static const char *read_operator(kb_trace *trace, const char **at)
{
    if (trace->python && (kb_scan_keyword(at, "and") || kb_scan_keyword(at, "or")))
        return (*at)[-1] == 'd' ? "&&" : "||";
    for (int length = kb_scan_end(at) ? 0 : 1 + ((*at)[1] != '\0'); length; length--) {
        const char *operation = kb_pool_format(&trace->pool, "%.*s", length, *at);
        if (!strchr(operation, ' ') && kb_precedence(operation) &&
            (trace->python || strcmp(operation, "**") != 0)) {
            *at += length;
            return operation;
        }
    }
    return NULL;
}

static kb_term *read_binary(kb_trace *trace, const char **at, int lowest)
{
    kb_term *left = read_unary(trace, at);
    for (const char *rest = *at, *operation; (operation = read_operator(trace, &rest)) &&
                                             kb_precedence(operation) >= lowest && *rest != '=';
         rest = *at) {
        *at = rest;
        left = kb_trace_value(trace, left);
        kb_term *right = read_binary(trace, at, kb_precedence(operation) + 1);
        left = operate(trace, operation, left, kb_trace_value(trace, right));
    }
    return left;
}

static kb_term *select_from(kb_trace *trace, kb_term *condition, kb_term *a, kb_term *b)
{
    kb_term *term = kb_term_apply(&trace->pool, "?", condition, a, b);
    if (term->known)
        return term;
    if (condition->known)
        return kb_term_equals(condition, 0) ? b : a;
    /* As in `argc > 1 ? atoi(argv[1]) : 1024`, the one that is known is the default. */
    if (a->known != b->known && a->kind != KB_TERM_MEMORY && b->kind != KB_TERM_MEMORY)
        return a->kind == KB_TERM_UNKNOWN ? b : b->kind == KB_TERM_UNKNOWN ? a : term;
    kb_trace_touch(trace, b, a->kind == KB_TERM_MEMORY, false);
    return a->kind == KB_TERM_MEMORY ? a : b->kind == KB_TERM_MEMORY ? b : term;
}

static kb_term *read_assignment(kb_trace *trace, const char **at)
{
    if (trace->python && kb_scan_keyword(at, "lambda") && *(*at = kb_skip_to(*at, ":")) == ':')
        ++*at;
    kb_term *left = read_binary(trace, at, 1);
    if (trace->python ? kb_scan_keyword(at, "if") : kb_scan_token(at, "?")) {
        kb_term *first = kb_trace_value(trace, left);
        kb_term *second = kb_trace_value(trace, trace->python ? read_binary(trace, at, 1)
                                                              : kb_read_expression(trace, at));
        if (trace->python ? !kb_scan_keyword(at, "else") : !kb_scan_token(at, ":"))
            return kb_term_unknown(&trace->pool);
        kb_term *third = kb_trace_value(trace, kb_read_expression(trace, at));
        return trace->python ? select_from(trace, second, first, third)
                             : select_from(trace, first, second, third);
    }
    const char *rest = *at, *operation = read_operator(trace, &rest);
    if (!kb_scan_token(&rest, "="))
        return left;
    *at = rest;
    kb_term *value = kb_trace_value(trace, kb_read_expression(trace, at));
    if (operation) {
        kb_term *old = kb_trace_value(trace, left);
        bool in_place = old->kind == KB_TERM_MEMORY && !trace->frame.has_pointers;
        kb_trace_touch(trace, old, in_place, in_place);
        value = in_place ? old : operate(trace, operation, old, value);
    }
    kb_trace_assign(trace, left, value);
    return value;
}

kb_term *kb_read_expression(kb_trace *trace, const char **at)
{
    kb_term *term =
        kb_trace_enter(trace) ? kb_trace_leave(trace, read_assignment(trace, at)) : NULL;
    if (term && (kb_scan_end(at) || strchr(",;:)]}", **at)))
        return term;
    *at = kb_skip_to(*at, ",;:");
    return kb_term_unknown(&trace->pool);
}
