#pragma once

/* The queue under $KBAND_HOME. Each run has a symbolic link there, named for its folder, which
 * moves from tray to tray by renaming. */

#include "agent/run/account.h"

typedef enum {
    KB_QUEUED,
    KB_ACTIVE, /* Taken by a daemon, which may since have stopped. */
    KB_HELD,   /* It waits for the user, and the next daemon takes it up again. */
    KB_ENDED,
    KB_TRAYS,
} kb_tray;

char *kb_queue_path(const char *name);
char *kb_queue_tray_path(kb_tray tray);

/* Makes the trays. */
bool kb_queue_make(GError **error);

/* `command` is kept, for this user's eyes only, until the run ends. It may be NULL. */
bool kb_queue_add(const char *folder, const char *command, GError **error);
char *kb_queue_command(const char *folder);

/* False if the run is not in `from`, or cannot be moved. */
bool kb_queue_move(const char *folder, kb_tray from, kb_tray to);

/* The first tray that has the run, or KB_TRAYS. */
kb_tray kb_queue_find(const char *folder);

/* The folders in trays `first` to `last`, each once, in the order of submission. */
GStrv kb_queue_list(kb_tray first, kb_tray last);

/* The queue's caps, and what it has used of them. */
kb_account *kb_queue_account(GError **error);
void kb_queue_forget_account(void);
