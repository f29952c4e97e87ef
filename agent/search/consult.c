#include "agent/search/consult.h"

#define ALWAYS_KILLED                                                                              \
    "its process was killed at every try, while the problem's own kernel runs; it probably takes " \
    "too much memory"

typedef cJSON *(*question)(kb_judge *judge, const kb_request *request, GError **error);

/* A full disk or a GPU that another job has filled is the machine's fault however often it recurs.
 */
static bool was_killed(const GError *error)
{
    return g_error_matches(error, KB_ERROR, KB_ERROR_MACHINE) &&
           strstr(error->message, "killed from outside");
}

/* With `*crashed` there is neither an answer nor an error. */
static cJSON *ask(question about, kb_judge *judge, const kb_problem *problem,
                  const kb_request *request, bool *crashed, GError **error)
{
    g_autoptr(GError) cause = NULL;
    cJSON *answer = about(judge, request, &cause);
    if (was_killed(cause)) {
        kb_request control = {.file = problem->file, .source = problem->text};
        g_autoptr(cJSON) verdict = kb_judge_evaluate(judge, &control, error);
        if (!verdict)
            return NULL;
        g_clear_error(&cause);
        answer = about(judge, request, &cause);
    }
    *crashed = was_killed(cause);
    if (cause && !*crashed)
        kb_fail_with(error, cause);
    return answer;
}

cJSON *kb_rejection(const char *verdict, const char *message)
{
    cJSON *rejection = cJSON_CreateObject();
    cJSON_AddStringToObject(rejection, "verdict", verdict);
    cJSON_AddStringToObject(rejection, "message", message);
    return rejection;
}

cJSON *kb_consult_verdict(kb_judge *judge, const kb_problem *problem, const kb_request *request,
                          GError **error)
{
    bool crashed = false;
    cJSON *verdict = ask(kb_judge_evaluate, judge, problem, request, &crashed, error);
    return crashed ? kb_rejection("crash", ALWAYS_KILLED) : verdict;
}

cJSON *kb_consult_signature(kb_judge *judge, const kb_problem *problem, const kb_request *request,
                            GError **error)
{
    bool crashed = false;
    cJSON *signature = ask(kb_judge_profile, judge, problem, request, &crashed, error);
    if (crashed)
        g_set_error_literal(error, KB_ERROR, KB_ERROR_CRASH, ALWAYS_KILLED);
    return signature;
}
