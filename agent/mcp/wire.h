#pragma once

/* JSON messages, one a line, on the standard streams. */

#include "common/error.h"
#include "common/json.h"

#include <gio/gio.h>

/* No reply can then be larger than a reply's file may be. */
enum { KB_WIRE_MOST_MIB = 4 };

typedef struct kb_wire kb_wire;

/* Takes stdin and stdout for itself. From then on, whatever else this process or its children print
 * goes to stderr, and they read nothing. */
kb_wire *kb_wire_open(GError **error);
void kb_wire_close(kb_wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_wire, kb_wire_close)

/* The next message. After an error it can be called again, and the message comes too if its `id`
 * could be read. NULL with no error once the other side has gone, or `cancel` has fired. */
cJSON *kb_wire_read(kb_wire *wire, GCancellable *cancel, GError **error);

/* Thread-safe. */
void kb_wire_write(kb_wire *wire, const cJSON *message);
