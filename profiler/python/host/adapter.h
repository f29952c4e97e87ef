#pragma once

/* The way from the runner's library to the Python code that loaded it. */

#include "profiler/backend.h"

/* adapter/kband/host.py says what each `op` takes and gives. */
typedef void (*kb_adapter)(const char *op, int kernel, const char *text, uint64_t *numbers);

bool kb_adapter_do(const char *op, int kernel, const char *text, uint64_t *numbers, GError **error);

/* For an op that answers in JSON. */
cJSON *kb_adapter_ask(const char *op, const cJSON *argument, GError **error);

#define KB_EXPORT __attribute__((visibility("default")))

/* What Python calls. The nursery says hello once, with a `failure` if it cannot work. It then forks
 * for each descriptor that it gets, until one is -1, and the fork serves that. */
KB_EXPORT void kb_python_hello(const char *version, const char *failure);
KB_EXPORT int kb_python_await(void);
KB_EXPORT void kb_python_serve(int fd, int judge, kb_adapter adapter);

/* Ends an op. `kind` is "answer", or names the kind of failure. */
KB_EXPORT void kb_python_reply(const char *kind, const char *text);
