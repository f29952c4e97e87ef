/* C's types, declarations and templates. */

#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/problem/types.h"
#include "profiler/source/code.h"

enum { MAX_ANGLE_BYTES = 400 };

#define QUALIFIERS                                                                                 \
    "const constexpr static extern volatile register inline struct typename __shared__ "           \
    "__constant__ __device__ __managed__ __grid_constant__ restrict __restrict __restrict__"
#define PLAIN_WORDS "unsigned signed long short int char double"

const char *kb_element_type(const char *type, int *lanes)
{
    if (!type || !*type)
        return NULL;
    const kb_type *found = kb_type_find_spelled(type);
    size_t last = strlen(type) - 1;
    bool is_vector = !found && type[last] >= '1' && type[last] <= '4';
    if (lanes)
        *lanes = is_vector ? type[last] - '0' : 1;
    if (!found) {
        bool is_unsigned = *type == 'u';
        g_autofree char *base =
            g_strdup_printf("%s%.*s", is_unsigned ? "unsigned " : "",
                            (int)(last + !is_vector - is_unsigned), type + is_unsigned);
        found = kb_type_find_spelled(base);
    }
    return found ? found->name : NULL;
}

kb_term *kb_size_of(kb_trace *trace, const char *type)
{
    int lanes = 1;
    const char *element = kb_element_type(type, &lanes);
    if (!element)
        return kb_term_unknown(&trace->pool);
    kb_term *size =
        kb_term_integer(&trace->pool, (int64_t)kb_type_find(element)->format.size * lanes);
    size->type = type;
    return size;
}

kb_term *kb_convert(kb_trace *trace, const char *type, kb_term *value)
{
    const char *element = kb_element_type(type, NULL);
    const kb_term *sample = value->kind == KB_TERM_RANDOM ? value->parts->pdata[1] : value;
    bool to_real = element && kb_type_find(element)->format.kind == KB_FLOAT;
    if (element && to_real && !value->kind)
        value->number = kb_real(0);
    if (!element || to_real == (sample->number.kind == KB_REAL))
        return value;
    return kb_term_apply(&trace->pool, to_real ? "(double)" : "(long)", value, NULL, NULL);
}

const char *kb_read_angles(kb_trace *trace, const char **at)
{
    const char *start = *at;
    if (!kb_scan_token(&start, "<") || *start == '<')
        return NULL;
    int depth = 1;
    for (const char *end = start; !strchr(";{}|?", *end) && end < start + MAX_ANGLE_BYTES; end++) {
        if ((depth += (*end == '<') - (*end == '>')) == 0) {
            *at = end + 1;
            return kb_pool_format(&trace->pool, "%.*s", (int)(end - start), start);
        }
    }
    return NULL;
}

static bool skip_qualifiers(kb_trace *trace, const char **at)
{
    bool is_const = false;
    for (const char *rest = *at;; *at = rest) {
        g_autofree char *word = kb_scan_name(&rest);
        const char *macro = word ? g_hash_table_lookup(trace->outline->macros, word) : NULL;
        if (!word || !kb_is_one_of(macro ? macro : word, QUALIFIERS))
            return is_const;
        is_const |= strcmp(word, "const") == 0;
    }
}

/* What a template parameter, macro, typedef or `using` stands for; else the name itself. */
static const char *resolve(kb_trace *trace, const char *name)
{
    const kb_term *bound = kb_term_member(trace->frame.variables, name);
    if (bound)
        return bound->value->kind == KB_TERM_WORD ? bound->value->text : name;
    const char *at = g_hash_table_lookup(trace->outline->macros, name);
    const GPtrArray *items = g_hash_table_lookup(trace->items, name);
    if (!at && items) {
        const char *code = ((kb_item *)items->pdata[0])->code;
        /* Two branches that only the compiler can decide leave it unknown. */
        if (items->len == 1 && kb_scan_keyword(&code, "typedef"))
            at = code;
        else if (items->len == 1 && kb_scan_keyword(&code, "using") && (at = strchr(code, '=')))
            at++;
    }
    if (!at || !kb_trace_enter(trace))
        return name;
    const char *type = kb_read_type(trace, &at, NULL);
    kb_trace_leave(trace, NULL);
    return type && !kb_scan_token(&at, "*") ? type : name;
}

