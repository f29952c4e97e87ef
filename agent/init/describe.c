/* Puts a trace into lines. */

#include "agent/init/describe.h"

#include "agent/init/trace.h"
#include "common/each.h"
#include "profiler/problem/plan.h"
#include "profiler/problem/types.h"
#include "profiler/source/code.h"

enum { UNARY_PRECEDENCE = 100, MAX_CONDITIONS = 32 };

typedef struct {
    kb_trace *trace;
    kb_pool *pool;
    kb_draft *draft;
    GHashTable *names; /* Of the terms that have a line. */
    GHashTable *taken;
    GHashTable *sizes;
    bool in_shape; /* Names that are met now are sizes. */
} writer;

static const char *note_of(const writer *self, kb_place place)
{
    if (!place.item)
        return NULL;
    int line = place.item->line;
    const char *code = place.item->code;
    for (code += strspn(code, " \t\r\n"); *code && code < place.at; code++)
        line += *code == '\n';
    g_autofree char *file = g_path_get_basename(place.item->file);
    return kb_pool_format(self->pool, "%s:%d",
                          kb_pool_keep(self->pool, kb_code_replace("[^\\w.-]", file, "_")), line);
}

static const char *claim(writer *self, const kb_term *term, const char *wish)
{
    const char *base = kb_pool_keep(self->pool, g_strdelimit(g_strdup(wish), ".", '_')),
               *name = base;
    for (int number = 2; !g_hash_table_add(self->taken, (void *)name); number++)
        name = kb_pool_format(self->pool, "%s%d", base, number);
    g_hash_table_insert(self->names, (void *)term, (void *)name);
    return name;
}

/* Whether it rests on a sizeof, the device, or a name. Fixed names do not count if `lenient`. */
static bool is_derived(const kb_term *term, bool lenient)
{
    if (term->kind == KB_TERM_LITERAL)
        return term->type || !term->known;
    KB_EACH(kb_term, part, term->parts) {
        bool named = part->kind == KB_TERM_NAMED && !(lenient && part->fixed);
        if (named || (part->kind == KB_TERM_CHOICE && term->kind != KB_TERM_NAMED) ||
            is_derived(part, lenient))
            return true;
    }
    return false;
}

/* A name that gets a line, where others are replaced by what they stand for. */
static bool is_leaf(const kb_term *term)
{
    return term->kind == KB_TERM_CHOICE ||
           (term->kind == KB_TERM_NAMED && !is_derived(term, strchr(term->text, '.')));
}

static const kb_term *unwrap(const kb_term *term)
{
    while (term->kind == KB_TERM_NAMED && !is_leaf(term))
        term = term->parts->pdata[0];
    return term;
}

static const char *print(writer *self, const kb_term *term, int precedence);

static const char *print_number(writer *self, const kb_term *term)
{
    if (term->known && term->number.kind == KB_INTEGER)
        return kb_pool_format(self->pool, "%" G_GINT64_FORMAT, term->number.integer);
    return term->kind == KB_TERM_NAMED ? print(self, term->parts->pdata[0], 0) : "?";
}

static const char *add_knob(writer *self, const kb_term *term, const kb_term *choice)
{
    /* In capitals, and new to the file, so that it replaces nothing in the code. */
    const char *wish =
        kb_pool_keep(self->pool, g_ascii_strup(term == choice ? "choice" : term->text, -1));
    if (g_hash_table_contains(self->trace->items, wish) || strstr(self->draft->code, wish))
        wish = kb_pool_format(self->pool, "%s_KNOB", wish);
    const char *name = claim(self, term, wish), *values = print_number(self, choice);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(seen, (void *)values);
    KB_EACH(kb_term, value, choice->parts) {
        if (g_hash_table_size(seen) < KB_MAX_KNOB_VALUES &&
            g_hash_table_add(seen, (void *)value->text))
            values = kb_pool_format(self->pool, "%s, %s", values, value->text);
    }
    kb_draft_add(self->draft, note_of(self, term->place), "tune %s = %s", name, values);
    return name;
}

