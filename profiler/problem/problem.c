#include "profiler/problem/problem.h"

#include "common/each.h"
#include "profiler/problem/scan.h"

enum { MAX_SHAPES = 256 };

/* TF32 keeps as many bits as f16 does, and some kernels round towards zero. */
#define TF32_RTOL 5e-3

const char *const kb_tf32_names[] = {"off", "convolutions", "on", NULL};

void kb_problem_free(kb_problem *problem)
{
    for (int i = 0; i < KB_ROLE_FILES; i++) {
        g_free(problem->roles[i].path);
        g_free(problem->roles[i].function);
    }
    kb_project_free(problem->project);
    g_ptr_array_unref(problem->gate);
    g_free(problem->suite.path);
    cJSON_Delete(problem->task);
    g_ptr_array_unref(problem->shapes);
    g_ptr_array_unref(problem->scalars);
    g_ptr_array_unref(problem->buffers);
    g_clear_pointer(&problem->directives, g_ptr_array_unref);
    g_free(problem->file);
    g_free(problem->text);
    g_free(problem);
}

const char *kb_language_suffix(kb_language language)
{
    return (const char *const[]){".cu", ".c", ".py"}[language];
}

const char *kb_language_comment(kb_language language)
{
    return language == KB_LANGUAGE_PYTHON ? "#" : "//";
}

bool kb_language_of(const char *file, kb_language *language, GError **error)
{
    const char *suffix = strrchr(file, '.');
    for (*language = KB_LANGUAGE_CUDA; suffix && *language < KB_LANGUAGES; ++*language) {
        if (g_ascii_strcasecmp(suffix, kb_language_suffix(*language)) == 0)
            return true;
    }
    return kb_fail(error, KB_ERROR_INPUT, "%s: a kernel file's name must end in .cu, .c or .py",
                   file);
}

/* The position of the directive's keyword in a list, or -1. */
static int keyword_index(const kb_directive *directive, const char *const *keywords)
{
    for (int i = 0; keywords[i]; i++) {
        if (kb_directive_is(directive, keywords[i]))
            return i;
    }
    return -1;
}

static bool read_buffer(kb_problem *problem, const kb_directive *directive, GError **error)
{
    static const kb_role roles[] = {KB_IN, KB_OUT, KB_INOUT, KB_SCALAR};
    int index =
        keyword_index(directive, (const char *const[]){"in", "out", "inout", "scalar", NULL});
    if (index < 0)
        return true;
    GPtrArray *list = roles[index] == KB_SCALAR ? problem->scalars : problem->buffers;
    if (list->len == KB_MAX_BUFFERS)
        return kb_fail(error, KB_ERROR_INPUT, "a problem has at most %d of these", KB_MAX_BUFFERS);
    kb_buffer *buffer = kb_buffer_parse(directive, roles[index], error);
    if (buffer)
        g_ptr_array_add(list, buffer);
    return buffer != NULL;
}

static bool read_role_file(kb_problem *problem, const kb_directive *directive, GError **error)
{
    int kind = keyword_index(
        directive, (const char *const[]){"reference", "baseline", "verify", "inputs", NULL});
    if (kind < 0)
        return true;
    kb_role_file *role = &problem->roles[kind];
    if (role->path)
        return kb_fail(error, KB_ERROR_INPUT, "line %d already names the %s", role->directive->line,
                       directive->keyword);
    g_auto(GStrv) parts = g_strsplit(directive->text, ":", 2);
    if (!parts[0] || (kind >= KB_VERIFY && !parts[1]))
        return kb_scan_fail(directive->text, kind >= KB_VERIFY ? "FILE:FUNCTION" : "a file", error);
    role->directive = directive;
    role->path = g_strdup(g_strstrip(g_strdelimit(parts[0], "\"", ' ')));
    role->function = parts[1] ? g_strdup(g_strstrip(parts[1])) : NULL;
    kb_language language;
    return kb_language_of(role->path, &language, error);
}

