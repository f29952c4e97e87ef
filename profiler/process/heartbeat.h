#pragma once

#include "profiler/process/channel.h"

/* Tells the other end each second that this process is there, and ends the process once the other
 * end is not: a worker on another machine has no parent to die with. */
typedef struct kb_heartbeat kb_heartbeat;

kb_heartbeat *kb_heartbeat_start(kb_channel *channel);
void kb_heartbeat_stop(kb_heartbeat *heartbeat);

static inline bool kb_is_heartbeat(const kb_message *message)
{
    return kb_json_bool(message->head, "heartbeat");
}