static const char *print_leaf(writer *self, const kb_term *term)
{
    const char *name = g_hash_table_lookup(self->names, term);
    if (name)
        return name;
    const kb_term *value = term->kind == KB_TERM_NAMED ? term->parts->pdata[0] : term;
    bool is_size = self->in_shape && !term->fixed && term->number.kind == KB_INTEGER;
    if (value->kind == KB_TERM_CHOICE && !self->in_shape)
        return add_knob(self, term, value);
    if (!is_size && term->known && strchr(term->text, '.'))
        return print_number(self, term);
    const char *wish = *term->text ? term->text : "n";
    /* The kernel's own name for it is better than one that is made up. */
    KB_EACH(kb_term, parameter, self->trace->parameters->parts) {
        if (unwrap(parameter->value) == term &&
            (term->unnamed || strchr(term->text, '.') || !term->known)) {
            wish = parameter->text;
            break;
        }
    }
    name = claim(self, term, wish);
    kb_draft_add(self->draft, term->known ? note_of(self, term->place) : NULL,
                 is_size ? "size %s=%s" : "const %s = %s", name, print_number(self, term));
    if (is_size)
        g_hash_table_add(self->sizes, (void *)term);
    return name;
}

static const char *print(writer *self, const kb_term *term, int precedence)
{
    term = unwrap(term);
    if (is_leaf(term))
        return print_leaf(self, term);
    /* A contract cannot rest on SM_COUNT. */
    if (term->kind != KB_TERM_OPERATION)
        return term->kind == KB_TERM_LITERAL && (term->known || !self->in_shape) ? term->text : "?";
    kb_term *const *parts = (kb_term *const *)term->parts->pdata;
    bool is_function = g_ascii_isalpha(*term->text);
    int own = is_function             ? 0
              : term->parts->len == 1 ? UNARY_PRECEDENCE
                                      : kb_precedence(term->text);
    /* Few people know by heart how the operators on bits bind. */
    int inner = kb_is_one_of(term->text, "& | ^ << >>") ? UNARY_PRECEDENCE : own;
    const char *a =
        print(self, parts[0], inner + (own == UNARY_PRECEDENCE || term->parts->len == 3));
    const char *b = term->parts->len > 1
                        ? print(self, parts[1], inner == own ? own + !is_function : inner)
                        : NULL;
    if (is_function)
        return kb_pool_format(self->pool, "%s(%s%s%s)", term->text, a, b ? ", " : "", b ? b : "");
    const char *text =
        !b    ? kb_pool_format(self->pool, "%s%s", term->text, a)
        : own ? kb_pool_format(self->pool, "%s %s %s", a, term->text, b)
              : kb_pool_format(self->pool, "%s ? %s : %s", a, b, print(self, parts[2], 1));
    return own < precedence ? kb_pool_format(self->pool, "(%s)", text) : text;
}

static const char *print_list(writer *self, const GPtrArray *terms, guint count)
{
    const char *text = "";
    for (guint i = 0; i < count; i++) {
        const kb_term *term = kb_trace_value(self->trace, terms->pdata[i]);
        text = kb_pool_format(self->pool, "%s%s%s", text, i ? ", " : "", print(self, term, 0));
    }
    return text;
}

static void gather_factors(const kb_term *term, GPtrArray *factors)
{
    term = unwrap(term);
    if (kb_term_is(term, "*")) {
        gather_factors(term->parts->pdata[0], factors);
        gather_factors(term->parts->pdata[1], factors);
    } else {
        g_ptr_array_add(factors, (void *)term);
    }
}

