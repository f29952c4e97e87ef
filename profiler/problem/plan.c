#include "profiler/problem/plan.h"

#include "common/each.h"
#include "profiler/problem/scan.h"

enum { MAX_SCRATCH = 32 };

static void knob_free(void *data)
{
    kb_knob *knob = data;
    g_free(knob->name);
    g_free(knob->strategy);
    g_free(knob);
}

void kb_plan_free(kb_plan *plan)
{
    g_ptr_array_unref(plan->knobs);
    g_ptr_array_unref(plan->scratch);
    g_clear_pointer(&plan->directives, g_ptr_array_unref);
    g_free(plan->file);
    g_free(plan->text);
    g_free(plan);
}

static bool claim_name(const kb_plan *plan, GHashTable *names, const char *name, GError **error)
{
    return kb_problem_name_is_free(plan->problem, name, error) &&
           (g_hash_table_add(names, g_strdup(name)) ||
            kb_fail(error, KB_ERROR_INPUT, "`%s` is defined twice", name));
}

static bool read_knob(kb_plan *plan, const kb_directive *directive, GHashTable *names,
                      GError **error)
{
    if (plan->knobs->len == KB_MAX_KNOBS)
        return kb_fail(error, KB_ERROR_INPUT, "a plan has at most %d knobs", KB_MAX_KNOBS);
    kb_knob *knob = g_new0(kb_knob, 1);
    g_ptr_array_add(plan->knobs, knob);
    knob->directive = directive;
    const char *at = directive->text;
    if (!(knob->name = kb_scan_definition(&at, error)) ||
        !claim_name(plan, names, knob->name, error))
        return false;

    g_autofree char *list = g_strdup(at);
    const char *strategy = kb_split_at_keyword(list, "for");
    knob->strategy = strategy && *strategy ? g_ascii_strdown(strategy, -1) : NULL;
    g_auto(GStrv) values = kb_split_items(list);
    if (!values[0] || g_strv_length(values) > KB_MAX_KNOB_VALUES)
        return kb_fail(error, KB_ERROR_INPUT, "a knob has 1 to %d values", KB_MAX_KNOB_VALUES);
    for (char **text = values; *text; text++) {
        int64_t value = 0;
        /* The least integer has no literal, so it could not be written back. */
        if (!kb_expr_integer(*text, NULL, &value, NULL) || value == INT64_MIN)
            return kb_scan_fail(*text, "whole numbers between commas", error);
        if (kb_knob_find(knob, value) < 0)
            knob->values[knob->value_count++] = value;
    }
    return true;
}

static bool read_scratch(kb_plan *plan, const kb_directive *directive, GHashTable *names,
                         GError **error)
{
    if (plan->scratch->len == MAX_SCRATCH)
        return kb_fail(error, KB_ERROR_INPUT, "a plan has at most %d scratch buffers", MAX_SCRATCH);
    kb_buffer *buffer = kb_buffer_parse(directive, KB_SCRATCH, error);
    if (buffer)
        g_ptr_array_add(plan->scratch, buffer);
    return buffer && claim_name(plan, names, buffer->name, error);
}

static bool repeats_contract(const kb_problem *problem, const kb_directive *directive,
                             GError **error)
{
    KB_EACH(kb_directive, original, problem->directives) {
        if (kb_directive_equal(original, directive))
            return true;
    }
    return kb_fail(error, KB_ERROR_INPUT,
                   "`%s %s` is not in the problem's contract, which a candidate cannot change; "
                   "leave contract lines out",
                   directive->keyword, directive->text);
}

static bool read_line(kb_plan *plan, const kb_directive *line, GHashTable *names, GError **error)
{
    bool cuda = plan->language == KB_LANGUAGE_CUDA;
    if (line->side == KB_CONTRACT)
        return repeats_contract(plan->problem, line, error);
    if (kb_directive_is(line, "tune"))
        return read_knob(plan, line, names, error);
    if (kb_directive_is(line, "scratch"))
        return read_scratch(plan, line, names, error);
    if ((!cuda || plan->calls_host) &&
        (kb_directive_is(line, "launch") || kb_directive_is(line, "tensormap")))
        return kb_fail(error, KB_ERROR_INPUT, "`%s` is for CUDA%s; this file uses `call`",
                       line->keyword, cuda ? " without host code" : "");
    if (!kb_directive_is(line, "let") && !kb_directive_is(line, "tensormap"))
        return true;
    const char *at = line->text;
    g_autofree char *name = kb_scan_definition(&at, error);
    return name && claim_name(plan, names, name, error);
}

