#include "agent/model/attempt.h"

#include "agent/model/http.h"
#include "agent/model/sse.h"

#include <math.h>
#include <string.h>

/* Chat Completions sends nothing while a model reasons, which can take many minutes. */
static const double stall_timeout_s = 900;

static const char *const final_error_types[] = {"invalid_request_error",
                                                "authentication_error",
                                                "permission_error",
                                                "billing_error",
                                                "not_found_error",
                                                "request_too_large",
                                                NULL};

typedef struct {
    const kb_dialect *dialect;
    kb_answer *answer;
    kb_sse *sse;
    GString *body;   /* The response, until it proves to be a stream. */
    bool streamed;   /* An event has come. */
    cJSON *reported; /* The service's error object. */
    bool garbled;    /* What should have been JSON was not. */
    bool too_large;
} reading;

static bool is_success(long status)
{
    return status / 100 == 2;
}

/* Gemini may wrap its error in an array. */
static cJSON *take_error(cJSON *json)
{
    cJSON *holder = cJSON_IsArray(json) ? json->child : json;
    cJSON *found = kb_json_get(holder, "error");
    return cJSON_IsObject(found) || cJSON_IsString(found)
               ? cJSON_DetachItemViaPointer(holder, found)
               : NULL;
}

static bool read_json(reading *state, const char *text)
{
    g_autoptr(cJSON) json = cJSON_Parse(text);
    state->reported = take_error(json);
    state->dialect->read_event(state->answer, json);
    return json != NULL;
}

static bool is_over(const reading *state)
{
    return state->answer->closed || state->reported || state->garbled || state->too_large;
}

static void take_event(void *context, const char *data)
{
    reading *state = context;
    if (is_over(state))
        return;
    state->streamed = true;
    if (g_str_has_prefix(data, "[DONE]"))
        state->answer->finished = state->answer->closed = true;
    /* Skipping a damaged event would silently drop a piece of the code. */
    else if (!read_json(state, data) && !state->answer->finished)
        state->garbled = true;
    state->too_large = state->answer->text->len > KB_MAX_REPLY_BYTES;
}

static bool receive(void *context, long status, const char *bytes, size_t size)
{
    reading *state = context;
    if (is_success(status) && !kb_sse_feed(state->sse, bytes, size))
        state->too_large = true;
    if (!state->streamed)
        state->too_large |=
            g_string_append_len(state->body, bytes, (gssize)size)->len > KB_MAX_REPLY_BYTES;
    return !is_over(state);
}

static bool may_pass(const cJSON *reported, const kb_http_response *response)
{
    const char *type = kb_json_string(reported, "type", "");
    const char *detail = kb_json_string(kb_json_get(reported, "details"), "error_code", "");
    if (g_str_equal(type, "insufficient_quota") ||
        g_str_equal(detail, "enforced_spend_limit_reached"))
        return false;

    long status = response->status;
    /* After HTTP 200, only the error itself tells what kind it is. */
    if (is_success(status))
        status =
            kb_json_int(reported, "code", g_strv_contains(final_error_types, type) ? 400 : 500);
    /* OpenRouter answers 402 with a wait while other requests hold the budget. */
    return response->retry_advised || status == 408 || status == 409 || status == 429 ||
           status >= 500 || (status == 402 && !isnan(response->retry_after_s));
}

/* JSON is printed anew, because an escaped key would not be recognised and blanked. */
static char *servers_words(const reading *state)
{
    const char *message =
        kb_json_string(state->reported, "message", cJSON_GetStringValue(state->reported));
    if (message)
        return g_strdup(message);
    g_autoptr(cJSON) json = cJSON_ParseWithOpts(state->body->str, NULL, true);
    char *printed = kb_json_print(state->reported ? state->reported : json);
    return printed ? printed : g_strdup(state->body->str);
}

static const char *hint_for(long status)
{
    return status / 100 == 3                ? " (redirects are not followed; check the address)"
           : status == 401 || status == 403 ? " (check the key)"
           : status == 404                  ? " (check the model's name and the address)"
                                            : "";
}

/* By these signs only: a plain 400 may also mean an empty account, which no other prompt mends. */
static bool blames_the_length(const reading *state, long status)
{
    g_autofree char *reported = kb_json_print(state->reported);
    return status == 413 ||
           g_regex_match_simple(
               "context_length_exceeded|exceed_context_size_error|request_too_large|"
               "prompt is too long|maximum context length",
               reported ? reported : "", 0, 0);
}

static bool conclude(const reading *state, const kb_http_response *response, const GError *broken,
                     bool *passing, GError **error)
{
    g_autofree char *words = servers_words(state);
    g_strstrip(words);
    if (state->reported || response->status >= 300) {
        *passing = may_pass(state->reported, response);
        return kb_fail(
            error, blames_the_length(state, response->status) ? KB_ERROR_INPUT : KB_ERROR_MACHINE,
            "%sHTTP %ld%s%s%s", is_success(response->status) ? "an error after " : "",
            response->status, hint_for(response->status), *words ? ": " : "", words);
    }
    *passing = !state->too_large;
    if (state->too_large)
        return kb_answer_fail_too_large(error);
    if (state->answer->aborted)
        return kb_fail(error, KB_ERROR_MACHINE, "the service gave up part-way through the reply");
    if (broken && !state->answer->finished)
        return kb_fail(error, KB_ERROR_MACHINE, "%s", broken->message);
    if (state->garbled)
        return kb_fail(error, KB_ERROR_MACHINE, "the reply is cut short or is not valid JSON");
    if (state->answer->finished)
        return true;
    if (state->streamed || response->event_stream || !*words)
        return kb_fail(error, KB_ERROR_MACHINE, "the stream ended before the reply did");
    *passing = false;
    return kb_fail(error, KB_ERROR_MACHINE,
                   "the response is not a model's reply (check the address): %s", words);
}

bool kb_attempt_run(const kb_dialect *dialect, const char *url, GStrv headers, const char *body,
                    kb_answer *answer, kb_retry_advice *advice, GCancellable *cancel,
                    GError **error)
{
    g_autoptr(GString) received = g_string_new("");
    reading state = {.dialect = dialect, .answer = answer, .body = received};
    g_autoptr(kb_sse) sse = kb_sse_new(KB_MAX_REPLY_BYTES, take_event, &state);
    state.sse = sse;

    kb_http_request request = {url, headers, body, stall_timeout_s, receive, &state};
    kb_http_response response;
    g_autoptr(GError) broken = NULL;
    kb_http_post(&request, &response, cancel, &broken);
    kb_sse_finish(sse);
    if (!state.streamed && !read_json(&state, received->str))
        state.garbled = received->str[strspn(received->str, " \r\n")] == '{';

    bool answered = conclude(&state, &response, broken, &advice->may_pass, error);
    advice->reached = response.status != 0;
    advice->may_pass &= !response.retry_futile;
    advice->retry_after_s = response.retry_after_s;
    cJSON_Delete(state.reported);
    return answered;
}
