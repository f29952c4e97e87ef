#pragma once

#include <gio/gio.h>

/* From now on SIGINT and SIGTERM fire `interruption`. A second of its kind kills, which loses
 * nothing either. It starts a thread, so any fork comes first. */
void kb_catch_signals(GCancellable *interruption);
