#pragma once

/* All that kband prints goes through here, so that no text from a model or a compiler can steer a
 * terminal. Thread-safe. */

#include "common/error.h"
#include "common/json.h"

/* A line of results, on stdout. */
void kb_print(const char *format, ...) G_GNUC_PRINTF(1, 2);
void kb_print_json(const cJSON *json);

/* A line of progress, on stderr. */
void kb_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The live line under the notes, shown only on a terminal. NULL takes it away. */
void kb_status(const char *text);

typedef enum { KB_LINE_RESULT, KB_LINE_NOTE, KB_LINE_LIVE } kb_line_kind;

/* `hear` gets one line at a time, on any thread, and must print nothing through here. */
typedef struct {
    void (*hear)(void *context, kb_line_kind kind, const char *line);
    void *context;
} kb_listener;

/* Until it is called with NULL, every line goes to the listener, and only notes are printed. */
void kb_output_divert(const kb_listener *to);

/* Output files are renamed into place, which would replace a link or a device itself. */
bool kb_check_destination(const char *path, const char *flag, GError **error);

/* Quoted if need be, for a command that the user is told to type. */
char *kb_shell_word(const char *text);

/* "1.68× (1.67–1.69), 531.2 µs against 892.4 µs, at 98% of the floor" */
char *kb_describe_speed(const cJSON *figures);

/* Lines on each of several cases, and on whatever else a user should know of an `ok` verdict. */
void kb_print_details(const cJSON *verdict);
