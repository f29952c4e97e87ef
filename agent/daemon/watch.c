#include "agent/daemon/watch.h"

#include "agent/model/cancel.h"

#include <math.h>

/* Time that is counted and not yet saved is lost in a crash. */
enum { LOOK_EVERY_MS = 100, LOOKS_PER_SAVE = 50 };

#define WRAP_UP_SHARE 0.2
#define LONGEST_WRAP_UP_S 120

static void look(kb_watch *watch, bool save)
{
    watch->cancelled |= g_file_test(watch->cancel_path, G_FILE_TEST_EXISTS);
    bool stop = watch->cancelled || g_cancellable_is_cancelled(watch->interruption);
    for (kb_account **account = watch->accounts; *account; account++) {
        kb_balance balance = kb_account_balance(*account);
        double left_s = balance.caps.time_s - balance.worked_s;
        stop |= left_s <= 0;
        if (!watch->out_of_time &&
            left_s <= fmin(WRAP_UP_SHARE * balance.caps.time_s, LONGEST_WRAP_UP_S))
            watch->out_of_time = *account;
        if (save && isfinite(left_s))
            kb_account_save(*account, NULL);
    }
    if (stop)
        g_cancellable_cancel(watch->cancel);
    if (stop || watch->out_of_time)
        g_cancellable_cancel(watch->wrap_up);
}

static void *keep_watch(void *data)
{
    kb_watch *watch = data;
    for (int looks = 1; kb_pause(LOOK_EVERY_MS / 1e3, watch->stop); looks++)
        look(watch, looks % LOOKS_PER_SAVE == 0);
    return NULL;
}

void kb_watch_start(kb_watch *watch, const kb_run *run, kb_account *queue,
                    GCancellable *interruption)
{
    *watch = (kb_watch){.wrap_up = g_cancellable_new(),
                        .cancel = g_cancellable_new(),
                        .accounts = {run->account, queue},
                        .cancel_path = kb_run_cancel_path(run->folder),
                        .interruption = interruption,
                        .stop = g_cancellable_new()};
    for (kb_account **account = watch->accounts; *account; account++)
        kb_account_add_workers(*account, 1);
    look(watch, false);
    watch->thread = g_thread_new("watch", keep_watch, watch);
}

void kb_watch_stop(kb_watch *watch)
{
    g_cancellable_cancel(watch->stop);
    g_thread_join(watch->thread);
    for (kb_account **account = watch->accounts; *account; account++) {
        kb_account_add_workers(*account, -1);
        kb_account_save(*account, NULL);
    }
    g_clear_object(&watch->stop);
    g_clear_object(&watch->cancel);
    g_clear_object(&watch->wrap_up);
    g_clear_pointer(&watch->cancel_path, g_free);
}
