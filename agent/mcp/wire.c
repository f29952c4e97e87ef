#include "agent/mcp/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 16, FIRST_FREE_FD = 3 };

struct kb_wire {
    int in;
    FILE *out;
    char chunk[CHUNK_BYTES];
    size_t taken, filled;
};

kb_wire *kb_wire_open(GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    kb_wire *wire = g_new0(kb_wire, 1);
    wire->in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    wire->out = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, FIRST_FREE_FD), "w");
    if (wire->in >= 0 && wire->out && freopen("/dev/null", "r", stdin) &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        return wire;
    g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "cannot serve on the standard streams: %s",
                g_strerror(errno));
    kb_wire_close(wire);
    return NULL;
}

void kb_wire_close(kb_wire *wire)
{
    if (wire->in >= 0)
        close(wire->in);
    g_clear_pointer(&wire->out, fclose);
    g_free(wire);
}

static bool refill(kb_wire *wire, GCancellable *cancel)
{
    /* With no events asked for, the output tells only of its reader's going. */
    GPollFD fds[] = {{wire->in, G_IO_IN, 0},
                     {fileno(wire->out), 0, 0},
                     {g_cancellable_get_fd(cancel), G_IO_IN, 0}};
    ssize_t size = -1;
    do {
        g_poll(fds, G_N_ELEMENTS(fds), -1);
        if (fds[1].revents || fds[2].revents)
            break;
        errno = EINTR;
        size = fds[0].revents ? read(wire->in, wire->chunk, sizeof wire->chunk) : -1;
    } while (size < 0 && (errno == EINTR || errno == EAGAIN));
    g_cancellable_release_fd(cancel);
    wire->taken = 0;
    wire->filled = (size_t)MAX(size, 0);
    return size > 0;
}

/* Keeps no more of a line than it takes to know that it is too long. False at the end. */
static bool read_line(kb_wire *wire, GString *line, size_t most_bytes, GCancellable *cancel)
{
    g_string_truncate(line, 0);
    while (wire->taken < wire->filled || refill(wire, cancel)) {
        const char *start = wire->chunk + wire->taken;
        const char *end = memchr(start, '\n', wire->filled - wire->taken);
        size_t size = end ? (size_t)(end - start) : wire->filled - wire->taken;
        if (line->len <= most_bytes)
            g_string_append_len(line, start, (gssize)size);
        wire->taken += size + (end != NULL);
        if (end)
            return true;
    }
    return line->len > 0 && !g_cancellable_is_cancelled(cancel);
}

/* A C string would end there, and what followed would be lost without a word. */
static bool has_escaped_nul(const char *json)
{
    for (const char *at = json; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (g_str_has_prefix(at, "\\u0000"))
            return true;
    }
    return false;
}

static cJSON *parse(const GString *line, size_t most_bytes, GError **error)
{
    cJSON *message = NULL;
    if (line->len > most_bytes)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "the message is over the limit of %d MiB",
                    KB_WIRE_MOST_MIB);
    else if (!g_utf8_validate_len(line->str, line->len, NULL))
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "the message is not UTF-8 text");
    else if (!(message = cJSON_ParseWithOpts(line->str, NULL, true)))
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "the line is not one whole JSON value");
    else if (has_escaped_nul(line->str))
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "the message holds \\u0000, which no text may");
    return message;
}

cJSON *kb_wire_read(kb_wire *wire, GCancellable *cancel, GError **error)
{
    const size_t most_bytes = (size_t)KB_WIRE_MOST_MIB << 20;
    g_autoptr(GString) line = g_string_new(NULL);
    while (read_line(wire, line, most_bytes, cancel)) {
        if (strspn(line->str, " \t\r") < line->len)
            return parse(line, most_bytes, error);
    }
    return NULL;
}

void kb_wire_write(kb_wire *wire, const cJSON *message)
{
    /* A compiler's words and a file's name can hold any bytes. */
    g_autofree char *text = kb_json_print(message), *valid = g_utf8_make_valid(text, -1);
    flockfile(wire->out);
    fprintf(wire->out, "%s\n", valid);
    fflush(wire->out);
    funlockfile(wire->out);
}
