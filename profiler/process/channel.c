#include "profiler/process/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_MESSAGE_BYTES = 256 << 20, READ_BYTES = 64 << 10 };

/* One read may end a message and bring the next one's descriptor, but never more. */
enum { MAX_WAITING_FDS = 2 };

struct kb_channel {
    int in_fd, out_fd;
    GArray *waiting_fds; /* Each goes to the next message whose head asks for one. */
    GByteArray *unread;
    GMutex sending;
};

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} fd_envelope;

kb_message *kb_message_new(const char *op)
{
    kb_message *message = g_new0(kb_message, 1);
    message->head = cJSON_CreateObject();
    message->fd = -1;
    if (op)
        cJSON_AddStringToObject(message->head, "op", op);
    return message;
}

void kb_message_free(kb_message *message)
{
    cJSON_Delete(message->head);
    g_bytes_unref(message->body);
    if (message->fd >= 0)
        close(message->fd);
    g_free(message);
}

bool kb_message_read_body(const kb_message *message, void *to, size_t size, GError **error)
{
    if (!message->body || g_bytes_get_size(message->body) != size)
        return kb_fail(error, KB_ERROR_MACHINE, "a worker's message has the wrong size");
    memcpy(to, g_bytes_get_data(message->body, NULL), size);
    return true;
}

kb_channel *kb_channel_new(int in_fd, int out_fd)
{
    kb_channel *channel = g_new(kb_channel, 1);
    *channel = (kb_channel){.in_fd = in_fd,
                            .out_fd = out_fd,
                            .waiting_fds = g_array_new(false, false, sizeof(int)),
                            .unread = g_byte_array_new()};
    return channel;
}

void kb_channel_free(kb_channel *channel)
{
    close(channel->in_fd);
    if (channel->out_fd != channel->in_fd)
        close(channel->out_fd);
    for (guint i = 0; i < channel->waiting_fds->len; i++)
        close(g_array_index(channel->waiting_fds, int, i));
    g_array_unref(channel->waiting_fds);
    g_byte_array_unref(channel->unread);
    g_free(channel);
}

static ssize_t write_with_fd(int socket, const char *data, size_t size, int fd)
{
    fd_envelope envelope = {.header = {.cmsg_len = CMSG_LEN(sizeof fd),
                                       .cmsg_level = SOL_SOCKET,
                                       .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&envelope.header), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)data, size},
                            .msg_iovlen = 1,
                            .msg_control = &envelope,
                            .msg_controllen = sizeof envelope};
    return sendmsg(socket, &header, 0);
}

bool kb_channel_send(kb_channel *channel, kb_message *message, GError **error)
{
    gsize body_size = 0;
    const char *body = message->body ? g_bytes_get_data(message->body, &body_size) : NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(message->head, "body");
    cJSON_DeleteItemFromObjectCaseSensitive(message->head, "descriptor");
    if (body_size)
        cJSON_AddNumberToObject(message->head, "body", (double)body_size);
    if (message->fd >= 0)
        cJSON_AddTrueToObject(message->head, "descriptor");
    g_autofree char *line = kb_json_print(message->head);
    g_autoptr(GString) frame = g_string_append_c(g_string_new(line), '\n');
    g_string_append_len(frame, body, (gssize)body_size);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->sending);
    for (size_t sent = 0; sent < frame->len;) {
        ssize_t count = sent == 0 && message->fd >= 0
                            ? write_with_fd(channel->out_fd, frame->str, frame->len, message->fd)
                            : write(channel->out_fd, frame->str + sent, frame->len - sent);
        if (count < 0 && errno != EINTR)
            return kb_fail(error, KB_ERROR_CRASH, "the connection closed: %s", g_strerror(errno));
        sent += (size_t)MAX(count, 0);
    }
    return true;
}

/* The envelope's padding has room for more descriptors than a message may carry. */
static void keep_fds(kb_channel *channel, const struct cmsghdr *header)
{
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (i == 0 && channel->waiting_fds->len < MAX_WAITING_FDS)
            g_array_append_val(channel->waiting_fds, fd);
        else
            close(fd);
    }
}

