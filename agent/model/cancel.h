#pragma once

#include "common/error.h"

#include <gio/gio.h>

/* How long any wait may go without looking for a cancellation. */
enum { KB_CANCEL_POLL_MS = 20 };

/* False, with KB_ERROR_CANCELLED, once `cancel` has fired. */
static inline bool kb_cancel_check(GCancellable *cancel, GError **error)
{
    return !g_cancellable_is_cancelled(cancel) ||
           kb_fail(error, KB_ERROR_CANCELLED, "the request was cancelled");
}

/* Sleeps, and is false if `cancel` has fired by the end. */
static inline bool kb_pause(double wait_s, GCancellable *cancel)
{
    GPollFD fired = {g_cancellable_get_fd(cancel), G_IO_IN, 0};
    gint64 end_us = g_get_monotonic_time() + (gint64)(wait_s * G_USEC_PER_SEC), left_us = 0;
    while (!g_cancellable_is_cancelled(cancel) && (left_us = end_us - g_get_monotonic_time()) > 0)
        g_poll(&fired, 1, (int)(left_us / 1000) + 1);
    g_cancellable_release_fd(cancel);
    return !g_cancellable_is_cancelled(cancel);
}
