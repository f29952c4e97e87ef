#include "agent/export/native.h"
#include "agent/export/splice.h"
#include "agent/export/writer.h"
#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

static GRegex *launch_pattern(const kb_invocation *call)
{
    const char *last = strrchr(call->name, ':');
    g_autofree char *pattern =
        g_strdup_printf("(?:\\w*::)*\\b%s\\s*%s<<<", last ? last + 1 : call->name,
                        call->template_arguments ? "<[^;{}]*?>\\s*" : "");
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

bool kb_splice_belongs_in(const kb_splice *splice, const char *text)
{
    kb_language language = splice->shipment->original->language;
    g_autofree char *code = kb_code_blank(text, language);
    g_autoptr(GRegex) launch = splice->call->configuration ? launch_pattern(splice->call) : NULL;
    g_autoptr(kb_outline) outline =
        launch ? NULL : kb_outline_new("", text, language, splice->shipment->problem->project);
    const kb_item *function = launch ? NULL : kb_outline_function(outline, splice->call->name);
    return launch ? g_regex_match(launch, code, 0, NULL) : function && !*function->file;
}

size_t kb_splice_top(const char *text, kb_language language)
{
    g_autoptr(kb_outline) outline = kb_outline_new("", text, language, NULL);
    KB_EACH(kb_item, item, outline->items) {
        /* Such as _GNU_SOURCE, which must come before any header. */
        if (item->kind != KB_ITEM_MACRO || !kb_code_has("define\\s+_", item->code))
            return item->offset;
    }
    return 0;
}

static bool is_passed(const kb_invocation *call, const char *name)
{
    bool passed = false;
    for (GStrv argument = call->arguments; *argument; argument++)
        passed |= kb_code_has_name(*argument, name, "");
    return passed;
}

/* A size that no argument shows reaches the kernel through its grid alone. */
static bool needs_the_grid(const kb_splice *splice)
{
    bool needs = false;
    KB_EACH(char, size, kb_sizes_of(splice->shipment->problem))
        needs |= splice->call->configuration && !is_passed(splice->call, size);
    return needs;
}

static bool mentions_knob(const kb_plan *plan, const char *text)
{
    bool found = false;
    KB_EACH(kb_knob, knob, plan->knobs)
        found |= kb_code_has_name(text, knob->name, "");
    return found;
}

/* Adds what must hold of an argument that is no buffer or scalar. */
static bool add_test(kb_writer *writer, const char *argument, int number, GString *test,
                     GError **error)
{
    kb_value value;
    if (kb_code_has("^(NULL|nullptr)$", argument))
        g_string_append_printf(test, " && !a%d", number);
    else if (strcmp(argument, "CUDA_STREAM") == 0 || mentions_knob(writer->plan, argument) ||
             kb_buffer_find(writer->plan->scratch, argument))
        return true;
    else if (!kb_writer_knows(writer, argument, &value))
        return kb_fail(error, KB_ERROR_INPUT,
                       "a patch needs each argument to be a name or a number, and `%s` is neither",
                       argument);
    else
        g_string_append_printf(
            test, value.kind == KB_REAL ? " && (float)a%d == (float)%s" : " && a%d == %s", number,
            kb_writer_expression(writer, argument));
    return true;
}

static int position_of(const kb_invocation *call, const char *name)
{
    for (int i = 0; call->arguments[i]; i++) {
        if (strcmp(call->arguments[i], name) == 0)
            return i;
    }
    return -1;
}

static bool list_values(const kb_splice *splice, const GPtrArray *names, GString *values,
                        GString *test, GError **error)
{
    KB_EACH(kb_buffer, buffer, names) {
        int at = position_of(splice->call, buffer->name);
        if (at < 0)
            return kb_fail(error, KB_ERROR_INPUT, "a patch needs `%s` to be an argument as it is",
                           buffer->name);
        g_autofree char *type = kb_type_in(buffer->type, kb_native_language(splice->shipment));
        bool is_buffer = buffer->role != KB_SCALAR;
        g_string_append_printf(values, "%s%s%s%sa%d", values->len ? ", " : "", is_buffer ? "(" : "",
                               is_buffer ? type : "", is_buffer ? " *)" : "", at);
        if (is_buffer && splice->shipment->on_gpu)
            g_string_append_printf(test, " && kband_export::holds<%s>(a%d)", type, at);
    }
    return true;
}

static bool write_case(const kb_splice *splice, const kb_shape *shape, GString *out, GError **error)
{
    const kb_shipment *shipment = splice->shipment;
    const kb_problem *problem = shipment->problem;
    const kb_invocation *call = splice->call;
    g_autoptr(GString) ignored = g_string_new(NULL), test = g_string_new("true"),
                       values = g_string_new(NULL);
    g_autoptr(kb_writer) writer =
        kb_writer_new(shipment, shipment->original, &shipment->original_setting, shape,
                      kb_native_language(shipment), ignored);
    kb_writer_constants(writer);
    KB_EACH(kb_directive, line, shipment->original->directives) {
        if (kb_directive_is(line, "let"))
            kb_writer_define(writer, line->text);
    }
    for (int i = 0; call->arguments[i]; i++) {
        const char *argument = call->arguments[i];
        if (!kb_buffer_find(problem->buffers, argument) &&
            !kb_buffer_find(problem->scalars, argument) &&
            !add_test(writer, argument, i, test, error))
            return false;
    }
    for (int i = 0; i < 2 && needs_the_grid(splice); i++)
        g_string_append_printf(test, " && kband_export::same(%s, %s)", i ? "block" : "grid",
                               kb_writer_extent(writer, call->configuration[i]));
    if (!list_values(splice, problem->buffers, values, test, error) ||
        !list_values(splice, problem->scalars, values, test, error))
        return false;
    KB_EACH(char, size, kb_sizes_of(problem))
        g_string_append_printf(values, ", %s", kb_writer_expression(writer, size));
    int stream = position_of(call, "CUDA_STREAM");
    if (shipment->on_gpu)
        g_string_append(values, call->configuration ? ", stream"
                                : stream < 0        ? ", nullptr"
                                                    : kb_writer_text(writer, ", a%d", stream));
    g_string_append_printf(out, "    if (%s)\n        return kband_%s_fast(%s);\n",
                           test->str + (test->len > 4 ? strlen("true && ") : 0), shipment->name,
                           values->str);
    return true;
}

static void write_signature(const kb_splice *splice, GString *out)
{
    const kb_shipment *shipment = splice->shipment;
    g_autoptr(GString) types = g_string_new(NULL);
    g_autoptr(GString) parameters = g_string_new(
        splice->call->configuration ? "dim3 grid, dim3 block, cudaStream_t stream" : "");
    for (int i = 0; splice->call->arguments[i]; i++) {
        const char *argument = splice->call->arguments[i];
        bool points = kb_buffer_find(shipment->problem->buffers, argument) ||
                      kb_buffer_find(shipment->original->scratch, argument) ||
                      kb_code_has("^(NULL|nullptr)$", argument);
        g_string_append_printf(types, "%sclass A%d", i ? ", " : "", i);
        g_string_append(parameters, parameters->len ? ", " : "");
        if (shipment->on_gpu)
            g_string_append_printf(parameters, "A%d a%d", i, i);
        else
            g_string_append_printf(parameters, "%sa%d", points ? "const void *" : "double ", i);
    }
    g_string_append(out, "\n// Takes the original's arguments. False if the original is to run.\n");
    if (shipment->on_gpu)
        g_string_append_printf(out, "template <%s>\n", types->str);
    g_string_append_printf(out, "static inline bool kband_%s_instead(%s)\n{\n", shipment->name,
                           parameters->str);
}

char *kb_splice_header(const kb_splice *splice, GError **error)
{
    g_autofree char *winner = kb_native_winner(splice->shipment, error);
    if (!winner)
        return NULL;
    g_autoptr(GString) out = g_string_new(winner);
    write_signature(splice, out);
    KB_EACH_FAST_CASE(each, splice->shipment)
    {
        if (!write_case(splice, each->shape, out, error))
            return NULL;
    }
    const char *name = splice->shipment->name;
    return g_strdup_printf(
        "#ifndef KBAND_EXPORT_%s\n#define KBAND_EXPORT_%s\n\n%s    return false;\n}\n\n#endif\n",
        name, name, out->str);
}

static char *one_line(GStrv items)
{
    g_autofree char *joined = g_strjoinv(", ", items);
    return kb_code_replace("\\s+", joined, " ");
}

/* Templates are told apart by address, since their arguments can be spelled in many ways. */
static char *test_of_template(const kb_splice *splice, const kb_invocation *site)
{
    const kb_shipment *shipment = splice->shipment;
    if (!splice->call->template_arguments)
        return g_strdup("");
    g_autoptr(kb_writer) writer =
        kb_writer_new(shipment, shipment->original, &shipment->original_setting,
                      shipment->problem->shapes->pdata[0], KB_LANGUAGE_CUDA, NULL);
    g_autofree char *checked = kb_step_callee(splice->call, writer->known);
    g_autofree char *given = kb_step_callee(site, NULL);
    return strcmp(checked, given) == 0
               ? g_strdup("")
               : g_strdup_printf("(const void *)%s != (const void *)%s || ", given, checked);
}

/* A conditional expression leaves the statement around it as it was. */
static char *divert_launches(const kb_splice *splice, const char *text, GError **error)
{
    g_autofree char *code = kb_code_blank(text, KB_LANGUAGE_CUDA);
    g_autoptr(GRegex) launch = launch_pattern(splice->call);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    int done = 0, start = 0, count = 0;
    for (g_regex_match(launch, code, 0, &match);
         g_match_info_fetch_pos(match, 0, &start, NULL) && g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        const char *end = code + start;
        g_auto(kb_invocation) site = {0};
        if (!kb_invocation_read(&end, true, &site, NULL) || g_strv_length(site.configuration) < 2 ||
            g_strv_length(site.arguments) != g_strv_length(splice->call->arguments) || start < done)
            continue;
        g_autofree char *arguments = one_line(site.arguments),
                        *other = test_of_template(splice, &site);
        g_autofree char *shape = one_line(
            (char *[]){site.configuration[0], site.configuration[1],
                       g_strv_length(site.configuration) > 3 ? site.configuration[3] : "0", NULL});
        /* They would be evaluated twice, or lie in a macro or between its branches. */
        if (kb_code_has("\\+\\+|--|[#\\\\]", arguments) || kb_code_has("\\+\\+|--|[#\\\\]", shape))
            continue;
        g_string_append_len(out, text + done, start - done);
        done = (int)(end - code);
        g_string_append_printf(out, "(%s!kband_%s_instead(%s, %s)) ? %.*s : (void)0", other,
                               splice->shipment->name, shape, arguments, done - start,
                               text + start);
        count++;
    }
    if (!count)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s has no plain launch of %s to divert",
                    splice->path, splice->call->name);
    return count ? g_strconcat(out->str, text + done, NULL) : NULL;
}

