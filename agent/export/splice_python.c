#include "agent/export/python.h"
#include "agent/export/splice.h"
#include "agent/export/writer.h"
#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

typedef struct {
    GPtrArray *names;       /* The problem's, for the winner to take. */
    GString *values, *test; /* What the function passes for them, and when. */
} diversion;

static bool add_parameter(const kb_splice *splice, const char *parameter, const char *argument,
                          diversion *call, GError **error)
{
    const kb_shipment *shipment = splice->shipment;
    const kb_shape *first = shipment->problem->shapes->pdata[0];
    g_autofree char *name = kb_code_find("\\A(\\w+)", parameter);
    g_autofree char *usual = kb_code_find("\\A[^=]*=\\s*([^\\0]*)", parameter);
    kb_value value;
    if (argument && kb_scope_get(first->scope, argument) && name) {
        g_ptr_array_add(call->names, (void *)argument);
        g_string_append_printf(call->values, "%s%s", call->values->len ? ", " : "", name);
    } else if (argument && name && kb_expr_value(argument, NULL, &value, NULL)) {
        g_autofree char *literal = value.kind <= KB_REAL ? kb_literal_of(value) : g_strdup("None");
        g_string_append_printf(call->test, "%s%s %s %s", call->test->len ? " and " : "", name,
                               value.kind <= KB_REAL ? "==" : "is", literal);
    } else if (!argument && name && usual) {
        g_string_append_printf(call->test, "%s%s %s %s", call->test->len ? " and " : "", name,
                               strcmp(usual, "None") == 0 ? "is" : "==", usual);
    } else if (argument || !kb_code_has("\\A[*/]\\z", parameter)) {
        return kb_fail(
            error, KB_ERROR_INPUT,
            "a patch needs `%s` of %s to be a name of the problem, a number or a default",
            parameter, splice->call->name);
    }
    return true;
}

static bool read_parameters(const kb_splice *splice, const kb_item *function, diversion *call,
                            GError **error)
{
    const char *at = function->code + function->parameters;
    g_auto(GStrv) blanked = kb_scan_list(&at, '(');
    GStrv argument = splice->call->arguments;
    at = function->code + function->parameters;
    for (GStrv each = blanked; each && *each && (at = strstr(at, *each)); at += strlen(*each++)) {
        g_autofree char *parameter =
            g_strndup(function->text + (at - function->code), strlen(*each));
        if (!add_parameter(splice, parameter, *argument, call, error))
            return false;
        argument += *argument != NULL;
    }
    return true;
}

/* Where the first statement's line starts, past any docstring; 0 if it shares the `def` line. */
static size_t first_line(const kb_item *function)
{
    g_autofree char *lead = kb_code_find("\\A(:(?:\\s*[rR]?\" *\")?\\s*\\n)[ \\t]+\\S",
                                         function->code + function->body);
    return lead ? function->body + strlen(lead) : 0;
}

/* A function that is given its outputs may hand one of its arguments back. */
static char *result_of(const kb_splice *splice, const kb_item *function, GError **error)
{
    KB_EACH(kb_buffer, buffer, splice->shipment->problem->buffers) {
        if (buffer->role == KB_OUT &&
            !g_strv_contains((const char *const *)splice->call->arguments, buffer->name))
            return g_strdup("_kband_result");
    }
    g_autofree char *result = kb_code_find("^\\s+return[ \\t]+(.*\\S)", function->code);
    g_autofree char *parameter = g_strdup_printf("[(,]\\s*%s\\s*[:,)=]", result ? result : "");
    g_autofree char *head = g_strndup(function->code, function->body);
    if (!result || (kb_code_has("\\A\\w+\\z", result) && kb_code_has(parameter, head)))
        return g_strdup(result ? result : "None");
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:%d: %s returns `%s`, which is no output",
                splice->path, function->line, splice->call->name, result);
    return NULL;
}

char *kb_splice_python(const kb_splice *splice, const char *text, GError **error)
{
    g_autoptr(kb_outline) outline = kb_outline_new("", text, KB_LANGUAGE_PYTHON, NULL);
    const kb_item *function = kb_outline_function(outline, splice->call->name);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GString) values = g_string_new(NULL), test = g_string_new(NULL);
    size_t line = first_line(function);
    if (!line) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:%d: put the body on lines of its own",
                    splice->path, function->line);
        return NULL;
    }
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *at = text;
    for (char *name; (name = kb_code_next_name(&at));)
        g_hash_table_add(taken, name);
    g_autofree char *result =
        read_parameters(splice, function, &(diversion){names, values, test}, error)
            ? result_of(splice, function, error)
            : NULL;
    g_autofree char *winner =
        result ? kb_python_winner(splice->shipment, names, taken, error) : NULL;
    if (!winner)
        return NULL;
    g_autofree char *indent =
        g_strndup(function->text + line, strspn(function->text + line, " \t"));
    return g_strdup_printf("%.*s%s\n\n%.*s%sif %s%s(_kband_result := _kband_%s_fast(%s)) is not "
                           "NotImplemented:\n%s%sreturn %s\n%s",
                           (int)function->offset, text, winner, (int)line, function->text, indent,
                           test->str, test->len ? " and " : "", splice->shipment->name, values->str,
                           indent, indent, result, text + function->offset + line);
}
