/* Runs of `--model files` as tools. All state is in the run's folder, so any server, or the command
 * line, can go on where another stopped. */

#include "agent/cli/exchange.h"
#include "agent/cli/problems.h"
#include "agent/mcp/tool.h"
#include "agent/run/find.h"
#include "agent/run/summary.h"
#include "agent/search/search.h"
#include "common/each.h"
#include "common/text.h"

/* Resuming any other would spend the user's money. */
static kb_run *peek_own(const char *folder, GError **error)
{
    g_autoptr(kb_run) run = kb_run_peek(folder, error);
    if (!run || kb_run_uses(run, "files"))
        return g_steal_pointer(&run);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                "%s is answered by %s; `kband resume RUN --model files` hands it over", folder,
                run->header->model);
    return NULL;
}

/* The session's own hold on the judge keeps that warm while the agent thinks. */
static bool resume_warm(kb_session *session, GError **error)
{
    g_autoptr(kb_run) run = peek_own(session->options->operands[0], error);
    if (!run)
        return false;
    bool has_nothing_to_do = kb_run_is(run, "done") || kb_exchange_is_idle(run);
    return (has_nothing_to_do && !session->options->from_flag[KB_OPTION_BUDGET]) ||
           (kb_session_judge(session, kb_run_native_language(run), error) &&
            kb_command_resume(session, error));
}

/* Judges the replies that have come, and gives the run as that leaves it. */
static kb_run *advance(kb_call *call, const char *folder, GError **error)
{
    return kb_call_command(call, resume_warm, (const char *const[]){folder, NULL}, 0, error)
               ? kb_run_peek(folder, error)
               : NULL;
}

static cJSON *describe_run(const kb_run *run, bool with_instructions)
{
    cJSON *result = kb_summary_of(run), *open = cJSON_AddArrayToObject(result, "open_requests");
    g_autoptr(GPtrArray) unanswered = kb_exchange_unanswered(run);
    KB_EACH(kb_attempt, attempt, unanswered)
        cJSON_AddItemToArray(open, cJSON_CreateNumber(attempt->id));
    if (!unanswered->len) {
        cJSON_AddNullToObject(result, "request");
        return result;
    }
    const kb_attempt *next = unanswered->pdata[0];
    cJSON *request = cJSON_AddObjectToObject(result, "request");
    cJSON_AddNumberToObject(request, "id", next->id);
    if (with_instructions)
        cJSON_AddStringToObject(request, "instructions", run->header->instructions);
    cJSON_AddStringToObject(request, "prompt", next->prompt);
    return result;
}

static cJSON *next_request_of(kb_call *call, const char *folder, GError **error)
{
    g_autoptr(kb_run) run = advance(call, folder, error);
    return run ? describe_run(run, true) : NULL;
}

static cJSON *next_request(kb_call *call, GError **error)
{
    return next_request_of(call, kb_json_string(call->arguments, "run", ""), error);
}

static cJSON *start(kb_call *call, GError **error)
{
    kb_options options = *call->options;
    options.operands = (char *[]){(char *)kb_json_string(call->arguments, "problem", ""), NULL};
    options.values[KB_OPTION_MODEL] = "files";
    /* An agent answers one at a time, and each prompt is the better for the verdict before it. */
    if (!options.values[KB_OPTION_WIDTH])
        options.values[KB_OPTION_WIDTH] = "1";
    const kb_options *before = call->session->options;
    call->session->options = &options;
    g_auto(GStrv) folders = kb_create_runs(call->session, NULL, error);
    call->session->options = before;
    return folders && *folders ? next_request_of(call, *folders, error) : NULL;
}

static bool save_reply(const char *folder, int id, const char *text, GError **error)
{
    g_autoptr(kb_run) run = peek_own(folder, error);
    if (!run)
        return false;
    const kb_attempt *attempt =
        id > 0 && (guint)id <= run->attempts->len ? run->attempts->pdata[id - 1] : NULL;
    if (!attempt || !kb_attempt_asks_model(attempt))
        return kb_fail(error, KB_ERROR_INPUT, "%s has no request %d; `next_request` gives one",
                       folder, id);
    g_autofree char *path = kb_exchange_file(run, attempt, "reply"), *clean = kb_text_clean(text);
    if (!*clean)
        return kb_fail(error, KB_ERROR_INPUT, "`text` is empty; it needs a kernel in a code block");
    if (attempt->state == KB_REQUESTED)
        return kb_text_write(path, clean, error);
    /* The same again is a client that missed the verdict. */
    g_autofree char *earlier = kb_text_read(path, NULL);
    return g_strcmp0(earlier, clean) == 0 ||
           kb_fail(error, KB_ERROR_INPUT,
                   "request %d has had another reply; `next_request` gives an open one", id);
}