/* The factors of C's size in bytes, less the element's own. */
static void find_dimensions(writer *self, const kb_term *bytes, const char *element, int lanes,
                            GPtrArray *dimensions)
{
    gather_factors(bytes, dimensions);
    int scalar = element ? kb_type_find(element)->format.size : 0, size = scalar * lanes;
    int found = -1;
    KB_EACH(kb_term, factor, dimensions) {
        /* A sizeof of a wider type, as where floats became halves, still counts elements. */
        int own_lanes = 1;
        bool counts = kb_element_type(factor->type, &own_lanes) && own_lanes == 1 &&
                      factor->number.integer >= scalar;
        if (factor->kind == KB_TERM_LITERAL &&
            (counts || (kb_term_equals(factor, size) && (factor->type || found < 0))))
            found = (int)factor_index;
    }
    if (found >= 0) {
        /* Floats that the kernel takes as float4s keep their own shape. */
        lanes =
            kb_term_equals(g_ptr_array_remove_index(dimensions, (guint)found), size) ? lanes : 1;
    } else if (size != 1) {
        g_ptr_array_set_size(dimensions, 1);
        dimensions->pdata[0] = size ? kb_term_apply(self->pool, "/", (kb_term *)bytes,
                                                    kb_term_integer(self->pool, size), NULL)
                                    : kb_term_unknown(self->pool);
    }
    if (!dimensions->len)
        g_ptr_array_add(dimensions, kb_term_integer(self->pool, 1));
    /* A width is the length of a row, wherever it stands in the product. */
    const kb_term *first = dimensions->pdata[0];
    if (dimensions->len == 2 && is_leaf(dimensions->pdata[1]) &&
        kb_code_has("(?i)\\.x$|^n?_?x$|width|cols|[a-z](?-i)W$", first->text))
        g_ptr_array_add(dimensions, g_ptr_array_remove_index(dimensions, 0));
    if (lanes > 1)
        g_ptr_array_add(dimensions, kb_term_integer(self->pool, lanes));
}

static const char *print_data(writer *self, const kb_term *memory, const char *element,
                              bool written)
{
    const kb_term *data = memory->value;
    kb_number_kind kind = element ? kb_type_find(element)->format.kind : KB_FLOAT;
    bool is_index = kind != KB_FLOAT && kind != KB_BOOL && (memory->read || !written);
    if (is_index && memory->is_counter && data && kb_term_equals(data, 0))
        return " values(0)";
    if (!data || data->kind != KB_TERM_RANDOM)
        return is_index ? " range(?, ?)" : "";
    kb_term *low = data->parts->pdata[0], *high = data->parts->pdata[1];
    double least = kb_value_number(low->number), most = kb_value_number(high->number);
    if (low->known && high->known && least >= most)
        return is_index ? " range(?, ?)" : "";
    /* Signed data checks more, so the program's range is kept only where it may matter. */
    if (!is_index)
        return kind == KB_FLOAT && self->trace->needs_positive && low->known && high->known &&
                       least >= 0
                   ? kb_pool_format(self->pool, " range(%g, %g)", least, most)
                   : "";
    bool is_less_one =
        kb_term_is(high, "-") && kb_term_equals(kb_term_part(self->pool, high, 1), 1);
    high = is_less_one ? high->parts->pdata[0]
                       : kb_term_apply(self->pool, "+", high, kb_term_integer(self->pool, 1), NULL);
    const char *from = print(self, low, 0);
    return kb_pool_format(self->pool, " range(%s, %s)", from, print(self, high, 0));
}

typedef struct {
    const char *name, *element, *shape;
    const kb_term *memory;
    bool written, returned;
} buffer;

static buffer measure(writer *self, const kb_term *memory, const char *wish, const char *type)
{
    int lanes = 1;
    const char *element =
        kb_element_type(kb_element_type(type, NULL) ? type : memory->type, &lanes);
    g_autoptr(GPtrArray) dimensions = g_ptr_array_new();
    if (self->trace->python)
        g_ptr_array_extend(dimensions, memory->parts, NULL, NULL);
    else if (memory->parts->len)
        find_dimensions(self, memory->parts->pdata[0], element, lanes, dimensions);
    const char *shape = dimensions->len ? print_list(self, dimensions, dimensions->len) : "?";
    return (buffer){claim(self, memory, wish), element, shape, memory, memory->written, false};
}

