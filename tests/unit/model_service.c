#include "agent/model/http.h"
#include "agent/model/prices.h"
#include "agent/model/providers.h"
#include "common/assets.h"
#include "common/text.h"
#include "tests/unit/model_server.h"
#include "tests/unit/model_support.h"

#include <math.h>
#include <unistd.h>

/* JSON is written with ' for ", and responses ask for no wait unless a test is about waits. */
#define HEAD(status, headers) "HTTP/1.1 " #status " Status\r\n" headers "\r\n"
#define NO_WAIT "Retry-After: 0\r\n"
#define STATUS(status) HEAD(status, NO_WAIT)
#define STREAM HEAD(200, NO_WAIT "Content-Type: text/event-stream\r\n")
#define EVENT(json) "data: " json "\n\n"
#define CHAT(text) EVENT("{'error':null,'choices':[{'delta':{'content':'" text "'}}]}")
#define CHAT_END(reason) EVENT("{'choices':[{'delta':{},'finish_reason':'" reason "'}]}")
#define CHAT_USAGE(counts) CHAT_END("stop") EVENT("{'choices':[],'usage':{" counts "}}")
#define CHAT_OK STREAM CHAT("ok") CHAT_END("stop") EVENT("[DONE]")
#define DELTA(json) "event: content_block_delta\n" EVENT("{'delta':" json "}")
#define TEXT(text) DELTA("{'type':'text_delta','text':'" text "'}")
#define TEXT_END(reason)                                                                           \
    EVENT("{'delta':{'stop_reason':'" reason "'},'usage':{'output_tokens':50}}")

typedef struct {
    const char *model; /* NULL for one of OpenAI's. */
    const char *key;   /* NULL for KEY. */
    const char *effort;
    int max_tokens;
    int cancel_on_retry; /* Which one, from 1. */
    double cap_usd;
    server mock;
    GCancellable *cancel;

    GStrv script;
    GString *causes;
    double wait_s, spent_usd;
    int retries;
    kb_reply *reply;
    GError *error;
} exchange;

