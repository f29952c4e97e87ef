#include "agent/init/trace.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/condition.h"

/* Code whose condition tells which shapes the launch is meant for. */
#define DECISIVE "\\b(exit|abort|throw|raise|return)\\b|<<<"

/* Code that surely gives up. */
#define FATAL "(?s)\\A(?!.*\\b(if|switch)\\b).*\\b(exit|abort|throw|raise)\\b"

static kb_answer decide(const kb_trace *trace, const kb_term *condition)
{
    bool bold = trace->boldness > (strstr(trace->pool.place.item->code, trace->target) != NULL);
    /* In the kernel, the first turn of a loop says nothing of the others. */
    if (!condition->known || (trace->frame.watching ? trace->frame.has_pointers : bold))
        return KB_MAYBE;
    return kb_term_equals(condition, 0) || condition->number.kind == KB_POINTER ? KB_NO : KB_YES;
}

static void note_branch(kb_trace *trace, kb_term *condition, kb_answer answer, const char *start,
                        const char *end)
{
    bool is_conditional = trace->frame.doubt > trace->frame.entry_doubt;
    if (!condition->kind || trace->frame.watching || (answer == KB_MAYBE && is_conditional))
        return;
    g_autofree char *code = g_strndup(start, (gsize)(end - start));
    if (kb_code_has(answer == KB_MAYBE ? FATAL : DECISIVE, code))
        g_ptr_array_add(trace->conditions->parts,
                        answer == KB_YES ? condition
                                         : kb_term_apply(&trace->pool, "!", condition, NULL, NULL));
}

static void give_result(kb_trace *trace, kb_term *result)
{
    if (trace->frame.doubt == trace->frame.entry_doubt)
        trace->frame.result = result;
}

static kb_term *read_condition(kb_trace *trace, const char **at, bool live)
{
    kb_scan_keyword(at, "constexpr");
    if (live && kb_scan_token(at, "("))
        return kb_trace_value(trace, kb_term_part(&trace->pool, kb_read_list(trace, at), -1));
    if (!kb_scan_end(at) && **at == '(')
        *at = kb_code_skip_brackets(*at);
    return kb_term_unknown(&trace->pool);
}

static void walk_if(kb_trace *trace, const char **at, bool live)
{
    kb_term *condition = read_condition(trace, at, live);
    kb_answer answer = decide(trace, condition);
    const char *start = *at, *end = start;
    if (condition->kind)
        kb_walk_c(trace, &end, false);
    note_branch(trace, condition, answer, start, end);
    trace->frame.doubt += answer == KB_MAYBE;
    kb_walk_c(trace, at, live && answer != KB_NO);
    if (kb_scan_keyword(at, "else"))
        kb_walk_c(trace, at, live && answer != KB_YES);
    trace->frame.doubt -= answer == KB_MAYBE;
}

static void walk_switch(kb_trace *trace, const char **at, bool live)
{
    kb_term *value = read_condition(trace, at, live);
    bool decided = decide(trace, value) != KB_MAYBE, taken = !decided, matched = false;
    const char *rest = *at;
    kb_walk_c(trace, at, false);
    trace->frame.doubt += !decided;
    for (kb_scan_token(&rest, "{"); live && !kb_scan_end(&rest) && rest + 1 < *at;) {
        if (kb_scan_keyword(&rest, "case")) {
            kb_term *label = kb_trace_value(trace, kb_read_expression(trace, &rest));
            kb_term *same = kb_term_apply(&trace->pool, "==", value, label, NULL);
            if (decided && kb_term_equals(same, 1)) {
                taken = matched = true;
                note_branch(trace, same, KB_YES, rest, MAX(rest, *at));
            }
        } else if (kb_scan_keyword(&rest, "default")) {
            taken |= !matched;
        } else if (kb_scan_keyword(&rest, "break")) {
            taken = !decided;
        } else if (!kb_scan_token(&rest, ":")) {
            kb_walk_c(trace, &rest, taken);
        }
    }
    trace->frame.doubt -= !decided;
}