static bool read_plan(kb_plan *plan, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) open_loops = g_ptr_array_new();
    bool cuda = plan->language == KB_LANGUAGE_CUDA;
    KB_EACH(kb_directive, line, plan->directives)
        plan->calls_host |= cuda && kb_directive_is(line, "call");
    const char *action = cuda && !plan->calls_host ? "launch" : "call";
    bool acts = false;
    KB_EACH(kb_directive, line, plan->directives) {
        if (!read_line(plan, line, names, error))
            return kb_directive_blame(plan->file, line, error);
        acts |= kb_directive_is(line, action);
        bool declares = g_strv_contains(
            (const char *const[]){"tune", "pick", "require", "scratch", NULL}, line->keyword);
        bool ends = kb_directive_is(line, "end");
        if (open_loops->len ? declares : ends)
            return kb_fail(error, KB_ERROR_INPUT, "%s:%d: `%s` cannot stand %s a `repeat`",
                           plan->file, line->line, line->keyword, ends ? "without" : "inside");
        if (ends)
            g_ptr_array_remove_index(open_loops, open_loops->len - 1);
        else if (kb_directive_is(line, "repeat"))
            g_ptr_array_add(open_loops, line);
        if (open_loops->len > KB_MAX_LOOP_DEPTH)
            return kb_fail(error, KB_ERROR_INPUT, "%s:%d: `repeat` nests over %d deep", plan->file,
                           line->line, KB_MAX_LOOP_DEPTH);
    }
    if (open_loops->len)
        return kb_fail(error, KB_ERROR_INPUT, "%s:%d: this `repeat` has no `end`", plan->file,
                       ((kb_directive *)open_loops->pdata[0])->line);
    /* A suite has its own way of calling a Python file. */
    return acts || (plan->problem->suite.path && plan->language == KB_LANGUAGE_PYTHON) ||
           kb_fail(error, KB_ERROR_INPUT, "%s:1: no `%s kband: %s` line says what to run",
                   plan->file, kb_language_comment(plan->language), action);
}

kb_plan *kb_plan_parse(const kb_problem *problem, const char *file, const char *text,
                       kb_language language, GError **error)
{
    g_autoptr(kb_plan) plan = g_new0(kb_plan, 1);
    plan->problem = problem;
    plan->file = g_strdup(file);
    plan->text = g_strdup(text);
    plan->language = language;
    plan->knobs = g_ptr_array_new_with_free_func(knob_free);
    plan->scratch = g_ptr_array_new_with_free_func(kb_buffer_free);
    if (!(plan->directives = kb_directives_read(file, text, error)) || !read_plan(plan, error))
        return NULL;
    return g_steal_pointer(&plan);
}

char *kb_plan_lines(const kb_plan *plan)
{
    GString *text = g_string_new(NULL);
    KB_EACH(kb_directive, line, plan->directives) {
        if (line->side == KB_PLAN)
            g_string_append_printf(text, "%s kband: %s %s\n", kb_language_comment(plan->language),
                                   line->keyword, line->text);
    }
    return g_string_free(text, false);
}

guint kb_plan_loop_end(const kb_plan *plan, guint start)
{
    for (guint i = start, depth = 0;; i++) {
        depth += kb_directive_is(plan->directives->pdata[i], "repeat");
        if (kb_directive_is(plan->directives->pdata[i], "end") && --depth == 0)
            return i;
    }
}

char *kb_plan_place(const kb_plan *plan)
{
    const kb_problem *problem = plan->problem;
    for (const kb_role_file *role = problem->roles; role < problem->roles + KB_ROLE_FILES; role++) {
        if (g_strcmp0(role->path, plan->file) == 0)
            return g_canonicalize_filename(role->path, problem->project->home);
    }
    g_autofree char *base = g_path_get_basename(problem->file);
    return g_canonicalize_filename(base, problem->project->home);
}

int kb_knob_find(const kb_knob *knob, int64_t value)
{
    for (int i = 0; i < knob->value_count; i++) {
        if (knob->values[i] == value)
            return i;
    }
    return -1;
}

char *kb_setting_describe(const kb_plan *plan, const kb_setting *setting)
{
    GString *text = g_string_new(NULL);
    KB_EACH(kb_knob, knob, plan->knobs) {
        g_string_append_printf(text, "%s%s=%" G_GINT64_FORMAT, knob_index ? " " : "", knob->name,
                               knob->values[setting->choice[knob_index]]);
    }
    return g_string_free(text, false);
}
