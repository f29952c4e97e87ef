#include "agent/model/model.h"

#include "agent/model/attempt.h"
#include "agent/model/bill.h"
#include "agent/model/cancel.h"
#include "agent/model/command.h"
#include "agent/model/providers.h"
#include "common/text.h"

#include <math.h>
#include <string.h>

enum { QUICK_TRIES = 6, MESSAGE_HEAD_CHARS = 300, MESSAGE_TAIL_CHARS = 500 };

/* The last of the money buys a shorter reply, but not one too short to hold a kernel. */
enum { FEWEST_REPLY_TOKENS = 4096 };

static const double first_backoff_s = 0.5, max_backoff_s = 60, max_jitter = 0.25;
static const double max_retry_after_s = 3600;

struct kb_model {
    char *name;
    char *command;
    char *effort;
    int max_tokens;
    void (*on_retry)(void *context, const char *cause, double wait_s);
    void *context;
    const kb_provider *provider; /* NULL for a command. */
    char *url;
    GStrv headers;
    GStrv keys;
    kb_price price;
    const kb_purse *purse;
    bool capped;
    gint worth_waiting_for;
};

void kb_reply_free(kb_reply *reply)
{
    if (reply)
        g_free(reply->text);
    g_free(reply);
}

void kb_model_free(kb_model *model)
{
    if (!model)
        return;
    g_free(model->name);
    g_free(model->command);
    g_free(model->effort);
    g_free(model->url);
    g_strfreev(model->headers);
    g_strfreev(model->keys);
    g_free(model);
}

static const char *null_if_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static bool set_up_command(const kb_model *model, GError **error)
{
    return model->command || kb_fail(error, KB_ERROR_INPUT, "--model command needs --command CMD");
}

static bool set_up_service(kb_model *model, GError **error)
{
    if (!model->max_tokens)
        model->max_tokens =
            model->capped ? KB_USUAL_MAX_TOKENS : model->provider->dialect->default_max_tokens;
    model->url = kb_provider_url(model->provider, error);
    model->headers = model->url ? kb_provider_headers(model->provider, error) : NULL;
    return model->headers != NULL;
}

/* Leaves `*provider` NULL for a command. */
static bool look_up(const kb_model_settings *settings, const kb_provider **provider,
                    kb_price *price, GError **error)
{
    *price = (kb_price){NAN, NAN, NAN, NAN};
    if (!g_str_equal(settings->name, "command")) {
        if (!(*provider = kb_provider_find(settings->name, error)))
            return false;
        if ((*provider)->traits & KB_FREE_OF_CHARGE)
            *price = (kb_price){0};
        else if (!kb_price_find(settings->name, price, error))
            return false;
    }
    return !settings->capped || !isnan(price->input + price->output) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "a cost cap cannot be kept, since the price of %s is not known; %s",
                   settings->name,
                   *provider ? "add it to prices.ini in kband's configuration folder"
                             : "limit it with --budget");
}

bool kb_model_check(const kb_model_settings *settings, GError **error)
{
    return look_up(settings, &(const kb_provider *){NULL}, &(kb_price){0}, error);
}

kb_model *kb_model_new(const kb_model_settings *settings, GError **error)
{
    g_autoptr(kb_model) model = g_new(kb_model, 1);
    *model = (kb_model){
        .name = g_strdup(settings->name),
        .command = g_strdup(null_if_empty(settings->command)),
        .effort = g_strdup(null_if_empty(settings->effort)),
        .max_tokens = settings->max_tokens,
        .on_retry = settings->on_retry,
        .context = settings->context,
        .keys = kb_keys_read(),
        .purse = settings->purse,
        .worth_waiting_for = settings->unattended,
    };
    if (!look_up(settings, &model->provider, &model->price, error))
        return NULL;
    model->capped = settings->capped && model->price.input + model->price.output > 0;
    bool ready = model->provider ? set_up_service(model, error) : set_up_command(model, error);
    return ready ? g_steal_pointer(&model) : NULL;
}

char *kb_prompt_join(const kb_prompt *prompt)
{
    return null_if_empty(prompt->system) ? g_strconcat(prompt->system, "\n\n", prompt->user, NULL)
                                         : g_strdup(prompt->user);
}

/* Every message leaves through here. It is shortened last, so that no cut splits a key. */
static char *describe(const kb_model *model, const GError *failure)
{
    g_autofree char *blanked = kb_keys_blank(model->keys, failure->message, -1);
    g_autofree char *text = kb_text_printable(blanked);
    long length = g_utf8_strlen(text, -1);
    if (length <= MESSAGE_HEAD_CHARS + MESSAGE_TAIL_CHARS)
        return g_strdup_printf("%s: %s", model->name, text);
    g_autofree char *head = g_utf8_substring(text, 0, MESSAGE_HEAD_CHARS);
    return g_strdup_printf("%s: %s [...] %s", model->name, head,
                           g_utf8_offset_to_pointer(text, length - MESSAGE_TAIL_CHARS));
}

static char *request_body(const kb_model *model, const kb_prompt *prompt, int max_tokens)
{
    const kb_dialect *dialect = model->provider->dialect;
    g_autoptr(cJSON) request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "model", strchr(model->name, '/') + 1);
    cJSON_AddTrueToObject(request, "stream");
    if (max_tokens > 0)
        cJSON_AddNumberToObject(request, model->provider->max_tokens_field, max_tokens);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(request, "messages"),
                         kb_dialect_message("user", prompt->user));
    dialect->complete_request(request, null_if_empty(prompt->system), model->effort);
    if (kb_provider_takes_cache_key(model->provider) && prompt->system) {
        g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_MD5, prompt->system, -1);
        cJSON_AddStringToObject(request, "prompt_cache_key", key);
    }

    /* A compiler's message in a prompt may hold stray bytes, which servers refuse. */
    g_autofree char *body = kb_json_print(request);
    return g_utf8_make_valid(body, -1);
}