static cJSON *reply(kb_call *call, GError **error)
{
    const char *folder = kb_json_string(call->arguments, "run", "");
    int id = kb_json_int(call->arguments, "id", 0);
    g_autoptr(kb_run) run =
        save_reply(folder, id, kb_json_string(call->arguments, "text", ""), error)
            ? advance(call, folder, error)
            : NULL;
    if (!run)
        return NULL;
    cJSON *result = describe_run(run, false);
    const kb_attempt *attempt = run->attempts->pdata[id - 1];
    if (attempt->candidate < 0)
        return result;
    const kb_candidate *child = run->candidates->pdata[attempt->candidate];
    cJSON *judged = cJSON_AddObjectToObject(result, "outcome");
    kb_json_copy(judged, child->verdict,
                 (const char *const[]){"verdict", "message", "time_us", "speedup", "speedup_low",
                                       "speedup_high", NULL});
    cJSON_AddBoolToObject(judged, "is_best", child == kb_run_best(run));
    return result;
}

static cJSON *status(kb_call *call, GError **error)
{
    const char *named = kb_json_string(call->arguments, "run", NULL);
    char *operands[] = {named ? (char *)named : call->options->values[KB_OPTION_OUT], NULL};
    g_autoptr(GPtrArray) folders = kb_find_runs(operands);
    g_autoptr(cJSON) result = cJSON_CreateObject();
    cJSON *runs = cJSON_AddArrayToObject(result, "runs");
    KB_EACH(char, folder, folders) {
        /* No run has been made yet. */
        if (!named && !kb_is_run_folder(folder))
            continue;
        cJSON *summary = kb_summary_read(folder, error);
        if (!summary)
            return NULL;
        cJSON_AddItemToArray(runs, summary);
    }
    return g_steal_pointer(&result);
}

static const char about_run[] = "The run's folder, as `start` or `status` gave it";

const kb_tool kb_tool_start = {
    "start",
    "Start a search for a faster kernel, in which you write the rewrites. It gives the `run` and "
    "its "
    "first `request`. Follow the request's `instructions` for the whole run, and answer its "
    "`prompt` "
    "with the `reply` tool.",
    (const kb_parameter[]){
        {"problem", KB_TEXT, KB_REQUIRED, KB_ABOUT_PROBLEM},
        {"budget", KB_WHOLE, KB_AS_FLAG, "How many replies you will give, repairs included"},
        {"width", KB_WHOLE, KB_AS_FLAG,
         "Requests open at once; 1 unless the server says otherwise"},
        {"policy", KB_TEXT, KB_AS_FLAG, "The search's policy, such as default or paper"},
        {"seed", KB_WHOLE, KB_AS_FLAG, "Seed of the search's choices"},
        {"language", KB_TEXT, KB_AS_FLAG, "cuda or triton, if not the problem's own language"},
        {0}},
    .run = start};

const kb_tool kb_tool_next_request = {
    "next_request",
    "Get a run's oldest open `request`, with its `instructions`; null when the run is done. Use it "
    "to take up a run after a break, an error or a restart.",
    (const kb_parameter[]){
        {"run", KB_TEXT, KB_REQUIRED, about_run},
        {"budget", KB_WHOLE, KB_AS_FLAG, "A higher total of replies, to extend the run"},
        {0}},
    .run = next_request};

const kb_tool kb_tool_reply = {
    "reply",
    "Answer a request. The kernel is judged and its knobs are tuned. It gives the `outcome` and "
    "the "
    "next `request`. When that is null the run is done, and `best` is the path of its best kernel. "
    "Sending the same reply again is safe.",
    (const kb_parameter[]){
        {"run", KB_TEXT, KB_REQUIRED, about_run},
        {"id", KB_WHOLE, KB_REQUIRED, "The request's id"},
        {"text", KB_TEXT, KB_REQUIRED, "The whole rewritten file, in a fenced code block"},
        {0}},
    .run = reply};

const kb_tool kb_tool_status = {
    "status",
    "Say where runs stand: their state, best speed-up, best kernel's path and budget used.",
    (const kb_parameter[]){
        {"run", KB_TEXT, KB_OPTIONAL, "A run's folder, or a folder of runs; else the server's own"},
        {0}},
    .read_only = true,
    .instant = true,
    .run = status};
