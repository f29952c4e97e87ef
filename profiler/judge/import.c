#include "profiler/judge/import.h"

#include "common/each.h"
#include "profiler/judge/roles.h"
#include "profiler/judge/vet.h"

static kb_stage *stage_for(kb_machine *machine, const char *file, const cJSON *imported,
                           GError **error)
{
    g_autoptr(kb_problem) problem =
        kb_problem_parse(file, kb_json_string(imported, "text", ""), error);
    if (!problem)
        return NULL;
    problem->task = cJSON_Parse(kb_json_string(imported, "task", ""));
    g_autoptr(kb_stage) stage = kb_stage_new(machine, g_steal_pointer(&problem), NULL);
    return kb_roles_build(stage, error) ? g_steal_pointer(&stage) : NULL;
}

/* A timing script sweeps sizes that its kernel was not written for, and its suite passes over those
 * that fail. Here a stray access or an unwritten output is a failure too. */
static bool drop_broken_cases(kb_stage *stage, cJSON *imported, GError **error)
{
    g_autoptr(GPtrArray) dropped = g_ptr_array_new();
    g_autoptr(GError) last_cause = NULL;
    KB_EACH(kb_shape, shape, stage->shapes) {
        g_autoptr(GError) cause = NULL;
        /* Brings the runner back after a crash, while others have the device. */
        if (!kb_program_wait(stage->roles[KB_REFERENCE], error))
            return false;
        KB_HOLD(stage->machine);
        if (kb_vet_given_shape(stage, shape, &cause))
            continue;
        if (kb_error_code_of(cause) == KB_ERROR_MACHINE)
            return kb_fail_with(error, cause);
        g_ptr_array_add(dropped, (void *)shape->directive);
        cJSON_AddItemToArray(kb_json_get(imported, "notes"), cJSON_CreateString(cause->message));
        g_clear_error(&last_cause);
        last_cause = g_steal_pointer(&cause);
    }
    if (dropped->len == stage->shapes->len)
        return kb_fail_with(error, last_cause);
    g_autofree char *text = kb_directives_strip(stage->problem->text, dropped, KB_CONTRACT);
    kb_json_set(imported, "text", cJSON_CreateString(text));
    return true;
}

cJSON *kb_import(kb_machine *machine, const cJSON *task, GError **error)
{
    kb_runner *runner = kb_machine_cell(machine, KB_TRUSTED, KB_LANGUAGE_PYTHON)->runner;
    cJSON *question = cJSON_Duplicate(task, true);
    cJSON_AddNumberToObject(question, "memory_bytes", (double)machine->info.memory_bytes);
    g_autoptr(GError) cause = NULL;
    /* Any mistake is met again. */
    cJSON_Delete(kb_runner_ask(runner, "foresee", cJSON_Duplicate(task, true), NULL));
    kb_hold *hold = kb_machine_hold(machine);
    g_autoptr(cJSON) imported = kb_runner_ask(runner, "describe", question, &cause);
    kb_machine_release(hold);
    const char *file = kb_json_string(task, "file", "");
    if (!imported) {
        bool unusable = kb_error_code_of(cause) == KB_ERROR_MACHINE;
        g_set_error(error, KB_ERROR, unusable ? KB_ERROR_MACHINE : KB_ERROR_INPUT, "%s",
                    cause->message);
        return NULL;
    }
    if (kb_json_bool(imported, "device_lost"))
        kb_runner_stop(runner);
    if (!kb_json_bool(imported, "sweeps"))
        return g_steal_pointer(&imported);
    g_autoptr(kb_stage) stage = stage_for(machine, file, imported, error);
    return stage && drop_broken_cases(stage, imported, error) ? g_steal_pointer(&imported) : NULL;
}