static void exchange_clear(exchange *run)
{
    server_clear(&run->mock);
    g_strfreev(run->script);
    g_string_free(run->causes, true);
    g_clear_object(&run->cancel);
    kb_reply_free(run->reply);
    g_clear_error(&run->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(exchange, exchange_clear)

static char *with_quotes(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static void note_retry(void *context, const char *cause, double wait_s)
{
    exchange *run = context;
    g_string_append(run->causes, cause);
    run->wait_s = wait_s;
    if (++run->retries == run->cancel_on_retry)
        g_cancellable_cancel(run->cancel);
}

static bool reserve(void *context, double least_usd, double *usd, GError **error)
{
    const exchange *run = context;
    *usd = MIN(*usd, run->cap_usd - run->spent_usd);
    return *usd >= least_usd || kb_fail(error, KB_ERROR_CANCELLED, "no money");
}

static void settle(void *context, G_GNUC_UNUSED double reserved_usd, double cost_usd)
{
    ((exchange *)context)->spent_usd += cost_usd;
}

/* `then` may be NULL. */
static kb_model *connect_model(exchange *run, const char *first, const char *then)
{
    run->script = g_strdupv((char *[]){(char *)first, (char *)then, NULL});
    for (GStrv response = run->script; *response; response++)
        g_strdelimit(*response, "'", '"');
    run->mock.script = (const char *const *)run->script;
    run->causes = g_string_new("");
    if (run->cancel_on_retry)
        run->cancel = g_cancellable_new();
    server_start(&run->mock);

    g_autofree char *versioned = g_strconcat(run->mock.url, "/v1/", NULL);
    g_setenv("OPENAI_BASE_URL", versioned, true);
    g_setenv("ANTHROPIC_BASE_URL", run->mock.url, true);
    g_setenv("OLLAMA_BASE_URL", versioned, true);
    g_setenv("OPENAI_API_KEY", run->key ? run->key : KEY, true);
    g_setenv("ANTHROPIC_API_KEY", KEY, true);
    static const kb_purse purse = {reserve, settle};
    kb_model_settings settings = {.name = run->model ? run->model : "openai/m",
                                  .effort = run->effort,
                                  .max_tokens = run->max_tokens,
                                  .on_retry = note_retry,
                                  .context = run,
                                  .purse = run->cap_usd ? &purse : NULL,
                                  .capped = run->cap_usd > 0};
    kb_model *model = kb_model_new(&settings, &run->error);
    g_assert_no_error(run->error);
    return model;
}

static void ask(exchange *run, const char *first, const char *then)
{
    g_autoptr(kb_model) model = connect_model(run, first, then);
    run->reply = kb_model_ask(model, &prompt, run->cancel, &run->error);
    server_stop(&run->mock);
    g_assert_true(!run->reply != !run->error);
    g_assert_null(strstr(run->reply ? run->reply->text : run->error->message, "0123456789"));
    g_assert_null(strstr(run->causes->str, "0123456789"));
}

static const struct request_case {
    const char *name, *model, *key, *effort;
    int max_tokens;
    const char *line, *header, *body;
} request_cases[] = {
    {"chat-with-slashes-in-the-name", "openai/org/m", " " KEY "\r\n", "high", 99,
     "POST /v1/chat/completions ", "\r\nAuthorization: Bearer " KEY "\r\n",
     "{'model':'org/m','stream':true,'max_completion_tokens':99,'reasoning_effort':'high',"
     "'stream_options':{'include_usage':true},'messages':[{'role':'system','content':'Be fast.'},"
     "{'role':'user','content':'Rewrite this.'}]}"},
    {"own-server-needs-no-key", "openai/m", "", NULL, 0, "POST /v1/chat/completions ", NULL,
     "{'model':'m','stream':true,'stream_options':{'include_usage':true},'messages':["
     "{'role':'system','content':'Be fast.'},{'role':'user','content':'Rewrite this.'}]}"},
    {"ollama-gets-no-key-and-the-old-cap", "ollama/m:7b", NULL, NULL, 9,
     "POST /v1/chat/completions ", NULL,
     "{'model':'m:7b','stream':true,'max_tokens':9,'stream_options':{'include_usage':true},"
     "'messages':[{'role':'system','content':'Be fast.'},"
     "{'role':'user','content':'Rewrite this.'}]}"},
    {"messages-caches-the-system-prompt", "anthropic/m", NULL, "low", 0, "POST /v1/messages ",
     "\r\nanthropic-version: 2023-06-01\r\nx-api-key: " KEY "\r\n",
     "{'model':'m','stream':true,'max_tokens':32000,'thinking':{'type':'adaptive'},"
     "'output_config':{'effort':'low'},'messages':[{'role':'user','content':'Rewrite this.'}],"
     "'system':[{'type':'text','text':'Be fast.','cache_control':{'type':'ephemeral'}}]}"},
};

static void test_request(const void *data)
{
    const struct request_case *row = data;
    g_auto(exchange) run = {
        .model = row->model, .key = row->key, .effort = row->effort, .max_tokens = row->max_tokens};
    ask(&run, STATUS(400), NULL);
    const char *request = run.mock.requests->pdata[0];
    g_assert_true(g_str_has_prefix(request, row->line));
    if (row->header)
        assert_contains(request, row->header);
    else
        g_assert_null(strstr(request, "Authorization"));
    g_autofree char *body = with_quotes(row->body);
    g_autoptr(cJSON) expected = cJSON_Parse(body);
    g_autoptr(cJSON) sent = cJSON_Parse(strstr(request, "\r\n\r\n"));
    g_assert_true(cJSON_Compare(sent, expected, true));
}

static const char prices[] = "[*/paid*]\ninput = 2\noutput = 1\n"
                             "[*/paid]\ncache_read = 0.5\ncache-write = 4\noutput = 10\n";

static const struct reply_case {
    const char *name, *model, *response;
    kb_reply expected;
} reply_cases[] = {
    {"chat-stream",
     "openai/paid",
     STREAM ": keep-alive\n\n" EVENT("{'choices':[{'delta':{'reasoning_content':'hm'}}]}") CHAT("a")
         CHAT("\\u00b5") CHAT_USAGE("'prompt_tokens':100,'completion_tokens':7,'prompt_tokens_"
                                    "details':{'cached_tokens':60}"),
     {"aµ", KB_REPLY_COMPLETE, 100, 60, 7, 180e-6}},
    {"cache-rate-defaults-to-input",
     "openai/paid-too",
     STREAM CHAT_USAGE("'prompt_tokens':10,'prompt_cache_hit_tokens':4"),
     {"", KB_REPLY_COMPLETE, 10, 4, 0, 20e-6}},
    {"reasoning-only-in-the-total",
     "openai/m",
     STREAM CHAT_USAGE("'prompt_tokens':10,'completion_tokens':5,'total_tokens':45"),
     {"", KB_REPLY_COMPLETE, 10, 0, 35, NAN}},
    {"reported-cost-wins",
     "openai/paid",
     STREAM CHAT_USAGE("'prompt_tokens':10,'cost':0.25"),
     {"", KB_REPLY_COMPLETE, 10, 0, 0, 0.25}},
    {"absurd-counts-are-clamped",
     "openai/m",
     STREAM CHAT_USAGE("'prompt_tokens':1e30,'completion_tokens':-4"),
     {"", KB_REPLY_COMPLETE, G_MAXINT, 0, 0, NAN}},
    {"no-counts-is-not-free", "openai/paid", CHAT_OK, {"ok", .cost_usd = NAN}},
    {"ollama-is-free",
     "ollama/paid",
     STREAM CHAT_USAGE("'prompt_tokens':10"),
     {"", KB_REPLY_COMPLETE, 10, 0, 0, 0}},
    {"chat-cut-off",
     "openai/m",
     STREAM CHAT("a") CHAT_END("length"),
     {"a", KB_REPLY_CUT_OFF, .cost_usd = NAN}},
    {"chat-refused",
     "openai/m",
     STREAM EVENT("{'choices':[{'delta':{'refusal':'No.'}}]}") CHAT_END("stop"),
     {"No.", KB_REPLY_REFUSED, .cost_usd = NAN}},
    {"last-event-needs-no-blank-line",
     "openai/m",
     STREAM CHAT("a") "data: [DONE]",
     {"a", .cost_usd = NAN}},
    {"cut-after-the-finish-is-whole",
     "openai/m",
     STREAM CHAT("a") CHAT_END("stop") "data: {'us",
     {"a", .cost_usd = NAN}},
    {"key-split-over-events-is-blanked",
     "openai/m",
     STREAM CHAT("<sk-test/01234") CHAT("56789abcdef>") CHAT_END("stop"),
     {"<[key]>", .cost_usd = NAN}},
    {"bad-bytes-are-replaced",
     "openai/m",
     STREAM CHAT("a\xff") CHAT_END("stop"),
     {"a\uFFFD", .cost_usd = NAN}},
    {"chat-plain-body",
     "openai/m",
     STATUS(200) "\n\n{'choices':[{'message':{'content':'a'}}],\n'usage':{'prompt_tokens':3}}",
     {"a", KB_REPLY_COMPLETE, 3, 0, 0, NAN}},
    {"messages-stream",
     "anthropic/paid",
     STREAM EVENT("{'message':{'content':[],'usage':{'input_tokens':10,'output_tokens':1,'cache_"
                  "read_input_tokens':200,'cache_creation_input_tokens':30}}}")
         DELTA("{'type':'thinking_delta','thinking':'hm'}") TEXT("a") EVENT("{'type':'ping'}")
             TEXT("b") TEXT_END("end_turn") EVENT("{'type':'message_stop'}"),
     {"ab", KB_REPLY_COMPLETE, 240, 200, 50, 740e-6}},
    {"messages-cut-off",
     "anthropic/m",
     STREAM TEXT("a") TEXT_END("max_tokens"),
     {"a", KB_REPLY_CUT_OFF, 0, 0, 50, NAN}},
    {"messages-refused",
     "anthropic/m",
     STREAM TEXT_END("refusal"),
     {"", KB_REPLY_REFUSED, 0, 0, 50, NAN}},
    {"messages-plain-body",
     "anthropic/m",
     STATUS(200) "{'content':[{'type':'redacted_thinking'},{'type':'text','text':'a'},{'type':'"
                 "text','text':'b'}],'stop_reason':'end_turn','usage':{'input_tokens':3}}",
     {"ab", KB_REPLY_COMPLETE, 3, 0, 0, NAN}},
};

/* Sets the user's prices.ini; NULL removes it. */
static void write_prices(const char *text)
{
    g_autofree char *folder = kb_config_folder();
    g_autofree char *path = g_build_filename(folder, "prices.ini", NULL);
    if (text) {
        g_assert_true(kb_text_write(path, text, NULL));
    } else {
        unlink(path);
        rmdir(folder);
    }
}

static void test_reply(const void *data)
{
    const struct reply_case *row = data;
    write_prices(prices);
    g_auto(exchange) run = {.model = row->model};
    ask(&run, row->response, NULL);
    write_prices(NULL);
    g_assert_no_error(run.error);
    g_assert_cmpstr(run.reply->text, ==, row->expected.text);
    g_assert_cmpint(run.reply->ending, ==, row->expected.ending);
    g_assert_cmpint(run.reply->input_tokens, ==, row->expected.input_tokens);
    g_assert_cmpint(run.reply->cached_tokens, ==, row->expected.cached_tokens);
    g_assert_cmpint(run.reply->output_tokens, ==, row->expected.output_tokens);
    if (isnan(row->expected.cost_usd))
        g_assert_true(isnan(run.reply->cost_usd));
    else
        g_assert_cmpfloat_with_epsilon(run.reply->cost_usd, row->expected.cost_usd, 1e-12);
}

typedef struct {
    const char *name, *response, *message;
} failure_case;

static const failure_case passing_cases[] = {
    {"rate-limit", STATUS(429) "{'error':{'message':'slow down, " KEY "'}}",
     "429: slow down, [key]"},
    {"timeout", STATUS(408), "HTTP 408"},
    {"overload", STATUS(529) "<html>busy</html>", "busy"},
    {"budget-in-flight", STATUS(402), "HTTP 402"},
    {"server-advises-it", HEAD(400, NO_WAIT "x-should-retry: true\r\n"), "HTTP 400"},
    {"error-in-the-stream",
     STREAM CHAT("draft") EVENT("{'error':{'type':'overloaded_error','message':'busy'}}"),
     "after HTTP 200: busy"},
    {"error-in-a-plain-body", STATUS(200) "{'error':{'code':502,'message':'upstream'}}",
     "upstream"},
    {"service-gives-up", STREAM CHAT("draft") CHAT_END("aborted") EVENT("[DONE]"), "gave up"},
    {"stream-cut-between-events", STREAM CHAT("draft"), "ended before"},
    {"stream-cut-before-any-event", STREAM ": wait\n\n", "ended before"},
    {"stream-cut-inside-an-event", STREAM CHAT("draft") "data: {'choi", "cut short"},
    {"damaged-event", STREAM EVENT("{oops") CHAT_END("stop"), "not valid JSON"},
    {"plain-body-cut", STATUS(200) "{'choices':[", "cut short"},
    {"body-short-of-its-length", HEAD(200, NO_WAIT "Content-Length: 999\r\n") CHAT("draft"),
     "remaining"},
};

static void test_passing_failure(const void *data)
{
    const failure_case *row = data;
    g_auto(exchange) run = {0};
    ask(&run, row->response, CHAT_OK);
    g_assert_no_error(run.error);
    g_assert_cmpstr(run.reply->text, ==, "ok");
    g_assert_cmpuint(run.mock.requests->len, ==, 2);
    assert_contains(run.causes->str, row->message);
}

static const failure_case final_cases[] = {
    {"bad-key-is-not-echoed", STATUS(401) "{'error':{'message':'bad " KEY "'}}",
     "openai/m: HTTP 401 (check the key): bad [key]"},
    {"escaped-key-is-not-echoed", STATUS(403) "{'detail':'sk-test\\/0123456789abcdef'}", "[key]"},
    {"error-in-an-array", STATUS(400) "[{'error':{'message':'unknown field'}}]",
     "400: unknown field"},
    {"error-as-a-string", STATUS(404) "{'error':'no such model'}", "): no such model"},
    {"terminal-codes-are-removed", STATUS(400) "a\033[2Jb", "a [2Jb"},
    {"no-quota", STATUS(429) "{'error':{'type':'insufficient_quota','message':'pay'}}", "pay"},
    {"spend-limit",
     STATUS(429) "{'error':{'details':{'error_code':'enforced_spend_limit_reached'}}}",
     "spend_limit"},
    {"billing", HEAD(402, ""), "HTTP 402"},
    {"server-forbids-it", HEAD(500, "x-should-retry: false\r\n"), "HTTP 500"},
    {"no-credit",
     STATUS(400) "{'error':{'type':'invalid_request_error','message':'Your credit balance is too "
                 "low'}}",
     "credit"},
    {"redirect", HEAD(307, "Location: /elsewhere\r\n"), "redirects are not followed"},
    {"final-type-in-the-stream",
     STREAM EVENT("{'error':{'type':'invalid_request_error','message':'too long'}}"), "too long"},
    {"final-code-in-the-stream", STREAM EVENT("{'error':{'code':400,'message':'too long'}}"),
     "too long"},
    {"web-page", STATUS(200) "<html>Log in</html>", "not a model's reply"},
    {"other-json", STATUS(200) "{'choices':7}", "not a model's reply"},
};

static void assert_final(const char *response, const char *message)
{
    g_auto(exchange) run = {0};
    ask(&run, response, CHAT_OK);
    g_assert_error(run.error, KB_ERROR, KB_ERROR_MACHINE);
    assert_contains(run.error->message, message);
    g_assert_cmpuint(strlen(run.error->message), <, 1000);
    g_assert_cmpuint(run.mock.requests->len, ==, 1);
}

static void test_final_failure(const void *data)
{
    const failure_case *row = data;
    assert_final(row->response, row->message);
}

static void test_long_message_is_cut_after_blanking(void)
{
    g_autoptr(GString) response = g_string_new(STATUS(400));
    for (int i = 0; i < 500; i++)
        g_string_append(response, KEY);
    assert_final(response->str, "[...]");
}

static void test_reply_over_the_cap_is_final(void)
{
    g_autofree char *half = g_strnfill(KB_MAX_REPLY_BYTES / 2 + 1, 'a');
    g_autofree char *events = g_strdup_printf(STREAM CHAT("%s") CHAT("%s"), half, half);
    g_autofree char *event = g_strdup_printf(STREAM CHAT("a") CHAT("%s%s"), half, half);
    g_autofree char *body = g_strdup_printf(STATUS(200) "%s\n%s", half, half);
    assert_final(events, "limit of 4 MiB");
    assert_final(event, "limit of 4 MiB");
    assert_final(body, "limit of 4 MiB");
}

static const struct wait_case {
    const char *name, *response;
    double low_s, high_s;
} wait_cases[] = {
    {"seconds", HEAD(429, "Retry-After: 90.5\r\n"), 90.5, 90.5},
    {"milliseconds-win", HEAD(429, "Retry-After: 9\r\nretry-after-ms: 250\r\n"), 0.25, 0.25},
    {"an-hour-at-most", HEAD(429, "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT\r\n"), 3600, 3600},
    {"past-date", HEAD(503, "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT\r\n"), 0, 0},
    {"nonsense-backs-off", HEAD(429, "Retry-After: -3\r\n"), 0.375, 0.5},
    {"dropped-connection-backs-off", "", 0.375, 0.5},
};

static void test_wait(const void *data)
{
    const struct wait_case *row = data;
    g_auto(exchange) run = {.cancel_on_retry = 1};
    ask(&run, row->response, NULL);
    g_assert_error(run.error, KB_ERROR, KB_ERROR_CANCELLED);
    g_assert_cmpuint(run.mock.requests->len, ==, 1);
    g_assert_cmpfloat(run.wait_s, >=, row->low_s);
    g_assert_cmpfloat(run.wait_s, <=, row->high_s);
}

static void test_an_outage_is_waited_out(void)
{
    g_auto(exchange) run = {.cancel_on_retry = 7};
    ask(&run, STATUS(500), NULL);
    g_assert_error(run.error, KB_ERROR, KB_ERROR_CANCELLED);
    g_assert_cmpuint(run.mock.requests->len, ==, 7);
    g_assert_cmpfloat(run.wait_s, >=, 24);
}

static const failure_case length_cases[] = {
    {"openai", STATUS(400) "{'error':{'code':'context_length_exceeded','message':'long'}}", "long"},
    {"anthropic", STATUS(400) "{'error':{'message':'prompt is too long: 9 > 8'}}", "9 > 8"},
    {"llama-cpp", STATUS(400) "{'error':{'type':'exceed_context_size_error'}}", "context"},
    {"proxy", STATUS(413), "413"},
};

static void test_prompt_too_long(const void *data)
{
    const failure_case *row = data;
    g_auto(exchange) run = {0};
    ask(&run, row->response, CHAT_OK);
    g_assert_error(run.error, KB_ERROR, KB_ERROR_INPUT);
    assert_contains(run.error->message, row->message);
}

/* The prompt may cost 85 tokens at $4 a million, and a reply costs $10 a million. */
#define BILLED STREAM CHAT_USAGE("'prompt_tokens':10,'completion_tokens':100")
static const struct cap_case {
    const char *name, *first, *then;
    double cap_usd;
    const char *limit; /* In the last request; NULL if none is sent. */
    double least_usd, most_usd;
} cap_cases[] = {
    {"every-reply-has-a-limit", BILLED, NULL, 1, "_tokens\":32000", 0.00102, 0.00102},
    {"the-last-money-buys-less", BILLED, NULL, 0.050345, "_tokens\":5000", 0.00102, 0.00102},
    {"too-little-buys-nothing", BILLED, NULL, 0.04, NULL, 0, 0},
    {"no-counts-cost-the-most", CHAT_OK, NULL, 1, "32000", 0.32034, 0.32034},
    {"an-outage-is-free", STATUS(503), BILLED, 1, "32000", 0.00102, 0.00102},
    {"a-broken-stream-is-not", STREAM CHAT("draft"), BILLED, 1, "32000", 0.00141, 0.33},
};

static void test_cap(const void *data)
{
    const struct cap_case *row = data;
    write_prices(prices);
    g_auto(exchange) run = {.model = "openai/paid", .cap_usd = row->cap_usd};
    ask(&run, row->first, row->then);
    write_prices(NULL);
    const GPtrArray *requests = run.mock.requests;
    g_assert_cmpint(requests->len > 0, ==, row->limit != NULL);
    if (row->limit)
        assert_contains(requests->pdata[requests->len - 1], row->limit);
    g_assert_cmpfloat(run.spent_usd, >=, row->least_usd - 1e-9);
    g_assert_cmpfloat(run.spent_usd, <=, row->most_usd + 1e-9);
}

static void test_a_cap_needs_a_price(void)
{
    g_assert_true(kb_model_check(&(kb_model_settings){.name = "ollama/m", .capped = true}, NULL));
    g_assert_false(kb_model_check(&(kb_model_settings){.name = "openai/m", .capped = true}, NULL));
    g_assert_false(kb_model_check(&(kb_model_settings){.name = "command", .capped = true}, NULL));
}

static void test_cache_key(void)
{
    forget_environment();
    g_assert_true(kb_provider_takes_cache_key(kb_provider_find("openai/m", NULL)));
    g_assert_false(kb_provider_takes_cache_key(kb_provider_find("gemini/m", NULL)));
    g_setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1", true);
    g_assert_false(kb_provider_takes_cache_key(kb_provider_find("openai/m", NULL)));
}

static void test_cancel_ends_an_open_stream(void)
{
    g_auto(exchange) run = {.cancel = g_cancellable_new(), .mock.hold_open = true};
    run.mock.fire = run.cancel;
    ask(&run, STREAM CHAT("a"), NULL);
    g_assert_error(run.error, KB_ERROR, KB_ERROR_CANCELLED);
    g_assert_cmpstr(run.causes->str, ==, "");
}

static void test_finish_marker_ends_an_open_stream(void)
{
    g_auto(exchange) run = {.mock.hold_open = true};
    ask(&run, CHAT_OK, NULL);
    g_assert_no_error(run.error);
}

static void test_silence_times_out(void)
{
    g_auto(server) mock = {.script = (const char *const[]){STREAM, NULL}, .hold_open = true};
    server_start(&mock);
    kb_http_request request = {.url = mock.url, .body = "{}", .stall_timeout_s = 0.05};
    g_autoptr(GError) error = NULL;
    g_assert_false(kb_http_post(&request, &(kb_http_response){0}, NULL, &error));
    assert_contains(error->message, "sent nothing");
}

static void *ask_on_thread(void *model)
{
    return kb_model_ask(model, &prompt, NULL, NULL);
}

static void test_requests_overlap(void)
{
    GThread *threads[4];
    g_auto(exchange) run = {.mock.batch = G_N_ELEMENTS(threads)};
    g_autoptr(kb_model) model = connect_model(&run, CHAT_OK, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("ask", ask_on_thread, model);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autoptr(kb_reply) reply = g_thread_join(threads[i]);
        g_assert_nonnull(reply);
        g_assert_cmpstr(reply->text, ==, "ok");
    }
}

static const struct setup_case {
    const char *name, *model, *variable, *value, *prices;
    kb_error_code code;
    const char *message;
} setup_cases[] = {
    {"unknown-provider", "acme/m", NULL, NULL, NULL, KB_ERROR_INPUT,
     "ollama/NAME, command, files or none"},
    {"no-name", "openai/", NULL, NULL, NULL, KB_ERROR_INPUT, "openai/NAME"},
    {"no-command", "command", NULL, NULL, NULL, KB_ERROR_INPUT, "--command"},
    {"no-key", "gemini/m", NULL, NULL, NULL, KB_ERROR_MACHINE, "set GEMINI_API_KEY"},
    {"blank-key", "openai/m", "OPENAI_API_KEY", " \r", NULL, KB_ERROR_MACHINE,
     "set OPENAI_API_KEY"},
    {"key-with-a-header", "deepseek/m", "DEEPSEEK_API_KEY", KEY "\r\nX-Evil: 1", NULL,
     KB_ERROR_MACHINE, "line break"},
    {"address-without-http", "openai/m", "OPENAI_BASE_URL", "file:///" KEY, NULL, KB_ERROR_INPUT,
     "OPENAI_BASE_URL"},
    {"bad-price", "openrouter/m", "OPENROUTER_API_KEY", KEY, "[x]\ninput = cheap\n", KB_ERROR_INPUT,
     "prices.ini:2: input"},
    {"unknown-rate", "openrouter/m", "OPENROUTER_API_KEY", KEY, "[x]\ninptu = 1\n", KB_ERROR_INPUT,
     "unknown rate"},
};

static void test_setup_failure(const void *data)
{
    const struct setup_case *row = data;
    forget_environment();
    if (row->variable)
        g_setenv(row->variable, row->value, true);
    write_prices(row->prices);
    g_autoptr(GError) error = NULL;
    g_assert_null(kb_model_new(&(kb_model_settings){.name = row->model}, &error));
    write_prices(NULL);
    g_assert_error(error, KB_ERROR, (int)row->code);
    assert_contains(error->message, row->message);
    g_assert_null(strstr(error->message, KEY));
}

static void test_keys_are_listed_by_name(void)
{
    forget_environment();
    g_setenv("OPENAI_API_KEY", " ", true);
    g_setenv("GEMINI_API_KEY", KEY, true);
    g_auto(GStrv) names = kb_model_keys_present();
    const char *const expected[] = {"GEMINI_API_KEY", NULL};
    g_assert_cmpstrv(names, expected);
}

static void test_prices_are_built_in(void)
{
    kb_price price;
    g_assert_true(kb_price_find("anthropic/claude-opus-5", &price, NULL));
    g_assert_true(price.cache_read < price.input && price.input < price.output);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    forget_environment();
    g_autofree char *config = g_dir_make_tmp("kband-XXXXXX", NULL);
    g_setenv("XDG_CONFIG_HOME", config, true);

    g_test_add_func("/setup/prices-are-built-in", test_prices_are_built_in);
    ADD_CASES("/setup/", setup_cases, test_setup_failure);
    g_test_add_func("/setup/keys-are-listed-by-name", test_keys_are_listed_by_name);
    ADD_CASES("/request/", request_cases, test_request);
    ADD_CASES("/reply/", reply_cases, test_reply);
    ADD_CASES("/retried/", passing_cases, test_passing_failure);
    g_test_add_func("/retried/until-the-outage-ends", test_an_outage_is_waited_out);
    ADD_CASES("/too-long/", length_cases, test_prompt_too_long);
    ADD_CASES("/cap/", cap_cases, test_cap);
    g_test_add_func("/cap/needs-a-price", test_a_cap_needs_a_price);
    g_test_add_func("/request/cache-key-goes-to-openai-alone", test_cache_key);
    ADD_CASES("/wait/", wait_cases, test_wait);
    ADD_CASES("/final/", final_cases, test_final_failure);
    g_test_add_func("/final/long-message-is-cut-after-blanking",
                    test_long_message_is_cut_after_blanking);
    g_test_add_func("/final/reply-over-the-cap", test_reply_over_the_cap_is_final);
    g_test_add_func("/open-stream/ends-on-cancel", test_cancel_ends_an_open_stream);
    g_test_add_func("/open-stream/ends-on-finish-marker", test_finish_marker_ends_an_open_stream);
    g_test_add_func("/open-stream/ends-on-silence", test_silence_times_out);
    g_test_add_func("/threads/requests-overlap", test_requests_overlap);
    int status = g_test_run();
    rmdir(config);
    return status;
}