static void walk_for(kb_trace *trace, const char **at, bool live)
{
    const char *head = *at;
    read_condition(trace, at, false);
    GPtrArray *variables = trace->frame.variables->parts;
    guint count = variables->len;
    kb_term *counter = NULL;
    if (live && kb_scan_token(&head, "(")) {
        const char *name = head;
        if (kb_read_declaration(trace, &head, NULL))
            counter = kb_term_part(&trace->pool, trace->frame.variables, count);
        else if ((name = kb_pool_keep(&trace->pool, kb_scan_name(&name))))
            counter = kb_term_member(trace->frame.variables, name);
        kb_read_expression(trace, &head);
    }
    if (counter && counter->kind && counter->value->kind != KB_TERM_MEMORY) {
        /* One that starts higher sweeps over sizes, and the first of those will do. */
        if (kb_term_equals(counter->value, 0) || kb_term_equals(counter->value, 1) ||
            trace->frame.watching)
            counter->value = kb_term_unknown(&trace->pool);
        if (kb_scan_token(&head, ":")) {
            const kb_term *list = kb_trace_value(trace, kb_read_expression(trace, &head));
            counter->value =
                kb_term_named(&trace->pool, counter->text, kb_term_choice(&trace->pool, list));
        }
    }
    if (live && kb_scan_token(&head, ";"))
        kb_read_expression(trace, &head);
    trace->frame.loops++;
    kb_walk_c(trace, at, live);
    trace->frame.loops--;
    g_ptr_array_set_size(variables, (int)MIN(count, variables->len));
}

/* Passes a directive, and then any branch that is not compiled. */
static void walk_directive(kb_trace *trace, const char **at)
{
    for (int depth = 0; **at; *at = strchrnul(*at, '#')) {
        const char *rest = *at + 1;
        *at = strchrnul(rest, '\n');
        g_autofree char *word = kb_scan_name(&rest);
        if (depth) {
            depth += kb_is_one_of(word, "if ifdef ifndef") -
                     kb_is_one_of(word, depth == 1 ? "else elif endif" : "endif");
        } else if (kb_is_one_of(word, "if ifdef ifndef") && rest <= *at) {
            g_autofree char *condition = g_strdup_printf("%s%.*s",
                                                         !word[2]         ? ""
                                                         : word[2] == 'n' ? "!defined "
                                                                          : "defined ",
                                                         (int)(*at - rest), rest);
            depth = kb_condition_holds(trace->outline, condition) == KB_NO;
        } else {
            depth = kb_is_one_of(word, "else elif");
        }
        if (!depth)
            return;
    }
}

static void walk_statement(kb_trace *trace, const char **at, bool live)
{
    GPtrArray *variables = trace->frame.variables->parts;
    guint count = variables->len;
    while (!kb_scan_end(at) && **at == '#')
        walk_directive(trace, at);
    trace->pool.place.at = *at;
    if (**at == '{' && !live) {
        *at = kb_code_skip_brackets(*at);
    } else if (kb_scan_token(at, "{")) {
        while (!kb_scan_end(at) && !kb_scan_token(at, "}"))
            kb_walk_c(trace, at, true);
        g_ptr_array_set_size(variables, (int)MIN(count, variables->len));
    } else if (kb_scan_keyword(at, "if")) {
        walk_if(trace, at, live);
    } else if (kb_scan_keyword(at, "switch")) {
        walk_switch(trace, at, live);
    } else if (kb_scan_keyword(at, "for") || kb_scan_keyword(at, "while") ||
               kb_scan_keyword(at, "do")) {
        walk_for(trace, at, live);
    } else if (!kb_scan_keyword(at, "try")) {
        if (live && kb_scan_keyword(at, "return"))
            give_result(trace, kb_trace_value(trace, kb_read_expression(trace, at)));
        else if (live && !kb_read_declaration(trace, at, NULL))
            kb_trace_value(trace, kb_read_expression(trace, at));
        while (live && kb_scan_token(at, ","))
            kb_read_expression(trace, at);
        *at = kb_skip_to(*at, ";");
        *at += **at && **at != '}';
    }
}

void kb_walk_c(kb_trace *trace, const char **at, bool live)
{
    const char *start = *at;
    if (kb_trace_enter(trace)) {
        walk_statement(trace, at, live && !trace->frame.result);
        kb_trace_leave(trace, NULL);
    } else {
        *at = strchr(*at, '\0');
    }
    /* A stray brace. */
    *at += *at == start && **at;
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && *(at = kb_skip_to(at, "\n\\")) && *at != '\n')
        at += 1 + (at[0] == '\\' && at[1]);
    return MIN(at, end);
}