static void add_buffers(writer *self)
{
    g_autoptr(GArray) buffers = g_array_new(false, false, sizeof(buffer));
    bool has_output = false, all_measured = true;
    KB_EACH(kb_term, parameter, self->trace->parameters->parts) {
        if (parameter->value->kind == KB_TERM_MEMORY)
            g_hash_table_add(self->taken, (void *)parameter->text);
    }
    self->in_shape = true;
    KB_EACH(kb_term, parameter, self->trace->parameters->parts) {
        kb_term *memory = kb_term_whole(parameter->value);
        /* Parts of it may be left as they were. */
        if (parameter->value->base && !memory->value)
            memory->value = kb_term_unknown(self->pool);
        if (memory->kind != KB_TERM_MEMORY || g_hash_table_contains(self->names, memory))
            continue;
        g_hash_table_remove(self->taken, parameter->text);
        /* What was not seen may be anything. */
        if (self->trace->cut_short && !parameter->is_const)
            memory->read = memory->written = true;
        buffer each = measure(self, memory, parameter->text, parameter->type);
        has_output |= each.written;
        all_measured &= !strchr(each.shape, '?');
        g_array_append_val(buffers, each);
    }
    kb_term *result = self->trace->result;
    if (result->kind != KB_TERM_LIST)
        result = kb_term_of(self->pool, KB_TERM_LIST, result, NULL, NULL);
    for (guint i = 0; self->trace->python && i < result->parts->len; i++) {
        const kb_term *memory = kb_trace_value(self->trace, result->parts->pdata[i]);
        bool is_tensor = memory->kind == KB_TERM_MEMORY;
        if (is_tensor ? g_hash_table_contains(self->names, memory)
                      : has_output && result->parts->len == 1)
            continue;
        memory = is_tensor ? memory : kb_term_new(self->pool, KB_TERM_MEMORY, "");
        buffer each = measure(self, memory, *memory->text ? memory->text : "result", NULL);
        each.returned = has_output = true;
        g_array_append_val(buffers, each);
    }
    /* The buffers that are still to be measured will depend on the whole numbers that are passed.
     */
    KB_EACH(kb_term, parameter, self->trace->parameters->parts) {
        const char *element = kb_element_type(parameter->type, NULL);
        if (!all_measured && !parameter->is_pointer && element && strchr("iu", *element))
            print(self, parameter->value, 0);
    }
    for (guint i = 0; i < buffers->len; i++) {
        const buffer *each = &g_array_index(buffers, buffer, i);
        const kb_term *memory = each->memory;
        bool is_out = each->returned || (each->written && !memory->read && !memory->value);
        const char *data = is_out ? "" : print_data(self, memory, each->element, each->written);
        kb_draft_add(self->draft, memory->parts->len ? note_of(self, memory->place) : NULL,
                     "%s %s %s[%s]%s",
                     is_out          ? "out"
                     : each->written ? "inout"
                                     : "in",
                     each->name, each->element ? each->element : "?", each->shape, data);
    }
    self->in_shape = false;
}

static const char *print_arguments(writer *self)
{
    GPtrArray *parameters = self->trace->parameters->parts;
    guint count = parameters->len;
    while (self->trace->python && count && ((kb_term *)parameters->pdata[count - 1])->is_const)
        count--;
    const char *text = "";
    for (guint i = 0; i < count; i++) {
        const kb_term *parameter = parameters->pdata[i], *value = parameter->value;
        const char *argument =
            value->offset                   ? kb_pool_format(self->pool, "%s + %s",
                                                             (char *)g_hash_table_lookup(self->names, value->base),
                                                             print(self, value->offset, kb_precedence("*")))
            : value->kind == KB_TERM_MEMORY ? g_hash_table_lookup(self->names, value)
            : g_strcmp0(parameter->type, "cudaStream_t") == 0 ? "CUDA_STREAM"
                                                              : print(self, value, 0);
        text = kb_pool_format(self->pool, "%s%s%s", text, i ? ", " : "", argument);
    }
    return text;
}

