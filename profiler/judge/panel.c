#include "profiler/judge/panel.h"

#include "common/each.h"
#include "profiler/judge/link.h"
#include "profiler/process/launcher.h"

enum {
    MOST_TRIES = 3,
    /* Another judge has to vet the problem and compile anew, so a short wait is cheaper. */
    MOVE_AFTER_MS = 250,
    /* A spare judge holds device memory, and perhaps a cluster's allocation. */
    SPARE_FOR_S = 10,
    RESTART_AFTER_S = 60,
};

#define REPLACED "its work goes to a new judge"

/* A place for a judge. It has a thread for the panel's life, since a process dies with its thread.
 */
typedef struct {
    kb_panel *panel;
    char *device;
    GStrv launcher;
    GThread *thread;
    GCancellable *cancel;
    enum { EMPTY, STARTING, READY } state;
    kb_link *link;
    guint64 current; /* The number of the member whose problem is open. */
    GQueue hints;
    gint64 failed_us, used_us;
} seat;

struct kb_member {
    kb_panel *panel;
    guint64 number;
    cJSON *opening;
    char *device_name, *key; /* What its measurements are taken on, once that is known. */
    seat *home;              /* The last to serve it. */
    bool pinned;             /* Not every judge suits it, so it stays while its home is ready. */
};

/* Counted, as are members, so that one who is cancelled need not wait for the judge. */
typedef struct {
    kb_member *member;
    cJSON *request, *result;
    GError *error;
    gint64 queued_us;
    int tries;
    double device_s;
    bool done, abandoned;
} task;

struct kb_panel {
    GMutex mutex;
    GCond changed;
    GPtrArray *seats;
    GQueue tasks;
    int members;
    guint64 last_number;
    double silence_s;
    void (*note)(const char *format, ...);
    const char *python;
    bool remote, closing;
};

static void member_clear(void *data)
{
    kb_member *member = data;
    cJSON_Delete(member->opening);
    g_free(member->device_name);
    g_free(member->key);
}

static void task_clear(void *data)
{
    task *job = data;
    g_atomic_rc_box_release_full(job->member, member_clear);
    cJSON_Delete(job->request);
    cJSON_Delete(job->result);
    g_clear_error(&job->error);
}

static void complete(task *job)
{
    job->done = true;
    g_atomic_rc_box_release_full(job, task_clear);
}

static bool is_past(gint64 since_us, double seconds)
{
    return (double)(g_get_monotonic_time() - since_us) >= seconds * G_USEC_PER_SEC;
}

static int count_seats(const kb_panel *panel, guint least_state)
{
    int count = 0;
    KB_EACH(seat, place, panel->seats)
        count += place->state >= least_state;
    return count;
}

/* While no judge works each seat gets one try, so that the failure of all comes to light. */
static seat *next_to_start(const kb_panel *panel)
{
    KB_EACH(seat, place, panel->seats) {
        if (place->state == EMPTY &&
            (!place->failed_us ||
             (count_seats(panel, READY) && is_past(place->failed_us, RESTART_AFTER_S))))
            return place;
    }
    return NULL;
}

/* A judge for each member at most. One that is slow to start, perhaps in a cluster's queue, does
 * not keep another from trying. */
static bool is_wanted(const seat *place)
{
    const kb_panel *panel = place->panel;
    int live = 0;
    KB_EACH(seat, other, panel->seats)
        live += other->state == READY ||
                (other->state == STARTING && !is_past(other->used_us, panel->silence_s));
    return panel->tasks.length && next_to_start(panel) == place && live < panel->members;
}

static void tell(const seat *place, const GError *cause, const char *remedy)
{
    if (place->panel->note && cause->code != KB_ERROR_CANCELLED)
        place->panel->note("  %s: %s; %s", place->device, cause->message, remedy);
}

static void add_seat(kb_panel *panel, const char *device, char *const *launcher);

static void give_up_on_all(kb_panel *panel, const GError *cause)
{
    for (task *job; (job = g_queue_pop_head(&panel->tasks)); complete(job))
        job->error = g_error_copy(cause);
    KB_EACH(seat, place, panel->seats)
        place->failed_us = 0;
}

/* This and the functions below are called with the mutex held, and let go of it while they wait. */
static void start_judge(seat *place)
{
    kb_panel *panel = place->panel;
    bool every_gpu = strcmp(place->device, KB_EVERY_GPU) == 0;
    place->state = STARTING;
    place->used_us = g_get_monotonic_time();
    g_cond_broadcast(&panel->changed);
    g_mutex_unlock(&panel->mutex);
    g_autoptr(GError) cause = NULL;
    kb_link *link = kb_link_open(every_gpu ? "cuda:0" : place->device, place->launcher,
                                 panel->python, panel->silence_s, place->cancel, &cause);
    g_mutex_lock(&panel->mutex);
    place->link = link;
    place->state = link ? READY : EMPTY;
    place->current = 0;
    place->used_us = g_get_monotonic_time();
    place->failed_us = link ? 0 : place->used_us;
    if (!link && place->launcher)
        g_prefix_error(&cause, "cannot start a judge through %s: ", place->launcher[0]);
    if (!link && !count_seats(panel, STARTING) && !next_to_start(panel))
        give_up_on_all(panel, cause);
    else if (!link)
        tell(place, cause, "the others go on");
    if (!link || !every_gpu || panel->closing)
        return;
    g_free(place->device);
    place->device = g_strdup("cuda:0");
    for (int i = 1; i < kb_json_int(link->device, "gpu_count", 1); i++) {
        g_autofree char *device = g_strdup_printf("cuda:%d", i);
        add_seat(panel, device, place->launcher);
    }
}