const char *kb_read_type(kb_trace *trace, const char **at, bool *is_const)
{
    kb_pool *pool = &trace->pool;
    bool constant = skip_qualifiers(trace, at);
    const char *type = kb_pool_keep(pool, kb_scan_name(at)), *word = type, *rest = *at;
    if (!type)
        return NULL;
    for (int i = 0; i < 3 && kb_is_one_of(word, PLAIN_WORDS) &&
                    kb_is_one_of(word = kb_pool_keep(pool, kb_scan_name(&rest)), PLAIN_WORDS);
         i++, *at = rest)
        type = strcmp(word, "int") == 0 ? type : kb_pool_format(pool, "%s %s", type, word);
    for (rest = *at; kb_scan_token(&rest, "::") && (word = kb_pool_keep(pool, kb_scan_name(&rest)));
         *at = rest)
        type = word;
    const char *inside = kb_read_angles(trace, at);
    constant |= skip_qualifiers(trace, at);
    if (is_const)
        *is_const = constant;
    return inside ? kb_pool_format(pool, "%s<%s>", type, inside) : resolve(trace, type);
}

kb_term *kb_template_arguments(kb_trace *trace, const char *name, const char *inside)
{
    kb_term *word = kb_term_new(&trace->pool, KB_TERM_WORD, name);
    g_auto(GStrv) arguments = kb_split_items(inside);
    for (GStrv text = arguments; *text; text++) {
        const char *at = *text, *type = kb_read_type(trace, &at, NULL);
        g_ptr_array_add(word->parts, kb_element_type(type, NULL) && kb_scan_end(&at)
                                         ? kb_term_new(&trace->pool, KB_TERM_WORD, type)
                                         : kb_read_text(trace, *text));
    }
    return word;
}

void kb_bind_templates(kb_trace *trace, const kb_item *item, const kb_term *word)
{
    const char *at = item->code;
    const char *inside = kb_scan_keyword(&at, "template") ? kb_read_angles(trace, &at) : NULL;
    g_auto(GStrv) parameters = kb_split_items(inside ? inside : "");
    for (guint i = 0; parameters[i]; i++) {
        const char *name =
            kb_pool_keep(&trace->pool, kb_code_find("(\\w+)\\s*(=|\\z)", parameters[i]));
        const char *fallback = strchr(parameters[i], '=');
        kb_term *value = kb_term_part(&trace->pool, word, i);
        if (i >= word->parts->len && fallback)
            value = kb_term_part(&trace->pool, kb_template_arguments(trace, "", fallback + 1), 0);
        kb_trace_define(trace, trace->frame.variables, name ? name : "", value);
    }
}

kb_term *kb_static_member(kb_trace *trace, const char *type, const char *member)
{
    const char *at = kb_read_type(trace, &type, NULL);
    const char *name = at ? kb_pool_keep(&trace->pool, kb_scan_name(&at)) : NULL;
    const GPtrArray *items = name ? g_hash_table_lookup(trace->items, name) : NULL;
    const kb_item *item = items ? items->pdata[0] : NULL;
    g_autofree char *pattern = g_strdup_printf("\\b%s\\s*=([^;]+)", member);
    g_autofree char *definition = item ? kb_code_find(pattern, item->code) : NULL;
    if (!definition)
        return kb_trace_find(trace, member);
    const char *inside = kb_read_angles(trace, &at);
    const kb_term *word = kb_template_arguments(trace, name, inside ? inside : "");
    kb_term *variables = trace->frame.variables;
    trace->frame.variables = kb_term_new(&trace->pool, KB_TERM_LIST, "");
    kb_bind_templates(trace, item, word);
    const kb_term *value = kb_read_text(trace, definition);
    trace->frame.variables = variables;
    return value->known && value->number.kind == KB_INTEGER
               ? kb_term_integer(&trace->pool, value->number.integer)
               : kb_term_unknown(&trace->pool);
}

kb_term *kb_dim3(kb_trace *trace, const char *name, const kb_term *sizes)
{
    kb_term *dim3 = kb_term_new(&trace->pool, KB_TERM_LIST, "dim3");
    for (guint i = 0; i < 3; i++) {
        kb_term *size = i < sizes->parts->len ? kb_trace_value(trace, sizes->parts->pdata[i])
                                              : kb_term_integer(&trace->pool, 1);
        if (*name && size->kind < KB_TERM_NAMED && i < sizes->parts->len)
            size = kb_term_named(&trace->pool,
                                 kb_pool_format(&trace->pool, "%s.%c", name, "xyz"[i]), size);
        kb_trace_define(trace, dim3, (const char *[]){"x", "y", "z"}[i], size);
    }
    return dim3;
}

/* Reads any `[n]`, and gives the array; NULL if there are none. */
static kb_term *read_array(kb_trace *trace, const char **at, const char *type)
{
    kb_term *bytes = NULL;
    while (kb_scan_token(at, "[")) {
        skip_qualifiers(trace, at);
        kb_term *size =
            kb_trace_value(trace, kb_term_part(&trace->pool, kb_read_list(trace, at), 0));
        bytes =
            kb_term_apply(&trace->pool, "*", bytes ? bytes : kb_size_of(trace, type), size, NULL);
    }
    return bytes ? kb_term_of(&trace->pool, KB_TERM_MEMORY, bytes, NULL, NULL) : NULL;
}

