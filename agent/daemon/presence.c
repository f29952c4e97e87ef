#include "agent/daemon/presence.h"

#include "agent/daemon/queue.h"
#include "agent/run/lock.h"
#include "common/json.h"
#include "common/text.h"

#include <errno.h>
#include <glib/gstdio.h>

#define LOCK "daemon.lock"
#define CARD "daemon.json"

int kb_presence_claim(GError **error)
{
    if (!kb_queue_make(error))
        return -1;
    g_autofree char *path = kb_queue_path(LOCK), *card = kb_queue_path(CARD), *host = NULL;
    int fd = kb_lock_take(path), cause = errno;
    int pid = fd < 0 ? kb_presence_find(&host) : 0;
    if (fd >= 0)
        g_unlink(card);
    else if (pid)
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE,
                    "a daemon already serves this KBAND_HOME: process %d on %s", pid, host);
    else
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "cannot lock %s: %s", path,
                    g_strerror(cause));
    return fd;
}

bool kb_presence_announce(int pid, GError **error)
{
    g_autoptr(cJSON) card = cJSON_CreateObject();
    cJSON_AddNumberToObject(card, "pid", pid);
    cJSON_AddStringToObject(card, "host", g_get_host_name());
    g_autofree char *path = kb_queue_path(CARD), *text = kb_json_print(card);
    return kb_text_write(path, text, error);
}

int kb_presence_find(char **host)
{
    g_autofree char *lock = kb_queue_path(LOCK), *path = kb_queue_path(CARD);
    g_autofree char *text = kb_lock_is_held(lock) ? kb_text_read(path, NULL) : NULL;
    g_autoptr(cJSON) card = cJSON_Parse(text);
    int pid = MAX(kb_json_int(card, "pid", 0), 0);
    *host = pid ? g_strdup(kb_json_string(card, "host", "")) : NULL;
    return pid;
}