static bool read_setting(kb_problem *problem, const kb_directive *directive, GError **error)
{
    if (kb_directive_is(directive, "suite")) {
        g_free(problem->suite.path);
        problem->suite = (kb_role_file){directive, g_strdup(directive->text), NULL};
    }
    if (!kb_directive_is(directive, "tf32"))
        return true;
    for (problem->tf32 = 0; kb_tf32_names[problem->tf32]; problem->tf32++) {
        if (g_ascii_strcasecmp(directive->text, kb_tf32_names[problem->tf32]) == 0)
            return true;
    }
    return kb_scan_fail(directive->text, "on, off or convolutions", error);
}

static double default_rtol(const kb_problem *problem, const kb_buffer *buffer)
{
    bool is_float = buffer->type->format.kind == KB_FLOAT;
    return MAX(buffer->type->rtol, problem->tf32 && is_float ? TF32_RTOL : 0);
}

static bool read_bounds(const char *at, double *rtol, double *atol, GError **error)
{
    if (kb_scan_keyword(&at, "exact")) {
        *rtol = *atol = 0;
        return kb_scan_finish(at, error);
    }
    g_autoptr(GPtrArray) pairs = kb_split_assignments(at, NULL);
    if (!pairs || !pairs->len)
        return kb_scan_fail(at, "`exact` or `rtol=R [atol=A]`", error);
    for (guint i = 0; i < pairs->len; i += 2) {
        const char *name = pairs->pdata[i];
        double *bound = g_ascii_strcasecmp(name, "rtol") == 0   ? rtol
                        : g_ascii_strcasecmp(name, "atol") == 0 ? atol
                                                                : NULL;
        if (!bound)
            return kb_scan_fail(name, "rtol or atol", error);
        if (!kb_expr_number(pairs->pdata[i + 1], NULL, bound, error))
            return false;
        if (*bound < 0)
            return kb_fail(error, KB_ERROR_INPUT, "%s is negative", name);
    }
    return true;
}

/* Applies the line if it names a buffer and `named` is set, or if neither. */
static bool apply_tolerance(kb_problem *problem, const char *at, bool named, GError **error)
{
    const char *rest = at;
    g_autofree char *name = kb_scan_name(&rest);
    bool has_name = name && !kb_scan_end(&rest) && *rest != '=';
    if (has_name != named)
        return true;
    bool found = false;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (!kb_buffer_is_output(buffer) || (named && strcmp(buffer->name, name) != 0))
            continue;
        double rtol = default_rtol(problem, buffer), atol = NAN;
        if (!read_bounds(named ? rest : at, &rtol, &atol, error))
            return false;
        found = true;
        /* A line for all outputs leaves indices and counts exact. */
        if (named || buffer->type->format.kind == KB_FLOAT) {
            buffer->rtol = rtol;
            buffer->atol = atol;
        }
    }
    return found || kb_fail(error, KB_ERROR_INPUT, "`%s` is not an output", name);
}

static bool read_tolerances(kb_problem *problem, bool named, GError **error)
{
    KB_EACH(kb_directive, line, problem->directives) {
        if (kb_directive_is(line, "tolerance") &&
            !apply_tolerance(problem, line->text, named, error))
            return kb_directive_blame(problem->file, line, error);
    }
    return true;
}

static bool read_shapes(kb_problem *problem, bool timed, GError **error)
{
    KB_EACH(kb_directive, line, problem->directives) {
        if (!kb_directive_is(line, timed ? "case" : "check"))
            continue;
        if (problem->shapes->len == MAX_SHAPES)
            return kb_fail(error, KB_ERROR_INPUT, "%s:%d: a problem has at most %d shapes",
                           problem->file, line->line, MAX_SHAPES);
        kb_shape *shape = kb_shape_new(problem, line, line->text, error);
        if (!shape)
            return false;
        shape->timed = timed;
        problem->case_count += timed;
        g_ptr_array_add(problem->shapes, shape);
    }
    return problem->case_count > 0 ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s:1: no shape to time; add a line such as `%s kband: case n=4096`",
                   problem->file, kb_language_comment(problem->language));
}

