#include "agent/cli/load.h"

#include "agent/cli/output.h"
#include "agent/run/suite.h"

#define BROKEN " is a broken task: "

void kb_blame_task(const char *file, GError **error)
{
    if (!error || !*error || kb_error_code_of(*error) == KB_ERROR_MACHINE ||
        kb_error_code_of(*error) == KB_ERROR_CANCELLED)
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *message = kb_suite_message(cause->message);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s" BROKEN "%s", file, message);
}

bool kb_is_broken_task(const GError *error)
{
    return strstr(error->message, BROKEN) != NULL;
}

kb_source *kb_session_load(kb_session *session, const char *path, GError **error)
{
    g_autoptr(cJSON) task = NULL;
    if (!kb_suite_read(path, &task, error))
        return NULL;
    if (!task)
        return kb_source_load(path, error);
    cJSON_AddStringToObject(task, "tf32", session->options->values[KB_OPTION_TF32]);
    kb_judge *judge = kb_session_judge(session, KB_LANGUAGE_PYTHON, error);
    g_autoptr(cJSON) imported = judge ? kb_judge_import(judge, task, error) : NULL;
    const char *file = kb_json_string(task, "file", "");
    if (!imported) {
        if (judge)
            kb_blame_task(file, error);
        return NULL;
    }
    const cJSON *note = NULL, *notes = kb_json_get(imported, "notes");
    cJSON_ArrayForEach(note, notes) {
        g_autofree char *message = kb_suite_message(note->valuestring);
        kb_note("%s: a shape is left out: %.*s", path, (int)MIN(strcspn(message, "\n"), 300),
                message);
    }
    return kb_source_import(file, kb_json_string(imported, "text", ""),
                            kb_json_string(imported, "task", ""), error);
}
