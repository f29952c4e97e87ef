#pragma once

#include "common/error.h"
#include "common/json.h"

#include <gio/gio.h>

/* One line of JSON. Between a judge and its own workers, bytes and a descriptor may go with it. */
typedef struct {
    cJSON *head;
    GBytes *body; /* Or NULL. */
    int fd;       /* Or -1. */
} kb_message;

/* `op` may be NULL, as in a reply. */
kb_message *kb_message_new(const char *op);
void kb_message_free(kb_message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_message, kb_message_free)

/* The body, if it has exactly this size. */
bool kb_message_read_body(const kb_message *message, void *to, size_t size, GError **error);

typedef struct kb_channel kb_channel;

/* Takes both descriptors, which may be the same. */
kb_channel *kb_channel_new(int in_fd, int out_fd);
void kb_channel_free(kb_channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_channel, kb_channel_free)

/* Sleeps until more has come, or the other end is gone. */
void kb_channel_await(const kb_channel *channel);

/* Both fail with KB_ERROR_CRASH when the other end is gone. A timeout of 0 waits for ever.
 * Several threads may send. */
bool kb_channel_send(kb_channel *channel, kb_message *message, GError **error);
kb_message *kb_channel_receive(kb_channel *channel, double timeout_s, GCancellable *cancel,
                               GError **error);
