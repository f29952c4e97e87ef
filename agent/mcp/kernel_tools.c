/* `kband judge` and `kband profile` as tools. */

#include "agent/mcp/tool.h"
#include "common/text.h"
#include "profiler/process/folder.h"

/* What a model would pay to read, and could not use. */
static void drop_samples(cJSON *figures)
{
    cJSON_DeleteItemFromObjectCaseSensitive(figures, "samples_us");
}

static bool run_on_text(kb_call *call, bool (*command)(kb_session *session, GError **error),
                        int worst_status, GError **error)
{
    const char *problem = kb_json_string(call->arguments, "problem", "");
    kb_language language;
    /* A suite's task may be a folder or JSON, and its kernels are Python. */
    if (!kb_language_of(problem, &language, NULL))
        language = KB_LANGUAGE_PYTHON;
    g_autofree char *folder = g_dir_make_tmp("kband-XXXXXX", error);
    if (!folder)
        return false;
    g_autofree char *path = g_strconcat(folder, "/kernel", kb_language_suffix(language), NULL);
    bool ran = kb_text_write(path, kb_json_string(call->arguments, "source", ""), error) &&
               kb_call_command(call, command, (const char *const[]){problem, path, NULL},
                               worst_status, error);
    kb_remove_tree(folder);
    return ran;
}

static bool run_on_kernel(kb_call *call, bool (*command)(kb_session *session, GError **error),
                          int worst_status, GError **error)
{
    const char *const operands[] = {kb_json_string(call->arguments, "problem", ""),
                                    kb_json_string(call->arguments, "candidate", NULL), NULL};
    if (!kb_json_string(call->arguments, "source", NULL))
        return kb_call_command(call, command, operands, worst_status, error);
    return operands[1]
               ? kb_fail(error, KB_ERROR_INPUT, "give `candidate` or `source`, and not both")
               : run_on_text(call, command, worst_status, error);
}

static cJSON *judge(kb_call *call, GError **error)
{
    if (!run_on_kernel(call, kb_command_judge, KB_EXIT_REJECTED, error))
        return NULL;
    cJSON *verdict = cJSON_DetachItemFromArray(call->printed, 0);
    if (kb_json_string(call->arguments, "source", NULL))
        cJSON_DeleteItemFromObjectCaseSensitive(verdict, "candidate");
    cJSON *figures = NULL, *cases = kb_json_get(verdict, "cases");
    cJSON_ArrayForEach(figures, cases)
        drop_samples(figures);
    return verdict;
}

static cJSON *profile(kb_call *call, GError **error)
{
    if (!run_on_kernel(call, kb_command_profile, 0, error))
        return NULL;
    cJSON *figures = NULL, *result = cJSON_CreateObject();
    cJSON_ArrayForEach(figures, call->printed)
        drop_samples(figures);
    cJSON_AddItemToObject(result, "cases", cJSON_Duplicate(call->printed, true));
    return result;
}

static const char about_candidate[] =
    "Path of a rewrite. With neither this nor `source`, the problem's own kernel is taken";
static const char about_source[] =
    "A rewrite's text, in the problem's language, with its `kband: launch` or `kband: call` lines";

const kb_tool kb_tool_judge = {
    "judge",
    "Compile a kernel, check it against the problem's reference, and time it against the baseline. "
    "`verdict` is ok, invalid, compile_error, wrong, crash or timeout, and `message` says why. A "
    "gain is sure only if `speedup_low` is over 1. `floor_us` is about the least time possible.",
    (const kb_parameter[]){
        {"problem", KB_TEXT, KB_REQUIRED, KB_ABOUT_PROBLEM},
        {"candidate", KB_TEXT, KB_OPTIONAL, about_candidate},
        {"source", KB_TEXT, KB_OPTIONAL, about_source},
        {"tune", KB_SWITCH, KB_AS_FLAG, "Also try the values of its `kband: tune` knobs"},
        {"thorough", KB_SWITCH, KB_AS_FLAG,
         "Time for longer, and on other data, as before shipping"},
        {0}},
    .read_only = true, .run = judge};

const kb_tool kb_tool_profile = {
    "profile",
    "Find what limits a correct kernel. For each case it gives a `diagnosis` in words, the load on "
    "the arithmetic units, DRAM and L2, and the strategies that could still help (`unmasked`).",
    (const kb_parameter[]){{"problem", KB_TEXT, KB_REQUIRED, KB_ABOUT_PROBLEM},
                           {"candidate", KB_TEXT, KB_OPTIONAL, about_candidate},
                           {"source", KB_TEXT, KB_OPTIONAL, about_source},
                           {0}},
    .read_only = true, .run = profile};
