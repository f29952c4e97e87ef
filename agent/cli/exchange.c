#include "agent/cli/exchange.h"

#include "agent/search/asker.h"
#include "common/each.h"

#include <glib/gstdio.h>

static bool is_written(const kb_run *run, const kb_attempt *attempt, const char *kind)
{
    g_autofree char *path = kb_exchange_file(run, attempt, kind);
    GStatBuf status;
    return g_stat(path, &status) == 0 && status.st_size > 0;
}

GPtrArray *kb_exchange_unanswered(const kb_run *run)
{
    GPtrArray *unanswered = g_ptr_array_new();
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->state == KB_REQUESTED && is_written(run, attempt, "prompt") &&
            !is_written(run, attempt, "reply"))
            g_ptr_array_add(unanswered, attempt);
    }
    return unanswered;
}

bool kb_exchange_is_idle(const kb_run *run)
{
    g_autoptr(GPtrArray) unanswered = kb_exchange_unanswered(run);
    kb_totals totals = kb_run_totals(run);
    return kb_run_uses(run, "files") && kb_run_is(run, "waiting") && totals.pending &&
           (int)unanswered->len == totals.pending &&
           (totals.pending >= run->header->width || totals.steps >= run->header->budget);
}