static ssize_t read_with_fd(kb_channel *channel, void *data, size_t size)
{
    fd_envelope envelope;
    struct msghdr header = {.msg_iov = &(struct iovec){data, size},
                            .msg_iovlen = 1,
                            .msg_control = &envelope,
                            .msg_controllen = sizeof envelope};
    ssize_t count = recvmsg(channel->in_fd, &header, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == ENOTSOCK)
        return read(channel->in_fd, data, size);
    if (count > 0 && CMSG_FIRSTHDR(&header) && envelope.header.cmsg_type == SCM_RIGHTS)
        keep_fds(channel, &envelope.header);
    return count;
}

static bool read_more(kb_channel *channel, gint64 deadline_us, GCancellable *cancel, GError **error)
{
    if (channel->unread->len > MAX_MESSAGE_BYTES)
        return kb_fail(error, KB_ERROR_MACHINE, "a message is over %d bytes", MAX_MESSAGE_BYTES);
    struct pollfd waits[] = {{channel->in_fd, POLLIN, 0},
                             {g_cancellable_get_fd(cancel), POLLIN, 0}};
    gint64 left_ms = deadline_us ? MAX(deadline_us - g_get_monotonic_time(), 0) / 1000 : -1;
    int ready = (int)TEMP_FAILURE_RETRY(poll(waits, 2, (int)MIN(left_ms, G_MAXINT)));
    g_cancellable_release_fd(cancel);
    if (g_cancellable_is_cancelled(cancel))
        return kb_fail(error, KB_ERROR_CANCELLED, "interrupted");
    if (ready == 0)
        return kb_fail(error, KB_ERROR_TIMEOUT, "no answer in time");

    guint8 data[READ_BYTES];
    ssize_t count = TEMP_FAILURE_RETRY(read_with_fd(channel, data, sizeof data));
    if (count <= 0)
        return kb_fail(error, KB_ERROR_CRASH, "the connection closed");
    g_byte_array_append(channel->unread, data, (guint)count);
    return true;
}

kb_message *kb_channel_receive(kb_channel *channel, double timeout_s, GCancellable *cancel,
                               GError **error)
{
    gint64 deadline_us = timeout_s > 0 ? g_get_monotonic_time() + (gint64)(timeout_s * 1e6) : 0;
    GByteArray *unread = channel->unread;
    guint line_size = 0;
    for (;; line_size++) {
        if (line_size == unread->len && !read_more(channel, deadline_us, cancel, error))
            return NULL;
        if (unread->data[line_size] == '\n')
            break;
    }

    g_autoptr(kb_message) message = g_new0(kb_message, 1);
    message->fd = -1;
    message->head = cJSON_ParseWithLength((const char *)unread->data, line_size);
    guint head_size = line_size + 1;
    int body_size = kb_json_int(message->head, "body", 0);
    if (!cJSON_IsObject(message->head) || body_size < 0) {
        g_byte_array_remove_range(unread, 0, head_size);
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "a message is not a JSON object");
        return NULL;
    }
    /* Nothing is taken until all is here, so that a timeout loses no part of a message. */
    while (unread->len - head_size < (guint)body_size) {
        if (!read_more(channel, deadline_us, cancel, error))
            return NULL;
    }
    if (body_size)
        message->body = g_bytes_new(unread->data + head_size, (gsize)body_size);
    g_byte_array_remove_range(unread, 0, head_size + (guint)body_size);
    if (kb_json_bool(message->head, "descriptor") && channel->waiting_fds->len) {
        message->fd = g_array_index(channel->waiting_fds, int, 0);
        g_array_remove_index(channel->waiting_fds, 0);
    }
    return g_steal_pointer(&message);
}

void kb_channel_await(const kb_channel *channel)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){channel->in_fd, POLLIN, 0}, 1, -1));
}
