#pragma once

#include "profiler/backend.h"
#include "profiler/process/channel.h"

/* The runner process's main loop. */
void kb_runner_serve(kb_channel *channel);

/* A program that runs kernels of another language inside a runner. */
typedef struct {
    /* Opens the device, confines the process, and gives the operations to serve. */
    const kb_runner_ops *(*open)(const kb_backend *backend, const kb_message *request,
                                 GError **error);
    /* Adds an `answer` to the reply, for kb_runner_ask. */
    bool (*answer)(const cJSON *request, cJSON *reply, GError **error);
} kb_runner_host;

void kb_runner_serve_hosted(kb_channel *channel, const kb_runner_host *host);