/* What `name(sizes)` or `name{sizes}` makes. */
static kb_term *construct(kb_trace *trace, const kb_term *variable, kb_term *sizes)
{
    kb_term *first = kb_trace_value(trace, kb_term_part(&trace->pool, sizes, 0));
    const char *at = strstr(variable->type, "vector<");
    if (strcmp(variable->type, "dim3") == 0)
        return first->kind == KB_TERM_LIST ? first : kb_dim3(trace, variable->text, sizes);
    if (!at)
        return kb_element_type(variable->type, NULL) || variable->is_pointer
                   ? first
                   : kb_term_new(&trace->pool, KB_TERM_LIST, "");
    at += strlen("vector<");
    const char *type = kb_read_type(trace, &at, NULL);
    kb_term *bytes = kb_term_apply(&trace->pool, "*", first, kb_size_of(trace, type), NULL);
    kb_term *memory = kb_term_of(&trace->pool, KB_TERM_MEMORY, bytes, NULL, NULL);
    memory->type = type;
    return memory;
}

static void initialise(kb_trace *trace, const char **at, kb_term *variable, kb_term *array)
{
    bool assigned = kb_scan_token(at, "=");
    bool listed = kb_scan_token(at, "{") || (!assigned && kb_scan_token(at, "("));
    kb_term *value = listed     ? kb_read_list(trace, at)
                     : assigned ? kb_trace_value(trace, kb_read_expression(trace, at))
                                : kb_term_new(&trace->pool, KB_TERM_LIST, "");
    bool is_table = listed && value->parts->len > 1 && (array || strchr(variable->type, '<'));
    if (array && !(is_table && !kb_term_part(&trace->pool, array, 0)->known))
        value = array;
    else if (is_table && (array || (*at)[-1] == '}'))
        value->text = "table";
    else if (listed || !assigned)
        value = construct(trace, variable, value);
    else if (strcmp(variable->type, "dim3") == 0)
        value =
            construct(trace, variable, kb_term_of(&trace->pool, KB_TERM_LIST, value, NULL, NULL));
    if (value->kind || assigned)
        kb_trace_assign(trace, variable, value);
}

static void bind(kb_trace *trace, kb_term *variable, kb_term *argument, bool by_reference)
{
    bool aliases = by_reference && !variable->is_const &&
                   (argument->kind == KB_TERM_VARIABLE || argument->kind == KB_TERM_ELEMENT);
    kb_term *value = aliases ? argument : kb_trace_value(trace, argument);
    kb_term *deduced = kb_term_member(trace->frame.variables, variable->type);
    if (deduced && !deduced->value->kind && value->kind == KB_TERM_MEMORY && value->type)
        deduced->value = kb_term_new(&trace->pool, KB_TERM_WORD, variable->type = value->type);
    if (!value->kind && !variable->is_pointer)
        value = kb_term_named(&trace->pool, variable->text, value);
    variable->value = value;
}

bool kb_read_declaration(kb_trace *trace, const char **at, kb_term *argument)
{
    const char *rest = *at;
    bool is_const = false, declared = false;
    const char *type = kb_read_type(trace, &rest, &is_const);
    for (; type && (!declared || kb_scan_token(&rest, ",")); declared = true, *at = rest) {
        bool to_function = strcmp(type, "void") == 0 && kb_scan_token(&rest, "(");
        int stars = 0;
        for (; kb_scan_token(&rest, "*"); stars++)
            skip_qualifiers(trace, &rest);
        bool by_reference = kb_scan_token(&rest, "&");
        const char *name = kb_pool_keep(&trace->pool, kb_scan_name(&rest));
        if (to_function && kb_scan_token(&rest, ")") && !kb_scan_end(&rest))
            rest = kb_code_skip_brackets(rest);
        if (!name || (!kb_scan_end(&rest) && !strchr("=,;([{:", *rest)))
            break;
        kb_term *array = read_array(trace, &rest, stars ? "size_t" : type);
        kb_term *variable = kb_trace_define(trace, trace->frame.variables, name, NULL);
        variable->is_pointer = (stars && !to_function) || array;
        variable->is_const = is_const;
        variable->type = stars > 1 ? "pointer" : type;
        if (argument && (argument->kind || !(array || *rest == '=')))
            bind(trace, variable, argument, by_reference);
        else if (by_reference && kb_scan_token(&rest, "="))
            bind(trace, variable, kb_read_expression(trace, &rest), true);
        else
            initialise(trace, &rest, variable, array);
    }
    return declared;
}
