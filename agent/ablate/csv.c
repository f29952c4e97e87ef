#include "agent/ablate/csv.h"

#include "common/each.h"
#include "common/text.h"

#include <math.h>

/* Quotes do not stop a spreadsheet from taking text for a formula, a number or a date. An
 * apostrophe does. Where `;` parts the columns, a cell can begin after one as well. */
static void append_text(GString *csv, const char *text)
{
    g_autofree char *printable = g_strdelimit(kb_text_printable(text), "\n\t", ' ');
    g_autoptr(GRegex) start = g_regex_new("^(?=\\PL)|;\\K(?=[\\s\"]*[-=+@])", 0, 0, NULL);
    g_autofree char *marked = g_regex_replace_literal(start, printable, -1, 0, "'", 0, NULL);
    g_autoptr(GString) quoted = g_string_new(marked);
    g_string_replace(quoted, "\"", "\"\"", 0);
    g_string_append_printf(csv, "\"%s\"", quoted->str);
}

static void append_value(GString *csv, const cJSON *value)
{
    if (cJSON_IsString(value))
        append_text(csv, value->valuestring);
    else if (cJSON_IsBool(value))
        g_string_append(csv, cJSON_IsTrue(value) ? "true" : "false");
    else if (cJSON_IsNumber(value) && isfinite(value->valuedouble))
        g_string_append_printf(csv, "%.9g", value->valuedouble);
}

/* Takes `name`. */
static void put(GHashTable *cells, GPtrArray *columns, char *name, const cJSON *value)
{
    const char *column = g_intern_string(name);
    g_free(name);
    if (!g_ptr_array_find(columns, column, NULL))
        g_ptr_array_add(columns, (void *)column);
    g_hash_table_insert(cells, (void *)column, (void *)value);
}

static void put_list(GHashTable *cells, GPtrArray *columns, const cJSON *list)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, list) {
        const cJSON *key = item->child;
        if (!key)
            continue;
        g_autofree char *label = cJSON_IsString(key) ? g_strdup(key->valuestring)
                                                     : g_strdup_printf("%g", key->valuedouble);
        for (const cJSON *member = key->next; member; member = member->next)
            put(cells, columns, g_strjoin(".", list->string, label, member->string, NULL), member);
    }
}

/* Plain members and lists are taken apart, so that every row's plain ones come first. */
static void put_members(const cJSON *rows, GPtrArray *tables, GPtrArray *columns, bool lists)
{
    const cJSON *row = rows->child, *member = NULL;
    KB_EACH(GHashTable, cells, tables) {
        cJSON_ArrayForEach(member, row) {
            if (lists && cJSON_IsArray(member))
                put_list(cells, columns, member);
            else if (!lists && !cJSON_IsArray(member))
                put(cells, columns, g_strdup(member->string), member);
        }
        row = row->next;
    }
}

char *kb_csv_of(const cJSON *rows)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (int i = cJSON_GetArraySize(rows); i > 0; i--)
        g_ptr_array_add(tables, g_hash_table_new(NULL, NULL));
    put_members(rows, tables, columns, false);
    put_members(rows, tables, columns, true);

    GString *csv = g_string_new(NULL);
    KB_EACH(char, column, columns) {
        append_text(csv, column);
        g_string_append(csv, column_index + 1 < columns->len ? "," : "\r\n");
    }
    KB_EACH(GHashTable, cells, tables) {
        KB_EACH(char, column, columns) {
            append_value(csv, g_hash_table_lookup(cells, column));
            g_string_append(csv, column_index + 1 < columns->len ? "," : "\r\n");
        }
    }
    return g_string_free(csv, false);
}
