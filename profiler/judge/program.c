#include "profiler/judge/program.h"

#include "common/each.h"
#include "profiler/problem/rewrite.h"
#include "profiler/python/script.h"
#include "profiler/source/excerpt.h"

static void build_free(void *data)
{
    kb_build *build = data;
    g_clear_pointer(&build->schedule, kb_schedule_free);
    g_clear_pointer(&build->binary, kb_binary_unref);
    g_clear_pointer(&build->functions, g_hash_table_unref);
    g_free(build);
}

void kb_program_free(kb_program *program)
{
    g_ptr_array_unref(program->builds);
    g_clear_pointer(&program->plan, kb_plan_free);
    g_free(program);
}

/* The function as a unit names it. Steps with equal descriptions share one entry point. */
static cJSON *describe_function(const kb_step *step)
{
    cJSON *function = cJSON_CreateObject();
    cJSON_AddStringToObject(function, "name", step->function);
    cJSON *arguments = cJSON_AddArrayToObject(function, "arguments");
    KB_EACH(GArray, fields, step->arguments) {
        g_autoptr(GString) kinds = g_string_new(NULL);
        for (guint i = 0; i < fields->len; i++)
            g_string_append_c(kinds, "irpm"[g_array_index(fields, kb_value, i).kind]);
        cJSON_AddItemToArray(arguments, cJSON_CreateString(kinds->str));
    }
    return function;
}

static cJSON *describe_call(const kb_step *step)
{
    g_autoptr(GString) literals = g_string_new(NULL);
    KB_EACH(GArray, fields, step->arguments) {
        kb_value value = g_array_index(fields, kb_value, 0);
        g_string_append(literals, fields_index ? ", " : "");
        /* Reals go as floats, since losing a double's last digits is no misfit. */
        if (value.kind == KB_REAL)
            g_string_append_printf(literals, "%aF", (float)CLAMP(value.real, -FLT_MAX, FLT_MAX));
        else if (value.kind == KB_INTEGER)
            g_string_append_printf(literals, "%" G_GINT64_FORMAT, value.integer);
        else
            g_string_append(literals, "(void *)256");
    }
    cJSON *call = cJSON_CreateObject();
    cJSON_AddStringToObject(call, "name", step->function);
    cJSON_AddNumberToObject(call, "line", step->directive->line);
    cJSON_AddStringToObject(call, "arguments", literals->str);
    return call;
}

static void add_steps(const kb_build *build, cJSON *unit)
{
    KB_EACH(kb_step, step, build->schedule->steps) {
        if (!step->function)
            continue;
        /* Cases only, so that a hidden size reaches no message and costs no compile. */
        if (build->schedule->plan->language == KB_LANGUAGE_C && build->shape->timed)
            cJSON_AddItemToArray(kb_json_get(unit, "calls"), describe_call(step));
        g_autoptr(cJSON) function = describe_function(step);
        g_autofree char *identity = kb_json_print(function);
        if (g_hash_table_contains(build->functions, identity))
            continue;
        g_hash_table_insert(build->functions, g_steal_pointer(&identity),
                            GUINT_TO_POINTER(g_hash_table_size(build->functions) + 1));
        cJSON_AddNumberToObject(function, "line", step->directive->line);
        cJSON_AddItemToArray(kb_json_get(unit, "functions"), g_steal_pointer(&function));
    }
}

static void add_project(const kb_plan *plan, const char *source, cJSON *unit)
{
    const kb_project *project = plan->problem->project;
    cJSON_AddItemToObject(unit, "flags",
                          cJSON_CreateStringArray((const char *const *)project->flags->pdata,
                                                  (int)project->flags->len));
    g_autofree char *place = kb_plan_place(plan);
    bool includes = kb_project_is_included_by(project, place, source);
    cJSON_AddBoolToObject(unit, "calls_host", plan->calls_host);
    cJSON_AddBoolToObject(unit, "has_host_code", kb_plan_is_program(plan));
    if (!includes)
        return;
    cJSON_AddItemReferenceToObject(unit, "headers", project->headers);
    cJSON *folders = cJSON_AddArrayToObject(unit, "folders");
    g_autofree char *beside = g_path_get_dirname(place);
    for (guint i = 0; i <= project->folders->len; i++) {
        g_autofree char *folder =
            g_canonicalize_filename(i ? project->folders->pdata[i - 1] : beside, project->home);
        cJSON_AddItemToArray(folders, cJSON_CreateString(folder));
    }
}

