#include "agent/search/edit.h"

#include "common/each.h"
#include "profiler/judge/judge.h"

/* With a `source` of NULL, any. */
static const kb_attempt *find_pending(const kb_run *run, const char *source)
{
    KB_EACH(kb_attempt, attempt, run->attempts) {
        if (attempt->kind == KB_EDIT && attempt->state != KB_CREDITED &&
            (!source || g_strcmp0(attempt->reply, source) == 0))
            return attempt;
    }
    return NULL;
}

bool kb_edit_is_pending(const kb_run *run)
{
    return find_pending(run, NULL) != NULL;
}

const kb_attempt *kb_edit_add(kb_run *run, const char *source, GError **error)
{
    const kb_attempt *same = find_pending(run, source);
    if (same)
        return same;
    const kb_candidate *best = kb_run_best(run);
    kb_attempt *edit = g_new(kb_attempt, 1);
    *edit = (kb_attempt){.id = (int)run->attempts->len + 1,
                         .state = KB_REPLIED,
                         .kind = KB_EDIT,
                         .parent = best ? best->id : 0,
                         .reply = g_strdup(source),
                         .candidate = -1};
    g_ptr_array_add(run->attempts, edit);
    return KB_SAVE(run->store, error, {KB_ATTEMPTS, edit}) ? edit : NULL;
}

const cJSON *kb_edit_rejection(const kb_run *run, int step)
{
    const kb_attempt *edit = run->attempts->pdata[step - 1];
    const kb_candidate *kernel =
        edit->candidate >= 0 ? run->candidates->pdata[edit->candidate] : NULL;
    return kernel && !kb_verdict_is_ok(kernel->verdict) ? kernel->verdict : NULL;
}
