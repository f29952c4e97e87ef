#include "profiler/problem/directives.h"

#include "profiler/problem/scan.h"

#include <string.h>

/* The total bounds the work of evaluating every line at every shape. */
enum { MAX_DIRECTIVES = 1024, MAX_DIRECTIVE_BYTES = 4096, MAX_TOTAL_KIB = 128 };

/* Rewriting copies each line several times, and 4 MiB can hold millions. */
enum { MAX_LINES = 250000 };

static const char *const contract_keywords[] = {
    "case",  "check",   "assume",    "in",        "out",      "inout",  "const",  "scalar",
    "flops", "bytes",   "tolerance", "reference", "baseline", "verify", "inputs", "tf32",
    "suite", "include", "define",    "flags",     "origin",   "gate",   NULL};
static const char *const plan_keywords[] = {"launch",    "call",   "scratch", "zero",
                                            "tensormap", "repeat", "end",     "tune",
                                            "pick",      "let",    "require", NULL};

static void directive_free(void *data)
{
    kb_directive *directive = data;
    g_free(directive->text);
    g_free(directive);
}

/* What follows "kband:" when the line is a directive, else NULL. */
static const char *directive_body(const char *line)
{
    if (!kb_scan_token(&line, "//") && !kb_scan_token(&line, "/*") && !kb_scan_token(&line, "#"))
        return NULL;
    line += strspn(line, "/*!#");
    return kb_scan_keyword(&line, "kband") && kb_scan_token(&line, ":") ? line : NULL;
}

static const char *scan_one_of(const char **at, const char *const *keywords)
{
    while (*keywords && !kb_scan_keyword(at, *keywords))
        keywords++;
    return *keywords;
}

const char *kb_directive_tail(const char *at, bool in_python)
{
    if (in_python)
        return strchrnul(at, '#');
    while (*at && strncmp(at, "//", 2) != 0 && strncmp(at, "/*", 2) != 0 &&
           strncmp(at, "*/", 2) != 0)
        at++;
    return at;
}

static bool read_directive(kb_directive *directive, const char *at, bool in_python, GError **error)
{
    if (strlen(at) > MAX_DIRECTIVE_BYTES)
        return kb_fail(error, KB_ERROR_INPUT, "the line is over %d bytes", MAX_DIRECTIVE_BYTES);
    directive->keyword = scan_one_of(&at, contract_keywords);
    directive->side = directive->keyword ? KB_CONTRACT : KB_PLAN;
    if (!directive->keyword && !(directive->keyword = scan_one_of(&at, plan_keywords))) {
        g_autofree char *contract = g_strjoinv(", ", (char **)contract_keywords);
        g_autofree char *plan = g_strjoinv(", ", (char **)plan_keywords);
        g_autofree char *keywords = g_strdup_printf("a keyword (%s, %s)", contract, plan);
        return kb_scan_fail(at, keywords, error);
    }

    /* Text pasted from a web page often holds no-break spaces. */
    g_autoptr(GString) text = g_string_new(at);
    g_string_replace(text, "\xC2\xA0", " ", 0);
    /* A shell command is taken whole. */
    bool is_command = kb_directive_is(directive, "gate");
    /* In Python that is division, and no comment. */
    if (in_python && !is_command)
        g_string_replace(text, "//", "/", 0);
    if (!is_command)
        g_string_truncate(text, (gsize)(kb_directive_tail(text->str, in_python) - text->str));
    while (text->len && strchr(is_command ? " \t" : "; \t", text->str[text->len - 1]))
        g_string_truncate(text, text->len - 1);
    directive->text = g_strchug(g_strdup(text->str));
    return true;
}

GPtrArray *kb_directives_read(const char *file, const char *text, GError **error)
{
    g_autoptr(GPtrArray) directives = g_ptr_array_new_with_free_func(directive_free);
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", MAX_LINES + 1);
    if (g_strv_length(lines) > MAX_LINES && *lines[MAX_LINES]) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:%d: the file is over %d lines", file,
                    MAX_LINES + 1, MAX_LINES);
        return NULL;
    }
    size_t total_bytes = 0;
    for (int i = 0; lines[i]; i++) {
        const char *body = directive_body(g_strchug(lines[i]));
        if (!body)
            continue;
        kb_directive *directive = g_new0(kb_directive, 1);
        directive->line = i + 1;
        g_ptr_array_add(directives, directive);
        bool read = directives->len <= MAX_DIRECTIVES
                        ? read_directive(directive, body, *lines[i] == '#', error)
                        : kb_fail(error, KB_ERROR_INPUT, "over %d kband: lines", MAX_DIRECTIVES);
        if (read && (total_bytes += strlen(directive->text)) > MAX_TOTAL_KIB << 10)
            read = kb_fail(error, KB_ERROR_INPUT, "over %d KiB of kband: lines", MAX_TOTAL_KIB);
        if (!read) {
            kb_directive_blame(file, directive, error);
            return NULL;
        }
    }
    return g_steal_pointer(&directives);
}

bool kb_directive_is(const kb_directive *directive, const char *keyword)
{
    return strcmp(directive->keyword, keyword) == 0;
}

bool kb_directive_equal(const kb_directive *a, const kb_directive *b)
{
    const char *left = a->text, *right = b->text;
    for (;; left++, right++) {
        bool ended = kb_scan_end(&left);
        if (kb_scan_end(&right) != ended || g_ascii_tolower(*left) != g_ascii_tolower(*right))
            return false;
        if (ended)
            return kb_directive_is(a, b->keyword);
    }
}

bool kb_directive_blame(const char *file, const kb_directive *directive, GError **error)
{
    g_prefix_error(error, "%s:%d: ", file, directive->line);
    return false;
}

char *kb_directives_strip(const char *text, const GPtrArray *directives, int sides)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    GString *kept = g_string_new(NULL);
    guint next = 0;
    for (int i = 0; lines[i] && (*lines[i] || lines[i + 1]); i++) {
        const kb_directive *directive = next < directives->len ? directives->pdata[next] : NULL;
        bool here = directive && directive->line == i + 1;
        next += here;
        if (!here || !(directive->side & sides))
            g_string_append_printf(kept, "%s\n", lines[i]);
    }
    return g_string_free(kept, false);
}
