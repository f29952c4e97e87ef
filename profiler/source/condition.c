#include "profiler/source/condition.h"

#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

enum { MAX_EXPANSIONS = 64, MAX_EXPANDED_BYTES = 4096 };

static kb_answer is_defined(const kb_outline *outline, const char *name)
{
    void *text = NULL;
    if (g_hash_table_lookup_extended(outline->macros, name, NULL, &text))
        return text ? KB_YES : KB_MAYBE;
    if (strcmp(name, "__cplusplus") == 0 || strcmp(name, "__CUDACC__") == 0)
        return outline->language == KB_LANGUAGE_CUDA ? KB_YES : KB_NO;
    /* Include guards often start with an underscore too. */
    return kb_code_has("^(?!_WIN|_MSC|__APPLE|__HIP)_(?!.*_(H|HPP|CUH)_*$)", name) ? KB_MAYBE
                                                                                   : KB_NO;
}

/* False when the value rests on something unknown. */
static bool expand(const kb_outline *outline, const char *at, GString *expanded, int *budget)
{
    while (*at && expanded->len < MAX_EXPANDED_BYTES) {
        bool in_number = expanded->len && kb_is_name_char(expanded->str[expanded->len - 1]);
        g_autofree char *name = in_number || g_ascii_isspace(*at) ? NULL : kb_scan_name(&at);
        if (!name) {
            g_string_append_c(expanded, *at == '\\' ? ' ' : *at);
            at++;
        } else if (strcmp(name, "defined") == 0) {
            bool bracketed = kb_scan_token(&at, "(");
            g_autofree char *macro = kb_scan_name(&at);
            kb_answer answer = macro ? is_defined(outline, macro) : KB_MAYBE;
            if (answer == KB_MAYBE || (bracketed && !kb_scan_token(&at, ")")))
                return false;
            g_string_append(expanded, answer == KB_YES ? " 1 " : " 0 ");
        } else {
            const char *text = g_hash_table_lookup(outline->macros, name);
            if (!text || --*budget < 0 || !expand(outline, text, expanded, budget))
                return false;
        }
    }
    return !*at;
}

kb_answer kb_condition_holds(const kb_outline *outline, const char *condition)
{
    g_autoptr(GString) expanded = g_string_new(NULL);
    int budget = MAX_EXPANSIONS;
    double value = 0;
    if (!expand(outline, condition, expanded, &budget) ||
        !kb_expr_number(expanded->str, NULL, &value, NULL))
        return KB_MAYBE;
    return value != 0 ? KB_YES : KB_NO;
}