/* With the namespaces around it. */
static const char *full_name(writer *self)
{
    const kb_item *function = kb_outline_function(self->trace->outline, self->draft->function);
    g_autoptr(GPtrArray) around = g_ptr_array_new();
    KB_EACH(kb_item, item, self->trace->outline->items) {
        if (item == function)
            break;
        if (item->kind == KB_ITEM_OPEN)
            g_ptr_array_add(around, item);
        else if (item->kind == KB_ITEM_CLOSE && around->len)
            g_ptr_array_remove_index(around, around->len - 1);
    }
    const char *name = self->draft->function;
    for (guint i = around->len; i-- > 0;) {
        g_autofree char *space =
            kb_code_find("\\bnamespace\\s+([\\w:]+)", ((kb_item *)around->pdata[i])->code);
        name = space ? kb_pool_format(self->pool, "%s::%s", space, name) : name;
    }
    return name;
}

static const char *print_function(writer *self)
{
    const char *text = full_name(self);
    const GPtrArray *templates = self->trace->templates->parts;
    KB_EACH(kb_term, parameter, templates) {
        const kb_term *value = parameter->value;
        text = kb_pool_format(self->pool, "%s%s%s%s", text, parameter_index ? ", " : "<",
                              value->kind == KB_TERM_WORD ? value->text
                                                          : print(self, value, UNARY_PRECEDENCE),
                              parameter_index + 1 == templates->len ? ">" : "");
    }
    return text;
}

/* A grid or a block, always as three variables. */
static kb_term *launch_part(writer *self, int position)
{
    kb_term *launch = self->trace->launch ? self->trace->launch : kb_term_unknown(self->pool);
    kb_term *part = kb_trace_value(self->trace, kb_term_part(self->pool, launch, position));
    return part->kind == KB_TERM_LIST && kb_term_member(part, "z")
               ? part
               : kb_dim3(self->trace, "",
                         part->kind == KB_TERM_LIST && part->parts->len
                             ? part
                             : kb_term_of(self->pool, KB_TERM_LIST, part, NULL, NULL));
}

static const char *print_dim3(writer *self, const kb_term *dim3)
{
    guint count = dim3->parts->len;
    for (const kb_term *last;
         count > 1 && (last = ((kb_term *)dim3->parts->pdata[count - 1])->value); count--) {
        if (!kb_term_equals(last, 1) || kb_code_has("[A-Za-z]", print(self, last, 0)))
            break;
    }
    return kb_pool_format(self->pool, count > 1 ? "dim3(%s)" : "%s",
                          print_list(self, dim3->parts, count));
}

static void add_launch(writer *self, const kb_term *grid, const kb_term *block)
{
    const char *function = print_function(self), *grid_text = print_dim3(self, grid);
    const char *block_text = print_dim3(self, block), *shared = "";
    const kb_term *launch = self->trace->launch;
    const kb_term *bytes = launch && launch->parts->len > 2
                               ? kb_trace_value(self->trace, launch->parts->pdata[2])
                               : NULL;
    if (bytes && !(bytes->kind == KB_TERM_LITERAL && kb_term_equals(bytes, 0)))
        shared = kb_pool_format(self->pool, ", %s", print(self, bytes, 0));
    kb_draft_add(self->draft, launch ? note_of(self, self->trace->call) : NULL,
                 "launch %s<<<%s, %s%s>>>(%s)", function, grid_text, block_text, shared,
                 print_arguments(self));
    /* A grid that is rounded down covers the work only if nothing is left over. */
    KB_EACH(kb_term, axis, grid->parts) {
        const kb_term *size = unwrap(axis->value);
        if (!kb_term_is(size, "/") || kb_term_is(unwrap(size->parts->pdata[0]), "+") ||
            kb_term_is(unwrap(size->parts->pdata[0]), "-"))
            continue;
        kb_term *rest =
            kb_term_apply(self->pool, "%", size->parts->pdata[0], size->parts->pdata[1], NULL);
        kb_term *exact =
            kb_term_apply(self->pool, "==", rest, kb_term_integer(self->pool, 0), NULL);
        exact->place = size->place;
        g_ptr_array_add(self->trace->conditions->parts, exact);
    }
}

