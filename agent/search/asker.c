#include "agent/search/asker.h"

#include "agent/search/settle.h"
#include "common/each.h"
#include "common/text.h"

#include <glib/gstdio.h>

struct kb_asker {
    kb_search *search;
    GAsyncQueue *finished; /* Of `errand`. */
    int in_flight;
    bool spent;
};

/* The thread works on its own copy of the step, whose other members the search leaves alone while
 * it is requested. */
typedef struct {
    kb_asker *asker;
    kb_attempt *attempt;
    kb_attempt answered;
    GThread *thread;
    GError *error;
    bool unanswered; /* The error is the model's, and not the store's. */
} errand;

kb_asker *kb_asker_new(kb_search *search)
{
    kb_asker *asker = g_new(kb_asker, 1);
    *asker = (kb_asker){.search = search, .finished = g_async_queue_new()};
    return asker;
}

static kb_prompt prompt_of(const kb_run *run, const kb_attempt *attempt)
{
    return (kb_prompt){run->header->instructions, attempt->prompt};
}

/* Takes the reply's text. */
static bool store_reply(const kb_run *run, kb_attempt *attempt, kb_reply *reply, GError **error)
{
    attempt->state = KB_REPLIED;
    attempt->reply = g_steal_pointer(&reply->text);
    attempt->ending = (int)reply->ending;
    attempt->input_tokens = reply->input_tokens;
    attempt->cached_tokens = reply->cached_tokens;
    attempt->output_tokens = reply->output_tokens;
    attempt->cost_usd = reply->cost_usd;
    return KB_SAVE(run->store, error, {KB_ATTEMPTS, attempt});
}

static void *run_errand(void *data)
{
    errand *job = data;
    const kb_search *search = job->asker->search;
    kb_prompt prompt = prompt_of(search->run, &job->answered);
    g_autoptr(kb_reply) reply = kb_model_ask(search->model, &prompt, search->wrap_up, &job->error);
    job->unanswered = !reply;
    if (reply)
        store_reply(search->run, &job->answered, reply, &job->error);
    g_async_queue_push(job->asker->finished, job);
    return NULL;
}

char *kb_exchange_folder(const kb_run *run)
{
    return g_build_filename(run->folder, "exchange", NULL);
}

char *kb_exchange_file(const kb_run *run, const kb_attempt *attempt, const char *kind)
{
    g_autofree char *folder = kb_exchange_folder(run);
    return g_strdup_printf("%s/%03d.%s.md", folder, attempt->id, kind);
}

bool kb_asker_send(kb_asker *asker, kb_attempt *attempt, GError **error)
{
    const kb_run *run = asker->search->run;
    if (!asker->search->model) {
        kb_prompt prompt = prompt_of(run, attempt);
        g_autofree char *text = kb_prompt_join(&prompt),
                        *path = kb_exchange_file(run, attempt, "prompt");
        return kb_text_write(path, text, error);
    }
    errand *job = g_new(errand, 1);
    *job = (errand){.asker = asker, .attempt = attempt, .answered = *attempt};
    asker->in_flight++;
    job->thread = g_thread_new("model", run_errand, job);
    return true;
}

static bool collect_files(kb_search *search, GError **error)
{
    const kb_run *run = search->run;
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->state != KB_REQUESTED || !kb_attempt_asks_model(attempt))
            continue;
        g_autofree char *path = kb_exchange_file(run, attempt, "reply");
        GStatBuf status;
        /* An empty file is one that has yet to be written. */
        if (g_stat(path, &status) != 0 || status.st_size == 0)
            continue;
        kb_reply reply = {.text = kb_text_read(path, error), .cost_usd = NAN};
        if (!reply.text || !store_reply(run, attempt, &reply, error))
            return false;
        kb_settle_prepare(search, attempt);
    }
    return true;
}

static errand *end_errand(errand *job)
{
    g_thread_join(job->thread);
    job->asker->in_flight--;
    /* Memory stays as the store is. */
    if (job->error)
        g_free(job->answered.reply);
    else
        *job->attempt = job->answered;
    return job;
}

static void free_errand(errand *job)
{
    g_clear_error(&job->error);
    g_free(job);
}

static bool take_outcome(const errand *job, GError **error)
{
    kb_search *search = job->asker->search;
    if (!job->error) {
        kb_settle_prepare(search, job->attempt);
        return true;
    }
    kb_error_code code = kb_error_code_of(job->error);
    if (code == KB_ERROR_CANCELLED)
        return job->asker->spent = true;
    /* Sent again, it would stop the run for good. If no prompt has fitted yet, none may. */
    if (code == KB_ERROR_INPUT && kb_run_totals(search->run).model_calls) {
        kb_reply refusal = {.text = g_strdup(job->error->message), .ending = KB_REPLY_REFUSED};
        return store_reply(search->run, job->attempt, &refusal, error);
    }
    search->model_failed = job->unanswered;
    return kb_fail(error, KB_ERROR_MACHINE, "%s", job->error->message);
}

bool kb_asker_collect(kb_asker *asker, bool wait, GError **error)
{
    if (!asker->search->model)
        return collect_files(asker->search, error);
    for (errand *job; asker->in_flight; wait = false) {
        job = wait ? g_async_queue_pop(asker->finished) : g_async_queue_try_pop(asker->finished);
        if (!job)
            break;
        bool taken = take_outcome(end_errand(job), error);
        free_errand(job);
        if (!taken)
            return false;
    }
    return true;
}

bool kb_asker_is_busy(const kb_asker *asker)
{
    return asker->in_flight > 0;
}

bool kb_asker_is_spent(const kb_asker *asker)
{
    return asker->spent;
}

void kb_asker_free(kb_asker *asker)
{
    while (asker->in_flight)
        free_errand(end_errand(g_async_queue_pop(asker->finished)));
    g_async_queue_unref(asker->finished);
    g_free(asker);
}