/* Compiles the first build that has no binary, with all that share its setting. */
static void submit_group(const kb_program *program, kb_build *first)
{
    g_autoptr(cJSON) unit = cJSON_CreateObject();
    g_autofree char *source = kb_plan_source(program->plan, &first->setting);
    cJSON_AddStringToObject(unit, "source", source);
    cJSON_AddStringToObject(unit, "target", program->machine->info.target);
    cJSON_AddArrayToObject(unit, "functions");
    cJSON_AddArrayToObject(unit, "calls");
    add_project(program->plan, source, unit);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KB_EACH(kb_build, build, program->builds) {
        if (memcmp(&build->setting, &first->setting, sizeof first->setting) != 0)
            continue;
        build->functions = g_hash_table_ref(functions);
        add_steps(build, unit);
    }
    g_autoptr(kb_binary) binary = kb_compiler_submit(program->machine->compiler, unit);
    KB_EACH(kb_build, build, program->builds) {
        if (build->functions == functions)
            build->binary = g_atomic_rc_box_acquire(binary);
    }
}

/* Python is compiled where it runs. It is told of all its calls, to compile for them at once. */
static void pack_group(const kb_program *program, const kb_build *first, const char *version)
{
    cJSON *calls = cJSON_CreateArray();
    g_autoptr(kb_binary) binary =
        kb_binary_new(kb_python_unit(program->plan, &first->setting), calls, version);
    KB_EACH(kb_build, build, program->builds) {
        if (memcmp(&build->setting, &first->setting, sizeof first->setting) != 0)
            continue;
        cJSON_AddItemToArray(calls, kb_python_script(build->schedule, NULL, NULL));
        build->binary = g_atomic_rc_box_acquire(binary);
    }
}

static bool start_python(const kb_program *program, GError **error)
{
    const char *version = kb_nursery_version(program->machine->nursery, error);
    KB_EACH(kb_build, build, program->builds) {
        if (version && !build->binary)
            pack_group(program, build, version);
    }
    return version != NULL;
}

/* Room for any honest algorithm, while a typo cannot take the whole device. */
static bool check_scratch(const kb_program *program, const kb_schedule *schedule, GError **error)
{
    uint64_t total = 0, limit = (uint64_t)program->machine->info.memory_bytes / 4;
    for (guint i = 0; i < schedule->scratch->len; i++)
        total += g_array_index(schedule->scratch, kb_extent, i).size_bytes;
    return total <= limit ||
           kb_fail(error, KB_ERROR_INPUT, "%s:%d: scratch is over a quarter of the device's memory",
                   program->plan->file,
                   ((kb_buffer *)program->plan->scratch->pdata[0])->directive->line);
}

static bool resolve(kb_program *program, const kb_shape *shape, GError **error)
{
    kb_build *build = g_new0(kb_build, 1);
    g_ptr_array_add(program->builds, build);
    build->shape = shape;
    g_autoptr(kb_scope) seed = kb_scope_new(NULL);
    if (program->cell == KB_TRUSTED)
        kb_scope_set(seed, KB_SEED_NAME, kb_integer(G_MAXINT64));
    kb_target target = {shape, program->machine->info.sm_count, seed};
    return kb_plan_choose(program->plan, &target, &build->setting, error) &&
           (build->schedule = kb_plan_resolve(program->plan, &target, &build->setting, error)) &&
           check_scratch(program, build->schedule, error);
}