static bool read_contract(kb_problem *problem, GError **error)
{
    if (!problem->directives->len)
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s:1: no `%s kband:` lines; a problem needs `case`, `in`, `out` and "
                       "`launch` or `call`",
                       problem->file, kb_language_comment(problem->language));
    KB_EACH(kb_directive, line, problem->directives) {
        if (!read_buffer(problem, line, error) || !read_role_file(problem, line, error) ||
            !read_setting(problem, line, error) ||
            !kb_project_read_line(problem->project, line, error) ||
            !kb_gate_read_line(problem->gate, line, error))
            return kb_directive_blame(problem->file, line, error);
    }
    bool has_output = false;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        has_output |= kb_buffer_is_output(buffer);
        buffer->rtol = default_rtol(problem, buffer);
    }
    if (!has_output)
        return kb_fail(error, KB_ERROR_INPUT, "%s:1: no output; add an `out` or `inout` line",
                       problem->file);
    return read_tolerances(problem, false, error) && read_tolerances(problem, true, error) &&
           read_shapes(problem, true, error) && read_shapes(problem, false, error);
}

kb_problem *kb_problem_parse(const char *file, const char *text, GError **error)
{
    g_autoptr(kb_problem) problem = g_new0(kb_problem, 1);
    problem->file = g_strdup(file);
    problem->text = g_strdup(text);
    problem->project = kb_project_new();
    problem->gate = g_ptr_array_new_with_free_func(g_free);
    problem->buffers = g_ptr_array_new_with_free_func(kb_buffer_free);
    problem->scalars = g_ptr_array_new_with_free_func(kb_buffer_free);
    problem->shapes = g_ptr_array_new_with_free_func(kb_shape_free);
    if (!kb_language_of(file, &problem->language, error) ||
        !(problem->directives = kb_directives_read(file, text, error)) ||
        !read_contract(problem, error))
        return NULL;
    return g_steal_pointer(&problem);
}

bool kb_problem_read_files(kb_problem *problem, const cJSON *files, GError **error)
{
    kb_project_unpack(problem->project, kb_json_string(files, KB_PROJECT_FILE, NULL));
    const kb_role_file *suite = &problem->suite;
    return !suite->path || (problem->task = cJSON_Parse(kb_json_string(files, suite->path, ""))) ||
           kb_fail(error, KB_ERROR_INPUT, "%s:%d: %s is not a task as kband writes one",
                   problem->file, suite->directive->line, suite->path);
}

bool kb_problem_has_gate(const kb_problem *problem)
{
    bool found = false;
    KB_EACH(kb_gate_line, line, problem->gate)
        found |= line->kind >= KB_GATE_TEST;
    return found;
}

char *kb_problem_contract(const kb_problem *problem, kb_language language, bool whole)
{
    static const char *const private[] = {"check", "include", "origin", "gate", NULL};
    GString *contract = g_string_new(NULL);
    KB_EACH(kb_directive, line, problem->directives) {
        if (line->side == KB_CONTRACT && (whole || !g_strv_contains(private, line->keyword)))
            g_string_append_printf(contract, "%s kband: %s%s%s\n", kb_language_comment(language),
                                   line->keyword, *line->text ? " " : "", line->text);
    }
    return g_string_free(contract, false);
}

bool kb_problem_name_is_free(const kb_problem *problem, const char *name, GError **error)
{
    const kb_shape *shape = problem->shapes->pdata[0];
    return (!kb_scope_get(shape->scope, name) && strcmp(name, "SM_COUNT") != 0) ||
           kb_fail(error, KB_ERROR_INPUT, "the name `%s` is already taken", name);
}
