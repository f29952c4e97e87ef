#include "agent/run/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* One who only looks holds the lock for a moment, as does a child between fork and exec. */
enum { TRIES = 25, PAUSE_MS = 10 };

int kb_lock_take(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    for (int tries = 1; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        int cause = errno;
        if (cause != EWOULDBLOCK || tries == TRIES) {
            close(fd);
            errno = cause;
            return -1;
        }
        g_usleep(PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    }
    return fd;
}

bool kb_lock_is_held(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool held = flock(fd, LOCK_SH | LOCK_NB) != 0;
    close(fd);
    return held;
}