typedef enum { ON_SIZE = 1, ON_KNOB = 2, ON_OTHER = 4 } dependence;

static unsigned depends_on(const writer *self, const kb_term *term)
{
    unsigned found = 0;
    if (g_hash_table_contains(self->sizes, term))
        return ON_SIZE;
    if (term->kind == KB_TERM_LITERAL)
        return term->known ? 0 : ON_OTHER;
    if (is_leaf(term)) {
        bool is_knob = term->kind == KB_TERM_CHOICE ||
                       kb_term_part(self->pool, term, 0)->kind == KB_TERM_CHOICE;
        if (!g_hash_table_contains(self->names, term))
            return is_knob || !term->known ? ON_OTHER : 0;
        return is_knob ? ON_KNOB : 0;
    }
    KB_EACH(kb_term, part, term->parts)
        found |= depends_on(self, part);
    return found;
}

static void add_conditions(writer *self)
{
    int count = 0;
    KB_EACH(kb_term, condition, self->trace->conditions->parts) {
        unsigned on = condition->kind == KB_TERM_OPERATION && !kb_term_equals(condition, 0)
                          ? depends_on(self, condition)
                          : 0;
        const char *text =
            on && on < ON_OTHER && count++ < MAX_CONDITIONS ? print(self, condition, 0) : NULL;
        if (text && !kb_code_has("^(.*) == \\1$", text))
            kb_draft_add(self->draft, note_of(self, condition->place), "%s %s",
                         on & ON_KNOB ? "require" : "assume", text);
    }
}

/* Two sizes that must be equal are one. */
static void join_equal_sizes(const writer *self)
{
    KB_EACH(kb_term, condition, self->trace->conditions->parts) {
        if (!kb_term_is(condition, "==") || kb_term_equals(condition, 0))
            continue;
        kb_term *a = (kb_term *)unwrap(condition->parts->pdata[0]),
                *b = (kb_term *)unwrap(condition->parts->pdata[1]);
        if (a != b && a->kind == KB_TERM_NAMED && b->kind == KB_TERM_NAMED && !b->fixed &&
            a->weight <= b->weight && a->known == b->known)
            b->parts->pdata[0] = a;
        if (unwrap(b) == a)
            condition->kind = KB_TERM_UNKNOWN;
    }
}

void kb_describe(const kb_outline *outline, kb_draft *draft)
{
    g_autoptr(kb_trace) trace = kb_trace_new(outline, draft->function);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL),
                          sizes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    writer self = {trace, &trace->pool, draft, names, taken, sizes, false};
    if (!trace->result)
        return;
    kb_term *grid = launch_part(&self, 0), *block = launch_part(&self, 1);
    KB_EACH(kb_term, axis, block->parts)
        kb_term_fix(axis->value);
    KB_EACH(kb_term, parameter, trace->templates->parts)
        kb_term_fix(parameter->value);
    join_equal_sizes(&self);
    add_buffers(&self);
    if (trace->launches && outline->language == KB_LANGUAGE_CUDA) {
        add_launch(&self, grid, block);
    } else {
        const char *function = print_function(&self);
        kb_draft_add(draft, note_of(&self, trace->call), "call %s(%s)", function,
                     print_arguments(&self));
    }
    add_conditions(&self);
}
