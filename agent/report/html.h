#pragma once

/* A report is a head, which holds the style and the script, and then blocks of data. */

#include "common/json.h"

GString *kb_html_new(void);

/* Adds JSON that the script can load by `name`. It is deflated and in base64, so no text in it can
 * be read as markup, and a browser unpacks only what is looked at. */
void kb_html_add_block(GString *html, const char *name, const cJSON *json);

/* Dates `index`, and adds it as the block from which the script starts. */
void kb_html_add_index(GString *html, cJSON *index);

/* Whether the file starts as a report does. */
bool kb_html_is_report(const char *path);
