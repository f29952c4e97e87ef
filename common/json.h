#pragma once

#include <cJSON.h>
#include <glib.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Readers take a NULL object, and treat a member of the wrong type as missing. */
cJSON *kb_json_get(const cJSON *object, const char *key);
const char *kb_json_string(const cJSON *object, const char *key, const char *fallback);
double kb_json_number(const cJSON *object, const char *key, double fallback);
int kb_json_int(const cJSON *object, const char *key, int fallback);
bool kb_json_bool(const cJSON *object, const char *key);

/* Adds or replaces a member, taking `value`. */
void kb_json_set(cJSON *object, const char *key, cJSON *value);

/* Copies the named members that `from` has; `keys` ends with NULL. */
void kb_json_copy(cJSON *to, const cJSON *from, const char *const *keys);

/* Adds an empty object to the array, and gives it. */
cJSON *kb_json_append_object(cJSON *array);

/* The text as a JSON string, quotes included. Free with g_free. */
char *kb_json_quote(const char *text);

/* One line with no newline; NULL for NULL. Free with g_free. */
char *kb_json_print(const cJSON *json);
