#pragma once

/* The one daemon of a $KBAND_HOME: a lock, and a file that says who holds it. */

#include "common/error.h"

/* Gives the lock's descriptor, or -1. */
int kb_presence_claim(GError **error);

/* Says that process `pid`, on this host, is the daemon. */
bool kb_presence_announce(int pid, GError **error);

/* The daemon's process id, and its host to free; 0 and NULL if none is running. */
int kb_presence_find(char **host);
