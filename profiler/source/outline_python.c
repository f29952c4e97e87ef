#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

#define DEFINITION "(?:async\\s+)?(?:def|class)\\s+(\\w+)"

static bool goes_on(const char *line)
{
    return g_ascii_isspace(*line) || kb_scan_keyword(&line, "else") ||
           kb_scan_keyword(&line, "elif") || kb_scan_keyword(&line, "except") ||
           kb_scan_keyword(&line, "finally");
}

/* In a skeleton, a line break is never inside brackets or a string. */
static size_t statement_end(const char *skeleton, size_t start)
{
    const char *line = skeleton + start, *end = strchrnul(line, '\n');
    for (bool decorated = *line == '@'; *end; end = strchrnul(line, '\n')) {
        line = end + 1;
        if (!decorated && end[-1] != '\\' && !goes_on(line))
            break;
        decorated = g_ascii_isspace(*line) ? decorated : *line == '@';
    }
    while (g_ascii_isspace(end[-1]))
        end--;
    return (size_t)(end - skeleton);
}

static void name_imports(const char *code, GPtrArray *names)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all("\\bimport\\b\\s*(\\([^)]*|.*)", code, lists);
    for (guint i = 0; i < lists->len; i++)
        kb_code_find_all("(?:\\A|[,(])\\s*(?:[\\w.]+\\s+as\\s+)?(\\w+)", lists->pdata[i], names);
}

static void add_statement(kb_splitter *splitter, const char *skeleton, size_t start, size_t end)
{
    kb_item *item = kb_splitter_add(splitter, KB_ITEM_DECLARATION, start, end);
    g_autofree char *shape = g_strndup(skeleton + item->offset, strlen(item->text));
    g_autofree char *head = kb_code_find("\\A(\\s*(?:@.*\\s*)*" DEFINITION "\\s*)", shape);
    if (head) {
        item->kind = KB_ITEM_FUNCTION;
        item->parameters = strlen(head);
        item->body = (size_t)(strchrnul(shape + item->parameters, ':') - shape);
        kb_code_find_all(DEFINITION "\\s*\\z", head, item->names);
        return;
    }
    if (kb_code_has("\\A\\s*if\\s+__name__\\b", shape))
        return;
    if (kb_code_has("\\A\\s*(import|from)\\b", shape))
        item->kind = KB_ITEM_IMPORT;
    name_imports(item->code, item->names);
    kb_code_find_all("^\\s*" DEFINITION, shape, item->names);
    kb_code_find_all(KB_PYTHON_TARGET, shape, item->names);
}

void kb_outline_split_python(kb_outline *outline, const char *file, const char *text)
{
    g_autofree char *code = kb_code_blank(text, KB_LANGUAGE_PYTHON);
    g_autofree char *skeleton = kb_code_skeleton(code);
    kb_splitter splitter = {outline, NULL, file, text, code, .done = 0};
    for (size_t at = 0; code[at += strspn(code + at, " \t\r\n\v\f")]; at = splitter.done)
        add_statement(&splitter, skeleton, at, MAX(statement_end(skeleton, at), at + 1));
}
