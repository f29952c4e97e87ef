#include "profiler/process/heartbeat.h"

#include <unistd.h>

struct kb_heartbeat {
    kb_channel *channel;
    GAsyncQueue *stop;
    GThread *thread;
};

static void *beat(void *data)
{
    const kb_heartbeat *heartbeat = data;
    g_autoptr(kb_message) message = kb_message_new(NULL);
    cJSON_AddTrueToObject(message->head, "heartbeat");
    do {
        if (!kb_channel_send(heartbeat->channel, message, NULL))
            _exit(1);
    } while (!g_async_queue_timeout_pop(heartbeat->stop, G_USEC_PER_SEC));
    return NULL;
}

kb_heartbeat *kb_heartbeat_start(kb_channel *channel)
{
    kb_heartbeat *heartbeat = g_new(kb_heartbeat, 1);
    *heartbeat = (kb_heartbeat){.channel = channel, .stop = g_async_queue_new()};
    heartbeat->thread = g_thread_new("heartbeat", beat, heartbeat);
    return heartbeat;
}

void kb_heartbeat_stop(kb_heartbeat *heartbeat)
{
    g_async_queue_push(heartbeat->stop, heartbeat);
    g_thread_join(heartbeat->thread);
    g_async_queue_unref(heartbeat->stop);
    g_free(heartbeat);
}