static char *divert_function(const kb_splice *splice, const char *text, GError **error)
{
    const kb_shipment *shipment = splice->shipment;
    g_autoptr(kb_outline) outline =
        kb_outline_new("", text, shipment->original->language, shipment->problem->project);
    const kb_item *function = kb_outline_function(outline, splice->call->name);
    const char *at = function->code + function->parameters;
    g_auto(GStrv) parameters = kb_scan_list(&at, '(');
    g_autofree char *head = g_strndup(function->code, function->parameters);
    const char *result = kb_code_has("\\bvoid\\s+[\\w:]+\\s*\\z", head) ? ""
                         : kb_code_has("\\bcudaError_t\\s+[\\w:]+\\s*\\z", head)
                             ? " cudaPeekAtLastError()"
                             : NULL;
    if (!result || !parameters ||
        g_strv_length(parameters) != g_strv_length(splice->call->arguments)) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s:%d: a patch needs %s to return nothing, and to be given every argument",
                    splice->path, function->line, splice->call->name);
        return NULL;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (GStrv each = parameters; *each; each++) {
        g_autofree char *name = kb_code_find("(\\w+)\\)?\\s*(?:\\[[^=]*)?(?:=[^\\0]*)?\\z", *each);
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", name ? name : "0");
    }
    int body = (int)(function->offset + function->body + 1);
    return g_strdup_printf("%.*s\n    if (kband_%s_instead(%s))\n        return%s;%s", body, text,
                           shipment->name, names->str, result, text + body);
}

char *kb_splice_native(const kb_splice *splice, const char *text, GError **error)
{
    return (splice->call->configuration ? divert_launches : divert_function)(splice, text, error);
}
