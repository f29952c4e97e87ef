#pragma once

#include "common/error.h"

/* Limits that a process puts on itself and on all it starts. None can be lifted. */

/* No core files, and a cap on private memory and on the size of files. */
void kb_confine_resources(void);

/* Whether the kernel offers Landlock, which kb_confine_files needs. */
bool kb_can_confine_files(void);

/* From now on only the `readable` paths can be read or run, and only the `writable` ones written.
 * Paths that do not exist are passed over. Without Landlock this does nothing. */
bool kb_confine_files(const char *const *readable, const char *const *writable, GError **error);

/* The same, but the system's libraries and tools can be read too, and GPUs used. */
bool kb_confine_runner_files(const char *const *readable, const char *const *writable,
                             GError **error);

/* No new sockets and no reaching into other processes. `local_sockets` leaves Unix sockets, which
 * the CUDA driver uses. */
bool kb_confine_network(bool local_sockets, GError **error);

/* For a process that may start others: none of them can leave its process group, signal another
 * process, connect to a socket, or multiply without end. */
bool kb_confine_processes(GError **error);

/* No system call but those that computing needs: no files, threads, processes or signals. */
bool kb_confine_to_computing(GError **error);
