#include "profiler/source/outline.h"

#include "common/each.h"

enum { MAX_INCLUDE_DEPTH = 200 };

static void item_free(void *data)
{
    kb_item *item = data;
    g_free(item->text);
    g_free(item->code);
    g_ptr_array_unref(item->names);
    g_free(item);
}

void kb_outline_free(kb_outline *outline)
{
    g_ptr_array_unref(outline->items);
    g_hash_table_unref(outline->macros);
    g_string_chunk_free(outline->files);
    g_free(outline);
}

kb_outline *kb_outline_new(const char *file, const char *text, kb_language language,
                           const kb_project *project)
{
    return kb_outline_to_depth(file, text, language, project, MAX_INCLUDE_DEPTH);
}

kb_outline *kb_outline_to_depth(const char *file, const char *text, kb_language language,
                                const kb_project *project, int depth)
{
    kb_outline *outline = g_new(kb_outline, 1);
    *outline =
        (kb_outline){.language = language,
                     .depth = depth,
                     .items = g_ptr_array_new_with_free_func(item_free),
                     .macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .files = g_string_chunk_new(256)};
    if (language == KB_LANGUAGE_PYTHON)
        kb_outline_split_python(outline, file, text);
    else
        kb_outline_split_c(outline, file, text, project);
    return outline;
}

const kb_item *kb_outline_function(const kb_outline *outline, const char *name)
{
    KB_EACH(kb_item, item, outline->items) {
        if (item->kind == KB_ITEM_FUNCTION && item->names->len &&
            strcmp(kb_item_name(item), name) == 0)
            return item;
    }
    return NULL;
}

/* Comments belong to an item unless an empty line parts them from it. */
static size_t start_of_comments(const kb_splitter *splitter, size_t start)
{
    const char *text = splitter->text;
    size_t first = splitter->done;
    bool empty = true, in_comment = false;
    for (size_t at = splitter->done; at < start; at++) {
        bool python = splitter->outline->language == KB_LANGUAGE_PYTHON;
        if (!python && (strncmp(text + at, "/*", 2) == 0 || strncmp(text + at, "*/", 2) == 0))
            in_comment = text[at] == '/';
        if (text[at] == '\n' && empty && !in_comment)
            first = at + 1;
        empty = text[at] == '\n' || (empty && g_ascii_isspace(text[at]));
    }
    return first;
}

/* A comment that ends with the code's last line belongs to it. */
static size_t end_of_comment(const kb_splitter *splitter, size_t end)
{
    size_t past = end + strspn(splitter->code + end, " \t\r");
    if (splitter->code[past] && splitter->code[past] != '\n')
        return end;
    const char *rest = splitter->text + end;
    bool goes_on = memmem(rest, past - end, "/*", 2) && !memmem(rest, past - end, "*/", 2);
    return goes_on ? end : past;
}

void kb_splitter_skip(kb_splitter *splitter, size_t end)
{
    if (end > splitter->done)
        splitter->done = end_of_comment(splitter, end);
}

kb_item *kb_splitter_add(kb_splitter *splitter, kb_item_kind kind, size_t start, size_t end)
{
    for (; splitter->counted < start; splitter->counted++)
        splitter->line += splitter->text[splitter->counted] == '\n';
    size_t first = start_of_comments(splitter, start);
    kb_splitter_skip(splitter, end);
    kb_item *item = g_new(kb_item, 1);
    *item = (kb_item){
        .kind = kind,
        .file = g_string_chunk_insert_const(splitter->outline->files, splitter->file),
        .line = splitter->line + 1,
        .offset = first,
        .text = g_strndup(splitter->text + first, splitter->done - first),
        .code = g_strndup(splitter->code + first, splitter->done - first),
        .names = g_ptr_array_new_with_free_func(g_free),
    };
    g_ptr_array_add(splitter->outline->items, item);
    return item;
}
