#include "agent/cli/session.h"

#include "agent/cli/load.h"
#include "agent/cli/output.h"

void kb_session_leave(kb_session *session)
{
    for (size_t i = 0; i < G_N_ELEMENTS(session->judges); i++)
        g_clear_pointer(&session->judges[i], kb_judge_stop);
}

void kb_session_clear(kb_session *session)
{
    kb_session_leave(session);
    for (size_t i = 0; i < G_N_ELEMENTS(session->panels); i++)
        g_clear_pointer(&session->panels[i], kb_panel_free);
}

static GStrv devices_for(const kb_session *session, kb_language language, const char *kind,
                         GError **error)
{
    const char *chosen = session->options->values[KB_OPTION_DEVICE];
    g_auto(GStrv) listed = g_strsplit_set(chosen ? chosen : "", ", ", -1);
    bool all = g_strv_contains((const char *const *)listed, KB_EVERY_GPU);
    g_autoptr(GPtrArray) devices = g_ptr_array_new_null_terminated(1, g_free, true);
    for (GStrv device = listed; *device; device++) {
        if (g_str_has_prefix(*device, kind))
            g_ptr_array_add(devices, g_strdup(*device));
    }
    /* A device from a settings file is a preference, which a file of the other kind passes over. */
    if (!devices->len && !all && session->options->from_flag[KB_OPTION_DEVICE]) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s files run on %s, not on %s",
                    kb_language_suffix(language), kind, chosen);
        return NULL;
    }
    bool every_gpu = strcmp(kind, "cuda") == 0 && (all || session->every_gpu);
    if (!devices->len)
        g_ptr_array_add(devices, g_strdup(every_gpu ? KB_EVERY_GPU : kind));
    return (GStrv)g_ptr_array_free(g_steal_pointer(&devices), false);
}

static kb_panel *panel_for(kb_session *session, kb_language language, GError **error)
{
    static GMutex mutex;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    const kb_options *options = session->options;
    bool on_cpu = language == KB_LANGUAGE_C;
    g_auto(GStrv) devices = devices_for(session, language, on_cpu ? "cpu" : "cuda", error);
    kb_panel_settings settings = {
        devices,
        options->values[KB_OPTION_LAUNCHER],
        kb_option_int(options, KB_OPTION_JUDGES, 1),
        kb_option_number(options, KB_OPTION_JUDGE_TIMEOUT, KB_JUDGE_SILENCE_S),
        kb_note,
        options->values[KB_OPTION_PYTHON]};
    if (devices && !session->panels[on_cpu])
        session->panels[on_cpu] = kb_panel_new(&settings, error);
    return devices ? session->panels[on_cpu] : NULL;
}

kb_judge *kb_session_join(kb_session *session, kb_language language, GCancellable *cancel,
                          GError **error)
{
    kb_panel *panel = panel_for(session, language, error);
    return panel ? kb_judge_join(panel, cancel, error) : NULL;
}

bool kb_session_wants_cpu(const kb_session *session)
{
    return g_strcmp0(session->options->values[KB_OPTION_DEVICE], "cpu") == 0;
}

kb_judge *kb_session_judge(kb_session *session, kb_language language, GError **error)
{
    if (language == KB_LANGUAGE_PYTHON)
        language = kb_session_wants_cpu(session) ? KB_LANGUAGE_C : KB_LANGUAGE_CUDA;
    if (!session->judges[language])
        session->judges[language] = kb_session_join(session, language, session->cancel, error);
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
