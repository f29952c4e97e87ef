#include "agent/run/account.h"

#include "agent/model/cancel.h"
#include "common/json.h"
#include "common/text.h"

#include <math.h>

struct kb_account {
    char *path;
    kb_balance balance;
    double reserved_usd;
    int reservations, workers;
    gint64 counted_until_us;
};

/* One for all accounts, since a request draws on two at once. */
static GMutex mutex;
static GCond settled;

#define LOCK G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex)

kb_account *kb_account_open(const char *path, GError **error)
{
    bool is_new = !g_file_test(path, G_FILE_TEST_EXISTS);
    g_autofree char *text = is_new ? g_strdup("{}") : kb_text_read(path, error);
    g_autoptr(cJSON) stored = text ? cJSON_Parse(text) : NULL;
    if (text && !stored)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s is damaged; removing it lifts the caps and forgets what was used", path);
    if (!stored)
        return NULL;
    kb_account *account = g_new0(kb_account, 1);
    account->path = g_strdup(path);
    account->balance = (kb_balance){{kb_json_number(stored, "max_cost_usd", INFINITY),
                                     kb_json_number(stored, "max_time_s", INFINITY)},
                                    kb_json_number(stored, "spent_usd", 0),
                                    kb_json_number(stored, "worked_s", 0),
                                    kb_json_number(stored, "device_s", 0)};
    return account;
}

void kb_account_free(kb_account *account)
{
    g_free(account->path);
    g_free(account);
}

static void count_time(kb_account *account)
{
    gint64 now_us = g_get_monotonic_time();
    if (account->workers > 0)
        account->balance.worked_s += (double)(now_us - account->counted_until_us) / 1e6;
    account->counted_until_us = now_us;
}

kb_balance kb_account_balance(kb_account *account)
{
    LOCK;
    count_time(account);
    return account->balance;
}

static bool save(kb_account *account, GError **error)
{
    count_time(account);
    const kb_balance *balance = &account->balance;
    g_autoptr(cJSON) stored = cJSON_CreateObject();
    cJSON_AddNumberToObject(stored, "max_cost_usd", balance->caps.cost_usd);
    cJSON_AddNumberToObject(stored, "max_time_s", balance->caps.time_s);
    cJSON_AddNumberToObject(stored, "spent_usd", balance->spent_usd + account->reserved_usd);
    cJSON_AddNumberToObject(stored, "worked_s", balance->worked_s);
    cJSON_AddNumberToObject(stored, "device_s", balance->device_s);
    g_autofree char *text = kb_json_print(stored);
    return kb_text_write(account->path, text, error);
}

bool kb_account_save(kb_account *account, GError **error)
{
    LOCK;
    return save(account, error);
}

void kb_account_set_caps(kb_account *account, kb_caps change)
{
    LOCK;
    if (!isnan(change.cost_usd))
        account->balance.caps.cost_usd = change.cost_usd;
    if (!isnan(change.time_s))
        account->balance.caps.time_s = change.time_s;
}

void kb_account_add(kb_account *account, double spent_usd, double device_s)
{
    LOCK;
    account->balance.spent_usd += spent_usd;
    account->balance.device_s += device_s;
}

void kb_account_add_workers(kb_account *account, int change)
{
    LOCK;
    count_time(account);
    account->workers += change;
}

static double left_usd(const kb_account *account)
{
    return account->balance.caps.cost_usd - account->balance.spent_usd;
}

static bool must_wait(kb_account *const *accounts, double usd)
{
    bool short_of_it = false;
    for (; *accounts; accounts++)
        short_of_it |=
            (*accounts)->reservations && left_usd(*accounts) - (*accounts)->reserved_usd < usd;
    return short_of_it;
}

/* If the file cannot be written it keeps the reservation, which errs on the safe side. */
static void settle(kb_account *const *accounts, double reserved_usd, double cost_usd)
{
    for (; *accounts; accounts++) {
        kb_account *account = *accounts;
        account->reservations -= reserved_usd > 0;
        account->reserved_usd = account->reservations ? account->reserved_usd - reserved_usd : 0;
        account->balance.spent_usd += cost_usd;
        if (reserved_usd + cost_usd > 0)
            save(account, NULL);
    }
    g_cond_broadcast(&settled);
}

bool kb_accounts_reserve(kb_account *const *accounts, double least_usd, double *usd,
                         kb_account **exhausted, GCancellable *cancel, GError **error)
{
    LOCK;
    while (must_wait(accounts, *usd) && !g_cancellable_is_cancelled(cancel))
        g_cond_wait_until(&settled, &mutex,
                          g_get_monotonic_time() + KB_CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
    if (!kb_cancel_check(cancel, error))
        return false;
    for (kb_account *const *account = accounts; *account; account++) {
        *usd = MIN(*usd, left_usd(*account));
        if (*usd < least_usd) {
            *exhausted = *account;
            return kb_fail(error, KB_ERROR_CANCELLED, "the cost cap is reached");
        }
    }
    bool saved = true;
    for (kb_account *const *account = accounts; *account; account++) {
        (*account)->reservations++;
        (*account)->reserved_usd += *usd;
        saved = saved && save(*account, error);
    }
    if (!saved)
        settle(accounts, *usd, 0);
    return saved;
}

void kb_accounts_settle(kb_account *const *accounts, double reserved_usd, double cost_usd)
{
    LOCK;
    settle(accounts, reserved_usd, cost_usd);
}