static void assign_python(kb_trace *trace, const char *targets, kb_term *value)
{
    g_auto(GStrv) each = kb_split_items(targets);
    bool unpacks = each[0] && each[1];
    for (guint i = 0; each[i]; i++) {
        const char *at = each[i], *name = kb_pool_keep(&trace->pool, kb_scan_name(&at));
        kb_term *place = name ? kb_term_member(trace->frame.variables, name) : NULL;
        if (name && !kb_scan_end(&at) && *at != ':')
            place = kb_read_expression(trace, &(const char *){each[i]});
        else if (name && !place)
            place = kb_trace_define(trace, trace->frame.variables, name, NULL);
        kb_term *part = value->kind == KB_TERM_LIST ? kb_term_part(&trace->pool, value, i)
                                                    : kb_term_unknown(&trace->pool);
        if (place)
            kb_trace_assign(trace, place, unpacks ? kb_trace_value(trace, part) : value);
    }
}

static void walk_line(kb_trace *trace, const char *line)
{
    const char *equals = kb_skip_to(line, "=");
    if (kb_scan_keyword(&line, "return"))
        give_result(trace, kb_read_text(trace, line));
    else if (kb_scan_keyword(&line, "assert"))
        kb_library_call(trace, "assert", kb_read_list(trace, &line));
    else if (*equals == '=' && equals > line && equals[1] != '=' &&
             !strchr("+-*/%&|^<>!@", equals[-1]))
        assign_python(trace, kb_pool_format(&trace->pool, "%.*s", (int)(equals - line), line),
                      kb_read_text(trace, equals + 1));
    else
        kb_read_expression(trace, &line);
}

/* `*taken` says whether an earlier branch of this `if` was. */
static void walk_suite(kb_trace *trace, const char *word, const char *head, const char *body,
                       const char *end, kb_answer *taken)
{
    kb_answer answer = kb_is_one_of(word, "def class except") ? KB_NO : KB_YES;
    if (kb_is_one_of(word, "if elif else")) {
        *taken = strcmp(word, "if") == 0 ? KB_NO : *taken;
        kb_term *condition = kb_read_text(trace, strcmp(word, "else") == 0 ? "1" : head);
        answer = *taken == KB_YES ? KB_NO : decide(trace, condition);
        answer = answer == KB_YES && *taken == KB_MAYBE ? KB_MAYBE : answer;
        if (*taken == KB_NO)
            note_branch(trace, condition, answer, body, end);
        *taken = answer == KB_NO ? *taken : answer;
    }
    char *counter = g_strdup(head), *values = kb_split_at_keyword(counter, "in");
    if (strcmp(word, "for") == 0 && values)
        assign_python(trace, counter, kb_term_choice(&trace->pool, kb_read_text(trace, values)));
    g_free(counter);
    bool loops = kb_is_one_of(word, "for while");
    trace->frame.doubt += answer == KB_MAYBE;
    trace->frame.loops += loops;
    if (answer != KB_NO)
        kb_walk_python(trace, body, end);
    trace->frame.doubt -= answer == KB_MAYBE;
    trace->frame.loops -= loops;
}

void kb_walk_python(kb_trace *trace, const char *at, const char *end)
{
    kb_answer taken = KB_NO;
    for (; at < end && !trace->frame.result && kb_trace_enter(trace); kb_trace_leave(trace, NULL)) {
        size_t indent = strspn(at, " \t");
        const char *start = trace->pool.place.at = at + indent, *stop = line_end(start, end);
        const char *rest = start, *colon = stop > start ? kb_skip_to(start, ":\n") : stop;
        g_autofree char *word = stop > start ? kb_scan_name(&rest) : NULL;
        if (word && colon < stop &&
            kb_is_one_of(word, "if elif else for while with try except finally def class")) {
            for (size_t next; stop < end && ((next = strspn(stop + 1, " \t")) > indent ||
                                             stop[1 + next] == '\n');)
                stop = line_end(stop + 1, end);
            walk_suite(trace, word, kb_pool_format(&trace->pool, "%.*s", (int)(colon - rest), rest),
                       colon + 1, stop, &taken);
        } else if (stop > start) {
            g_autofree char *line =
                g_strdelimit(g_strndup(start, (gsize)(stop - start)), "\\", ' ');
            walk_line(trace, line);
        }
        at = stop + (stop < end);
    }
}
