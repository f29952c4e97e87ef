#pragma once

#include "common/error.h"

#include <gio/gio.h>

/* What a run or the queue may use and has used, kept in a file. Money is set aside in the file
 * before a request is sent, so a request that a crash cuts off counts at its dearest. Thread-safe.
 */
typedef struct kb_account kb_account;

/* INFINITY for no cap. As a change, NAN leaves a cap as it is. */
typedef struct {
    double cost_usd, time_s;
} kb_caps;

typedef struct {
    kb_caps caps;
    double spent_usd, worked_s, device_s;
} kb_balance;

/* With no file, it has no caps and has used nothing. */
kb_account *kb_account_open(const char *path, GError **error);
void kb_account_free(kb_account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_account, kb_account_free)

kb_balance kb_account_balance(kb_account *account);
bool kb_account_save(kb_account *account, GError **error);

/* These three change it in memory only. */
void kb_account_set_caps(kb_account *account, kb_caps change);
void kb_account_add(kb_account *account, double spent_usd, double device_s);
/* Time counts while the changes to the number of workers add up to more than 0. */
void kb_account_add_workers(kb_account *account, int change);

/* Sets `*usd` aside in each of `accounts`, which ends with NULL, waiting if that is more than
 * other requests leave. With none to wait for, it lowers `*usd` to what is left. If that is under
 * `least_usd` it fails with KB_ERROR_CANCELLED, and sets `*exhausted`. */
bool kb_accounts_reserve(kb_account *const *accounts, double least_usd, double *usd,
                         kb_account **exhausted, GCancellable *cancel, GError **error);

void kb_accounts_settle(kb_account *const *accounts, double reserved_usd, double cost_usd);