/* Sets aside the most that a try can cost, and lowers `*max_tokens` if less was to be had. */
static bool reserve(const kb_model *model, const kb_prompt *prompt, int *max_tokens, double *usd,
                    GError **error)
{
    double prompt_usd = kb_bill_prompt_usd(&model->price, prompt);
    double token_usd = model->price.output / 1e6;
    double wanted_usd = *usd = prompt_usd + *max_tokens * token_usd;
    double least_usd = prompt_usd + MIN(*max_tokens, FEWEST_REPLY_TOKENS) * token_usd;
    if (!model->purse->reserve(model->context, least_usd, usd, error))
        return false;
    if (*usd < wanted_usd)
        *max_tokens = MAX((int)((*usd - prompt_usd) / token_usd), 1);
    return true;
}

static bool try_once(const kb_model *model, const kb_prompt *prompt, kb_answer *answer,
                     kb_retry_advice *advice, GCancellable *cancel, GError **error)
{
    int max_tokens = model->max_tokens;
    double reserved_usd = 0;
    if (!kb_cancel_check(cancel, error) ||
        (model->capped && !reserve(model, prompt, &max_tokens, &reserved_usd, error)))
        return false;
    g_autofree char *body = request_body(model, prompt, max_tokens);
    g_autoptr(GTimer) timer = g_timer_new();
    bool answered = kb_attempt_run(model->provider->dialect, model->url, model->headers, body,
                                   answer, advice, cancel, error);
    double cost_usd = answered ? kb_price_cost_usd(&model->price, &answer->usage)
                               : kb_bill_broken_usd(&model->price, prompt, answer, max_tokens,
                                                    g_timer_elapsed(timer, NULL),
                                                    g_cancellable_is_cancelled(cancel));
    if (model->purse)
        model->purse->settle(model->context, reserved_usd,
                             isnan(cost_usd) ? reserved_usd : cost_usd);
    return answered;
}

static double wait_after(int tries, const kb_retry_advice *advice)
{
    double backoff_s = fmin(ldexp(first_backoff_s, tries - 1), max_backoff_s) *
                       (1 - max_jitter * g_random_double());
    if (isnan(advice->retry_after_s))
        return backoff_s;
    /* A server that keeps asking for no wait must not be hammered all night. */
    return fmax(fmin(advice->retry_after_s, max_retry_after_s),
                tries > QUICK_TRIES ? backoff_s : 0);
}

static bool ask_service(kb_model *model, const kb_prompt *prompt, kb_answer *answer,
                        GCancellable *cancel, GError **error)
{
    for (int tries = 1;; tries++) {
        kb_retry_advice advice = {0};
        g_autoptr(GError) failure = NULL;
        bool answered = try_once(model, prompt, answer, &advice, cancel, &failure);
        if (advice.reached)
            g_atomic_int_set(&model->worth_waiting_for, true);
        if (answered)
            return true;
        if (!kb_cancel_check(cancel, error))
            return false;
        if (!advice.may_pass)
            return kb_fail_with(error, failure);
        if (tries >= QUICK_TRIES && !g_atomic_int_get(&model->worth_waiting_for))
            return kb_fail(error, KB_ERROR_MACHINE, "%s (tried %d times)", failure->message, tries);

        double wait_s = wait_after(tries, &advice);
        if (model->on_retry) {
            g_autofree char *cause = describe(model, failure);
            model->on_retry(model->context, cause, wait_s);
        }
        kb_pause(wait_s, cancel);
        kb_answer_reset(answer);
    }
}

static bool ask_command(kb_model *model, const kb_prompt *prompt, kb_answer *answer,
                        GCancellable *cancel, GError **error)
{
    g_autofree char *input = kb_prompt_join(prompt);
    return kb_command_run(model->command, input, answer->text, cancel, error);
}

static int as_count(double tokens)
{
    return (int)fmin(fmax(tokens, 0), G_MAXINT);
}

kb_reply *kb_model_ask(kb_model *model, const kb_prompt *prompt, GCancellable *cancel,
                       GError **error)
{
    g_auto(kb_answer) answer = {0};
    kb_answer_reset(&answer);
    g_autoptr(GError) failure = NULL;
    if (!(model->provider ? ask_service : ask_command)(model, prompt, &answer, cancel, &failure)) {
        g_autofree char *message = describe(model, failure);
        g_set_error_literal(error, KB_ERROR, kb_error_code_of(failure), message);
        return NULL;
    }

    const kb_usage *usage = &answer.usage;
    kb_reply reply = {
        .text = kb_keys_blank(model->keys, answer.text->str, (gssize)answer.text->len),
        .ending = answer.ending,
        .input_tokens =
            as_count(usage->input_tokens + usage->cache_read_tokens + usage->cache_write_tokens),
        .cached_tokens = as_count(usage->cache_read_tokens),
        .output_tokens = as_count(usage->output_tokens),
        .cost_usd = kb_price_cost_usd(&model->price, usage),
    };
    return g_memdup2(&reply, sizeof reply);
}