static void stop_judge(seat *place)
{
    kb_link *link = g_steal_pointer(&place->link);
    place->state = EMPTY;
    g_queue_clear_full(&place->hints, (GDestroyNotify)cJSON_Delete);
    g_cond_broadcast(&place->panel->changed);
    g_mutex_unlock(&place->panel->mutex);
    kb_link_close(link);
    g_mutex_lock(&place->panel->mutex);
}

static cJSON *ask_judge(seat *place, const cJSON *request, GCancellable *cancel, GError **error)
{
    g_mutex_unlock(&place->panel->mutex);
    cJSON *result = kb_link_ask(place->link, request, cancel, error);
    g_mutex_lock(&place->panel->mutex);
    return result;
}

static void pass_hint(seat *place)
{
    g_autoptr(cJSON) hint = g_queue_pop_head(&place->hints);
    g_autoptr(GError) cause = NULL;
    cJSON_Delete(ask_judge(place, hint, place->cancel, &cause));
    if (kb_worker_is_alive(place->link->worker))
        return;
    tell(place, cause, REPLACED);
    stop_judge(place);
}

static bool has_home(const kb_member *member)
{
    return member->home && member->home->state == READY;
}

static task *take_task(seat *place)
{
    for (GList *link = place->panel->tasks.head; link; link = link->next) {
        task *job = link->data;
        const kb_member *member = job->member;
        if (member->home == place || !has_home(member) ||
            (!member->pinned && is_past(job->queued_us, MOVE_AFTER_MS / 1e3))) {
            g_queue_delete_link(&place->panel->tasks, link);
            return job;
        }
    }
    return NULL;
}

/* Notes the value the first time, and later says whether it is still the same. */
static bool keeps(char **known, const char *value)
{
    if (!*known)
        *known = g_strdup(value);
    return strcmp(*known, value) == 0;
}

/* False if the judge's measurements would not compare with the member's earlier ones. */
static bool attempt(seat *place, task *job, GError **error)
{
    kb_member *member = job->member;
    if (!keeps(&member->device_name, kb_json_string(place->link->device, "name", "")))
        return false;
    if (member->opening && (place->current != member->number || !job->request)) {
        place->current = 0;
        g_autoptr(cJSON) opened = ask_judge(place, member->opening, place->cancel, error);
        job->device_s += place->link->device_s;
        if (!opened || !keeps(&member->key, kb_json_string(opened, "key", "")))
            return !opened;
        place->current = member->number;
        job->result = job->request ? NULL : g_steal_pointer(&opened);
    }
    member->home = place;
    if (job->request) {
        job->result = ask_judge(place, job->request, place->cancel, error);
        job->device_s += place->link->device_s;
    } else if (!member->opening) {
        job->result = cJSON_Duplicate(place->link->device, true);
    }
    return true;
}

static void serve(seat *place, task *job)
{
    g_autoptr(GError) cause = NULL;
    bool suits = attempt(place, job, &cause);
    bool broken = cause && (cause->code == KB_ERROR_MACHINE || cause->code == KB_ERROR_CANCELLED);
    bool again = suits ? broken && ++job->tries < MOST_TRIES
                       : has_home(job->member) && job->member->home != place;
    job->member->pinned |= !suits;
    place->used_us = g_get_monotonic_time();
    if (again && !job->abandoned) {
        if (broken)
            tell(place, cause, REPLACED);
        g_queue_push_head(&place->panel->tasks, job);
    } else {
        job->error = suits ? g_steal_pointer(&cause)
                           : g_error_new(KB_ERROR, KB_ERROR_MACHINE,
                                         "the new judge has another device, driver or compiler");
        complete(job);
    }
    if (broken)
        stop_judge(place);
}

static void *keep_seat(void *data)
{
    seat *place = data;
    kb_panel *panel = place->panel;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&panel->mutex);
    while (!panel->closing) {
        g_cancellable_reset(place->cancel);
        task *job = NULL;
        if (place->hints.length) {
            pass_hint(place);
        } else if (place->link && (job = take_task(place))) {
            serve(place, job);
        } else if (is_wanted(place)) {
            start_judge(place);
        } else if (place->link && count_seats(panel, READY) > panel->members &&
                   is_past(place->used_us, SPARE_FOR_S)) {
            stop_judge(place);
        } else {
            gint64 wait_us = panel->tasks.length ? MOVE_AFTER_MS * G_TIME_SPAN_MILLISECOND
                             : place->link       ? SPARE_FOR_S * G_TIME_SPAN_SECOND
                                                 : G_TIME_SPAN_DAY;
            g_cond_wait_until(&panel->changed, &panel->mutex, g_get_monotonic_time() + wait_us);
            continue;
        }
        g_cond_broadcast(&panel->changed);
    }
    if (place->link)
        stop_judge(place);
    return NULL;
}

