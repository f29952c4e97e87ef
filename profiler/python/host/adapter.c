#include "profiler/python/host/adapter.h"

#include "profiler/process/worker.h"
#include "profiler/python/host/run.h"

#include <unistd.h>

static struct {
    kb_channel *nursery;
    kb_adapter call;
    GError *failure;
    cJSON *answer;
} adapter;

void kb_python_hello(const char *version, const char *failure)
{
    adapter.nursery = kb_channel_new(STDIN_FILENO, STDIN_FILENO);
    g_autoptr(kb_message) hello = kb_message_new(NULL);
    cJSON_AddStringToObject(hello->head, failure ? "error" : "version",
                            failure ? failure : version);
    kb_channel_send(adapter.nursery, hello, NULL);
}

int kb_python_await(void)
{
    g_autoptr(kb_message) request = kb_channel_receive(adapter.nursery, 0, NULL, NULL);
    return request ? g_steal_fd(&request->fd) : -1;
}

void kb_python_serve(int fd, int judge, kb_adapter call)
{
    adapter.call = call;
    g_autoptr(kb_channel) channel = kb_channel_new(fd, fd);
    kb_worker_greet(channel, judge);
    kb_runner_serve_hosted(channel, &kb_python_host);
}

void kb_python_reply(const char *kind, const char *text)
{
    static const char *const kinds[] = {[KB_ERROR_INPUT] = "invalid",
                                        [KB_ERROR_MACHINE] = "machine",
                                        [KB_ERROR_COMPILE] = "compile",
                                        [KB_ERROR_WRONG] = "wrong",
                                        [KB_ERROR_CRASH] = "crash"};
    for (size_t code = 0; code < G_N_ELEMENTS(kinds); code++) {
        if (g_strcmp0(kinds[code], kind) == 0) {
            g_set_error_literal(&adapter.failure, KB_ERROR, (int)code, text);
            return;
        }
    }
    adapter.answer = cJSON_Parse(text);
}

bool kb_adapter_do(const char *op, int kernel, const char *text, uint64_t *numbers, GError **error)
{
    adapter.call(op, kernel, text, numbers);
    if (!adapter.failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&adapter.failure));
    return false;
}

cJSON *kb_adapter_ask(const char *op, const cJSON *argument, GError **error)
{
    g_autofree char *text = kb_json_print(argument);
    return kb_adapter_do(op, 0, text, NULL, error) ? g_steal_pointer(&adapter.answer) : NULL;
}
