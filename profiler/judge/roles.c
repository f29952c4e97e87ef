#include "profiler/judge/roles.h"

#include "common/each.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

static void add_argument(GString *arguments, const char *prefix, const char *name)
{
    g_string_append_printf(arguments, "%s%s%s", arguments->len ? ", " : "", prefix, name);
}

/* Plan lines that call the user's function by the convention of docs/problems.md. */
static char *plan_for_function(const kb_problem *problem, kb_role_file_kind kind, const char *code)
{
    const kb_role_file *role = &problem->roles[kind];
    GString *lines = g_string_new("\n");
    g_autoptr(GString) arguments = g_string_new(NULL);
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (kind != KB_INPUTS || kb_buffer_is_input(buffer))
            add_argument(arguments, "", buffer->name);
    }
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (kind != KB_VERIFY || !kb_buffer_is_output(buffer))
            continue;
        g_autofree char *dims = g_strjoinv(", ", buffer->dims);
        g_string_append_printf(lines, "// kband: scratch kband_expected_%s %s[%s]\n", buffer->name,
                               buffer->type->name, dims);
        add_argument(arguments, "kband_expected_", buffer->name);
    }
    KB_EACH(kb_buffer, scalar, problem->scalars)
        add_argument(arguments, "", scalar->name);
    KB_EACH(char, size, ((kb_shape *)problem->shapes->pdata[0])->names)
        add_argument(arguments, "", size);
    if (kind == KB_VERIFY)
        g_string_append(lines, "// kband: scratch kband_wrong i32[1]\n");
    if (kind >= KB_VERIFY)
        add_argument(arguments, "", kind == KB_VERIFY ? "kband_wrong" : KB_SEED_NAME);

    kb_language language = KB_LANGUAGE_C;
    kb_language_of(role->path, &language, NULL);
    g_autoptr(kb_outline) outline = kb_outline_new(role->path, code, language, problem->project);
    const kb_item *function = kb_outline_function(outline, role->function);
    bool on_host =
        function &&
        kb_code_has("\\A\\s*(static\\s+|extern[\\s\"]*)?(void|int|cuda\\w+)\\s+\\w+\\s*\\(",
                    function->code);
    g_string_append_printf(lines,
                           language != KB_LANGUAGE_CUDA || on_host
                               ? "// kband: call %s(%s)\n"
                               : "// kband: launch %s<<<8 * SM_COUNT, 256>>>(%s)\n",
                           role->function, arguments->str);
    return g_string_free(lines, false);
}

static char *role_text(const kb_problem *problem, kb_role_file_kind kind, const cJSON *files,
                       GError **error)
{
    const kb_role_file *role = &problem->roles[kind];
    const char *text = role->path ? kb_json_string(files, role->path, "") : problem->text;
    if (!role->function)
        return g_strdup(text);
    g_autoptr(GPtrArray) directives = kb_directives_read(role->path, text, error);
    if (!directives)
        return NULL;
    g_autofree char *code = kb_directives_strip(text, directives, KB_CONTRACT | KB_PLAN);
    g_autofree char *plan = plan_for_function(problem, kind, code);
    return g_strconcat(code, plan, NULL);
}

static bool has_custom_data(const kb_problem *problem)
{
    bool custom = false;
    KB_EACH(kb_shape, shape, problem->shapes) {
        for (guint i = 0; i < shape->extent_count; i++)
            custom |= shape->extents[i].custom;
    }
    return custom;
}

kb_program *kb_role_build(kb_stage *stage, kb_role_file_kind kind, GError **error)
{
    const kb_problem *problem = stage->problem;
    const kb_role_file *role = &problem->roles[kind];
    /* A suite's task draws its own inputs, and needs no file for that. */
    bool by_task = kind == KB_INPUTS && !role->path;
    g_autofree char *text = by_task ? g_strdup("") : role_text(problem, kind, stage->files, error);
    const char *file = by_task ? "inputs.py" : role->path ? role->path : problem->file;
    /* The baseline runs only where there is timing. */
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    KB_EACH(kb_shape, shape, stage->shapes) {
        if (shape->timed || kind != KB_BASELINE || !role->path)
            g_ptr_array_add(shapes, shape);
    }
    const kb_shape *culprit = NULL;
    kb_program *program = text ? kb_program_new(stage->machine, KB_TRUSTED, problem, file, text,
                                                shapes, &culprit, error)
                               : NULL;
    /* Under the clock, an interpreter that also runs the reference is up to a quarter faster. */
    if (kind == KB_BASELINE && kb_program_is_python(program) &&
        !stage->machine->backend->hosting->capture)
        program->cell = KB_APART;
    if (program && (by_task || role->function))
        program->role = by_task ? "inputs" : role->directive->keyword;
    if (error && culprit && culprit != stage->shapes->pdata[0]) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        g_set_error(error, KB_ERROR, cause->code, "%s (at %s)", cause->message, culprit->label);
    }
    return program;
}

bool kb_roles_build(kb_stage *stage, GError **error)
{
    const kb_problem *problem = stage->problem;
    for (kb_role_file_kind kind = 0; kind < KB_ROLE_FILES; kind++) {
        g_clear_pointer(&stage->roles[kind], kb_program_free);
        bool wanted = kind < KB_VERIFY || problem->roles[kind].path ||
                      (kind == KB_INPUTS && has_custom_data(problem));
        if (wanted && !(stage->roles[kind] = kb_role_build(stage, kind, error)))
            return false;
    }
    for (int kind = 0; kind < KB_ROLE_FILES; kind++) {
        if (stage->roles[kind] && !kb_program_wait(stage->roles[kind], error))
            return false;
    }
    return true;
}
