#include "agent/export/rename.h"

#include "common/each.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

static void choose_names(const char *code, GHashTable *taken, GHashTable *renamed)
{
    g_autoptr(kb_outline) outline = kb_outline_new("", code, KB_LANGUAGE_PYTHON, NULL);
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    KB_EACH(kb_item, item, outline->items) {
        if (item->kind != KB_ITEM_FUNCTION && kb_code_has("\\bimport\\b", item->code))
            continue;
        KB_EACH(char, name, item->names) {
            if (!g_hash_table_add(own, name))
                continue;
            char *chosen = g_strdup(name);
            for (int i = 1; g_hash_table_contains(taken, chosen) || (i > 1 && strstr(code, chosen));
                 i++) {
                g_free(chosen);
                chosen = g_strdup_printf("%s_%d", name, i);
            }
            if (strcmp(chosen, name) != 0)
                g_hash_table_insert(renamed, g_strdup(name), g_strdup(chosen));
            g_hash_table_add(taken, chosen);
        }
    }
}

/* A knob's name is often a kernel's parameter too, and a key of its `meta`. All change together. */
char *kb_python_rename(const char *code, GHashTable *taken, GHashTable *renamed)
{
    choose_names(code, taken, renamed);
    g_autofree char *blanked = kb_code_blank(code, KB_LANGUAGE_PYTHON);
    GString *changed = g_string_new(NULL);
    const char *done = code, *at = code;
    for (char *name; (name = kb_code_next_free_name(code, &at)); g_free(name)) {
        const char *chosen = g_hash_table_lookup(renamed, name), *start = at - strlen(name);
        const char *seen = blanked + (start - code);
        bool is_key = start > code && seen[-1] == '"' && seen[at - start] == '"';
        if (!chosen || (*seen != *start && !is_key))
            continue;
        g_string_append(g_string_append_len(changed, done, start - done), chosen);
        done = at;
    }
    return g_string_free(g_string_append(changed, done), false);
}