kb_program *kb_program_new(kb_machine *machine, kb_cell_kind cell, const kb_problem *problem,
                           const char *file, const char *text, const GPtrArray *shapes,
                           const kb_shape **culprit, GError **error)
{
    g_autoptr(kb_program) program = g_new0(kb_program, 1);
    program->cell = cell;
    program->builds = g_ptr_array_new_with_free_func(build_free);
    kb_language language = KB_LANGUAGE_C;
    if (!kb_language_of(file, &language, error))
        return NULL;
    if (cell != KB_TRUSTED && language != machine->backend->language &&
        language != KB_LANGUAGE_PYTHON) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:1: candidates for %s are %s or .py files",
                    file, problem->file, kb_language_suffix(machine->backend->language));
        return NULL;
    }
    if (!(program->machine = kb_machine_for(machine, language, error)) ||
        !(program->plan = kb_plan_parse(problem, file, text, language, error)))
        return NULL;
    KB_EACH(kb_shape, shape, shapes) {
        if (resolve(program, shape, error))
            continue;
        if (culprit)
            *culprit = shape;
        return NULL;
    }
    if (language == KB_LANGUAGE_PYTHON && !start_python(program, error))
        return NULL;
    KB_EACH(kb_build, build, program->builds) {
        if (!build->binary)
            submit_group(program, build);
    }
    return g_steal_pointer(&program);
}

void kb_program_compile_ahead(const kb_program *program)
{
    if (!kb_program_is_python(program) || program->machine->backend->shares_the_compilers_processor)
        return;
    /* A build of an extension that is cut short would leave its lock behind. */
    if (!strstr(program->plan->text, "triton") || strstr(program->plan->text, "cpp_extension"))
        return;
    kb_runner *runner = kb_machine_cell(program->machine, KB_AHEAD, KB_LANGUAGE_PYTHON)->runner;
    g_autoptr(GHashTable) sent = g_hash_table_new(NULL, NULL);
    KB_EACH(kb_build, build, program->builds) {
        if (!g_hash_table_add(sent, build->binary))
            continue;
        cJSON *work = cJSON_CreateObject();
        cJSON_AddRawToObject(work, "unit", g_bytes_get_data(build->binary->code, NULL));
        cJSON_AddItemReferenceToObject(work, "calls", build->binary->functions);
        cJSON_Delete(kb_runner_ask(runner, "compile_ahead", work, NULL));
    }
}

/* Names the user's file in a line of the compiler's log. NVRTC writes file(line) and quotes the
 * source itself; the C compilers write file:line, and get the quotation here. */
static gboolean localise(const GMatchInfo *match, GString *result, void *data)
{
    const kb_plan *plan = data;
    g_autofree char *number = g_match_info_fetch(match, 1), *rest = g_match_info_fetch(match, 2);
    g_string_append_printf(result, "%s:%s%s", plan->file, number, rest);
    g_auto(GStrv) lines = g_strsplit_set(plan->text, "\n", -1);
    guint64 index = g_ascii_strtoull(number, NULL, 10) - 1;
    if (plan->language == KB_LANGUAGE_C && index < g_strv_length(lines))
        g_string_append_printf(result, "\n  %.200s", g_strstrip(lines[index]));
    return false;
}

bool kb_program_wait(const kb_program *program, GError **error)
{
    g_autoptr(GError) cause = NULL;
    kb_runner *runner =
        kb_machine_cell(program->machine, program->cell, KB_LANGUAGE_PYTHON)->runner;
    KB_EACH(kb_build, build, program->builds) {
        if (!(kb_program_is_python(program) ? kb_runner_load(runner, build->binary, &cause)
                                            : kb_binary_wait(build->binary, &cause)))
            break;
    }
    if (!cause)
        return true;
    g_autoptr(GRegex) place = g_regex_new(KB_UNIT_NAME "\\.cu?[(:](\\d+)\\)?(.*)", 0, 0, NULL);
    g_autofree char *located =
        g_regex_replace_eval(place, cause->message, -1, 0, 0, localise, program->plan, NULL);
    g_autofree char *message = g_utf8_make_valid(located, -1);
    return kb_fail(error, cause->code, "%s", message);
}

const kb_build *kb_program_build(const kb_program *program, const kb_shape *shape)
{
    KB_EACH(kb_build, build, program->builds) {
        if (build->shape == shape)
            return build;
    }
    g_assert_not_reached();
}

const cJSON *kb_build_function(const kb_build *build, const kb_step *step, int *index)
{
    g_autoptr(cJSON) function = describe_function(step);
    g_autofree char *identity = kb_json_print(function);
    *index = GPOINTER_TO_INT(g_hash_table_lookup(build->functions, identity)) - 1;
    return cJSON_GetArrayItem(build->binary->functions, *index);
}
