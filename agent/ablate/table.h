#pragma once

#include "common/json.h"

/* Prints kb_figures_of's object and kb_words_for's findings, on stdout. */
void kb_table_print(const cJSON *figures, const cJSON *words);
