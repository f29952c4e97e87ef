/* Which functions of a file can be a problem's. */

#include "agent/init/describe.h"

#include "agent/init/trace.h"
#include "common/each.h"
#include "profiler/source/code.h"

/* NULL for all but a function that is no test. */
static const char *name_of(const kb_item *item)
{
    if (item->kind != KB_ITEM_FUNCTION || !item->names->len ||
        kb_head_has(item, "^class\\b|@.*(pytest|perf_report)"))
        return NULL;
    const char *name = kb_item_name(item);
    return kb_code_has("^(main$|test|bench)", name) ? NULL : name;
}

/* The first function, itself no kernel, that calls or launches `name`. */
static const char *caller_of(const kb_outline *outline, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("(?<!\\.)\\b%s\\s*[[(.]", name);
    KB_EACH(kb_item, item, outline->items) {
        if (item->kind == KB_ITEM_FUNCTION && strstr(item->code + item->body, name) &&
            kb_code_has(pattern, item->code + item->body) && !kb_head_has(item, KB_KERNEL_HEAD) &&
            name_of(item) && strcmp(name_of(item), name) != 0)
            return name_of(item);
    }
    return NULL;
}

const char *kb_find_entry(const kb_outline *outline, const char *name)
{
    const kb_item *item = kb_outline_function(outline, name);
    if (!item || kb_head_has(item, "^class\\b|\\A(?!(?s).*__(global|host)__)(?s).*__device__"))
        return NULL;
    bool is_triton = outline->language == KB_LANGUAGE_PYTHON && kb_head_has(item, KB_KERNEL_HEAD);
    return is_triton ? caller_of(outline, name) : kb_item_name(item);
}

static bool is_plain_entry(const kb_outline *outline, const kb_item *item, const char *name)
{
    if (outline->language == KB_LANGUAGE_PYTHON)
        return !kb_head_has(item, KB_KERNEL_HEAD) && !caller_of(outline, name) &&
               !kb_code_has("\\A\\(\\s*\\)", item->code + item->parameters);
    return outline->language == KB_LANGUAGE_C &&
           kb_code_has("\\A[^{]*[*\\[]", item->code + item->parameters);
}

GStrv kb_list_kernels(const kb_outline *outline)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, NULL, true);
    for (int plain = 0; plain < 2 && !names->len; plain++) {
        KB_EACH(kb_item, item, outline->items) {
            const char *name = name_of(item);
            if (!name ||
                !(plain ? is_plain_entry(outline, item, name) : kb_head_has(item, KB_KERNEL_HEAD)))
                continue;
            name = kb_find_entry(outline, name);
            if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, g_strdup(name));
        }
    }
    return (GStrv)g_ptr_array_free(names, false);
}