static void add_seat(kb_panel *panel, const char *device, char *const *launcher)
{
    seat *place = g_new(seat, 1);
    *place = (seat){.panel = panel,
                    .device = g_strdup(device),
                    .launcher = g_strdupv((char **)launcher),
                    .cancel = g_cancellable_new()};
    g_ptr_array_add(panel->seats, place);
    place->thread = g_thread_new("judge", keep_seat, place);
}

kb_panel *kb_panel_new(const kb_panel_settings *settings, GError **error)
{
    g_autoptr(GPtrArray) launchers = kb_launchers_parse(settings->launchers, error);
    if (!launchers)
        return NULL;
    kb_panel *panel = g_new(kb_panel, 1);
    *panel = (kb_panel){.seats = g_ptr_array_new(),
                        .silence_s = settings->silence_s,
                        .note = settings->note,
                        .python = settings->python,
                        .remote = launchers->len > 0};
    if (!panel->remote)
        g_ptr_array_add(launchers, NULL);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&panel->mutex);
    for (int copy = 0; copy < settings->copies; copy++) {
        for (char *const *device = settings->devices; *device; device++) {
            for (guint i = 0; i < launchers->len; i++)
                add_seat(panel, *device, launchers->pdata[i]);
        }
    }
    return panel;
}

void kb_panel_free(kb_panel *panel)
{
    g_mutex_lock(&panel->mutex);
    panel->closing = true;
    KB_EACH(seat, place, panel->seats)
        g_cancellable_cancel(place->cancel);
    g_cond_broadcast(&panel->changed);
    g_mutex_unlock(&panel->mutex);
    KB_EACH(seat, place, panel->seats)
        g_thread_join(place->thread);
    KB_EACH(seat, place, panel->seats) {
        g_object_unref(place->cancel);
        g_strfreev(place->launcher);
        g_free(place->device);
        g_free(place);
    }
    g_ptr_array_unref(panel->seats);
    g_free(panel);
}

bool kb_panel_is_remote(const kb_panel *panel)
{
    return panel->remote;
}

bool kb_panel_is_shared(kb_panel *panel)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&panel->mutex);
    return panel->members > 1;
}

kb_member *kb_panel_join(kb_panel *panel, cJSON *opening, const kb_member *before)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&panel->mutex);
    kb_member *member = g_atomic_rc_box_new(kb_member);
    *member = (kb_member){.panel = panel,
                          .number = ++panel->last_number,
                          .opening = opening,
                          .device_name = before ? g_strdup(before->device_name) : NULL,
                          .home = before ? before->home : NULL};
    panel->members++;
    return member;
}

void kb_panel_leave(kb_member *member)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&member->panel->mutex);
    member->panel->members--;
    g_atomic_rc_box_release_full(member, member_clear);
}

static void wake(G_GNUC_UNUSED GCancellable *cancel, void *data)
{
    kb_panel *panel = data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&panel->mutex);
    g_cond_broadcast(&panel->changed);
}

/* A judge that others share finishes the task, since a new one would have to vet for them all. */
static void abandon(kb_panel *panel, task *job)
{
    job->abandoned = true;
    if (g_queue_remove(&panel->tasks, job))
        complete(job);
    else if (panel->members == 1 && job->member->home)
        g_cancellable_cancel(job->member->home->cancel);
}

cJSON *kb_panel_ask(kb_member *member, cJSON *request, double *device_s, GCancellable *cancel,
                    GError **error)
{
    kb_panel *panel = member->panel;
    task *job = g_atomic_rc_box_new(task);
    *job = (task){.member = g_atomic_rc_box_acquire(member),
                  .request = request,
                  .queued_us = g_get_monotonic_time()};
    gulong handler = cancel ? g_cancellable_connect(cancel, G_CALLBACK(wake), panel, NULL) : 0;
    g_mutex_lock(&panel->mutex);
    g_queue_push_tail(&panel->tasks, g_atomic_rc_box_acquire(job));
    g_cond_broadcast(&panel->changed);
    while (!job->done && !g_cancellable_is_cancelled(cancel))
        g_cond_wait(&panel->changed, &panel->mutex);
    cJSON *result = job->done ? g_steal_pointer(&job->result) : NULL;
    *device_s += job->device_s;
    if (!job->done) {
        abandon(panel, job);
        g_set_error(error, KB_ERROR, KB_ERROR_CANCELLED, "interrupted");
    } else if (!result) {
        g_propagate_error(error, g_steal_pointer(&job->error));
    }
    g_mutex_unlock(&panel->mutex);
    g_cancellable_disconnect(cancel, handler);
    g_atomic_rc_box_release_full(job, task_clear);
    return result;
}

void kb_panel_hint(kb_member *member, cJSON *request)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&member->panel->mutex);
    if (has_home(member))
        g_queue_push_tail(&member->home->hints, request);
    else
        cJSON_Delete(request);
    g_cond_broadcast(&member->panel->changed);
}
