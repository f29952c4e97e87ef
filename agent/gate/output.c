#include "agent/gate/output.h"

#include "common/each.h"
#include "profiler/source/code.h"

enum { MAX_FIGURES = 4096 };

#define NUMBER "[-+]?(?:\\d+\\.?\\d*(?:e[-+]?\\d+)?|\\.\\d+|nan\\b|inf\\b)"

cJSON *kb_output_figures(const char *output)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all("(?i)\\b([a-z_][\\w./-]{0,80}\"?[ \\t]*[=:][ \\t]*" NUMBER ")", output, found);
    if (!found->len)
        kb_code_find_all("(?i)^[ \\t]*(" NUMBER ")[ \\t]*[a-z%]*\\s*$", output, found);
    cJSON *figures = cJSON_CreateObject();
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_ptr_array_set_size(found, (int)MIN(found->len, MAX_FIGURES));
    KB_EACH(char, pair, found) {
        const char *sign = strpbrk(pair, "=:");
        char *name = sign ? g_strndup(pair, strcspn(pair, "\" \t=:")) : g_strdup("figure");
        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, name)) + 1;
        g_autofree char *numbered = g_strdup_printf(count > 1 ? "%s#%d" : "%s", name, count);
        g_hash_table_insert(counts, name, GINT_TO_POINTER(count));
        cJSON_AddNumberToObject(figures, numbered, 0)->valuedouble =
            g_ascii_strtod(sign ? sign + 1 : pair, NULL);
    }
    return figures;
}

static int last_count(const char *pattern, const char *output)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all(pattern, output, found);
    return found->len ? (int)g_ascii_strtoll(found->pdata[found->len - 1], NULL, 10) : 0;
}

kb_test_counts kb_output_tests(const char *output, bool succeeded)
{
    int failed = last_count("\\b(\\d{1,8}) (?:tests? )?failed", output) +
                 last_count("\\b(\\d{1,8}) errors? in ", output) +
                 last_count("\\[  FAILED  \\] (\\d{1,8}) test", output);
    int passed = last_count("\\b(\\d{1,8}) passed", output) +
                 last_count("\\[  PASSED  \\] (\\d{1,8}) test", output);
    int total = MAX(last_count("failed out of (\\d{1,8})", output), passed + failed);
    /* A crash after a clean summary is a failure too. */
    if (!total || (!succeeded && !failed))
        return (kb_test_counts){total + succeeded, total + 1};
    return (kb_test_counts){total - failed, total};
}
