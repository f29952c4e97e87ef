#include "agent/cli/session.h"

#include "agent/cli/load.h"
#include "agent/cli/output.h"

void kb_session_clear(kb_session *session)
{
    for (size_t i = 0; i < G_N_ELEMENTS(session->judges); i++)
        g_clear_pointer(&session->judges[i], kb_judge_stop);
}

kb_judge *kb_session_judge(kb_session *session, kb_language language, GError **error)
{
    const char *chosen = session->options->values[KB_OPTION_DEVICE];
    if (language == KB_LANGUAGE_PYTHON)
        language = g_strcmp0(chosen, "cpu") == 0 ? KB_LANGUAGE_C : KB_LANGUAGE_CUDA;
    const char *kind = language == KB_LANGUAGE_C ? "cpu" : "cuda";
    bool suits = chosen && g_str_has_prefix(chosen, kind);
    /* A device from a settings file is a preference, which a file of the other kind passes over. */
    if (!suits && session->options->from_flag[KB_OPTION_DEVICE]) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s files run on %s, not on %s",
                    kb_language_suffix(language), kind, chosen);
        return NULL;
    }
    if (!session->judges[language])
        session->judges[language] = kb_judge_start(suits ? chosen : kind, session->cancel, error);
    return session->judges[language];
}

kb_judge *kb_session_open(kb_session *session, const kb_source *source, const cJSON **opened,
                          GError **error)
{
    kb_judge *judge = kb_session_judge(session, source->problem->language, error);
    const cJSON *result =
        judge ? kb_judge_open(judge, source->problem, source->files, error) : NULL;
    if (judge && source->problem->task)
        kb_blame_task(source->problem->file, error);
    if (opened)
        *opened = result;
    return result ? judge : NULL;
}

void kb_session_report(kb_session *session, const GError *error)
{
    kb_error_code code = kb_error_code_of(error);
    /* A mistake in a file starts with its place, as editors expect. */
    kb_note("%s%s", g_regex_match_simple("^[^\\n]*?:\\d+:", error->message, 0, 0) ? "" : "kband: ",
            error->message);
    session->status = MAX(session->status, code == KB_ERROR_MACHINE     ? KB_EXIT_UNUSABLE
                                           : code == KB_ERROR_CANCELLED ? KB_EXIT_INTERRUPTED
                                                                        : KB_EXIT_BAD_INPUT);
}
