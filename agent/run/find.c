#include "agent/run/find.h"

#include "agent/run/run.h"
#include "common/each.h"
#include "common/text.h"

#include <stdlib.h>

bool kb_is_run_folder(const char *folder)
{
    g_autofree char *database = g_build_filename(folder, KB_DATABASE, NULL);
    return g_file_test(database, G_FILE_TEST_EXISTS);
}

/* The runs in a folder of runs; else the operand itself, whose reader says what is wrong with it.
 */
static GPtrArray *runs_meant_by(const char *operand)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = kb_is_run_folder(operand) ? NULL : g_dir_open(operand, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(operand, name, NULL);
        /* A run that is still being made has a hidden name. */
        if (*name != '.' && kb_is_run_folder(path))
            g_ptr_array_add(runs, g_steal_pointer(&path));
    }
    if (!runs->len)
        g_ptr_array_add(runs, g_strdup(operand));
    g_ptr_array_sort(runs, kb_text_compare);
    return runs;
}

/* A run that is named twice must not have its cost counted twice. */
GPtrArray *kb_find_runs(char *const *operands)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    for (; *operands; operands++) {
        g_autoptr(GPtrArray) runs = runs_meant_by(*operands);
        KB_EACH(char, folder, runs) {
            char *real = realpath(folder, NULL);
            if (!real || g_hash_table_add(seen, real))
                g_ptr_array_add(folders, g_strdup(folder));
        }
    }
    return folders;
}
