#include "profiler/source/code.h"

#include "profiler/problem/scan.h"

enum { MAX_RAW_DELIMITER = 16 };

static const char *past(const char *from, const char *closer)
{
    const char *found = strstr(from, closer);
    return found ? found + strlen(closer) : strchr(from, '\0');
}

static const char *comment_end(const char *at, bool python)
{
    if (python ? *at == '#' : at[0] == '/' && at[1] == '/')
        return strchrnul(at, '\n');
    return !python && at[0] == '/' && at[1] == '*' ? past(at + 2, "*/") : at;
}

static const char *string_end(const char *text, const char *at, bool python)
{
    /* As in 1'000. */
    if (*at != '"' && (*at != '\'' || (!python && at > text && g_ascii_isxdigit(at[-1]))))
        return at;
    size_t delimiter = strnlen(at + 1, MAX_RAW_DELIMITER + 1);
    const char *open = memchr(at + 1, '(', delimiter);
    if (!python && *at == '"' && at > text && at[-1] == 'R' && open) {
        g_autofree char *closer = g_strdup_printf(")%.*s\"", (int)(open - at - 1), at + 1);
        return past(open, closer);
    }
    size_t quotes = python && at[1] == *at && at[2] == *at ? 3 : 1;
    const char *end = at + quotes;
    while (*end && strncmp(end, at, quotes) != 0 && (quotes == 3 || *end != '\n'))
        end += end[0] == '\\' && end[1] ? 2 : 1;
    return *end == *at ? end + quotes : end;
}

char *kb_code_blank(const char *text, kb_language language)
{
    bool python = language == KB_LANGUAGE_PYTHON;
    char *code = g_strdup(text);
    for (const char *at = text; *at;) {
        const char *end = comment_end(at, python);
        bool is_string = end == at;
        if (is_string && (end = string_end(text, at, python)) == at) {
            at += at[0] == '\\' && at[1] ? 2 : 1;
            continue;
        }
        for (const char *each = at; each < end; each++) {
            bool is_quote = is_string && (each == at || each == end - 1);
            code[each - text] = (char)(*each == '\n' && !python ? '\n' : is_quote ? '"' : ' ');
        }
        at = end;
    }
    return code;
}

char *kb_code_skeleton(const char *code)
{
    char *skeleton = g_strdup(code);
    int depth = 0;
    for (char *at = skeleton; *at; at++) {
        bool opens = strchr("([{", *at);
        depth -= depth && strchr(")]}", *at);
        if (depth)
            *at = ' ';
        depth += opens;
    }
    return skeleton;
}

const char *kb_code_skip_brackets(const char *open)
{
    int depth = 0;
    for (; *open; open++) {
        depth += (strchr("([{", *open) != NULL) - (strchr(")]}", *open) != NULL);
        if (depth <= 0)
            return open + 1;
    }
    return open;
}

char *kb_code_next_name(const char **at)
{
    while (**at) {
        const char *start = *at;
        while (kb_is_name_char(**at))
            ++*at;
        if (*at > start && !g_ascii_isdigit(*start))
            return g_strndup(start, (gsize)(*at - start));
        *at += *at == start;
    }
    return NULL;
}

char *kb_code_next_free_name(const char *code, const char **at)
{
    for (char *name; (name = kb_code_next_name(at)); g_free(name)) {
        const char *start = *at - strlen(name);
        bool after_dot = start > code && start[-1] == '.';
        bool after_arrow = start > code + 1 && start[-1] == '>' && start[-2] == '-';
        if (!after_dot && !after_arrow)
            return name;
    }
    return NULL;
}

static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
}

void kb_code_find_all(const char *pattern, const char *text, GPtrArray *found)
{
    g_autoptr(GRegex) regex = compile(pattern);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(found, g_match_info_fetch(match, 1));
}

char *kb_code_find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = compile(pattern);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

bool kb_code_has(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

char *kb_code_replace(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = compile(pattern);
    char *replaced = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
    return replaced ? replaced : g_strdup(text);
}

bool kb_code_has_name(const char *text, const char *name, const char *followed_by)
{
    g_autofree char *pattern = g_strdup_printf("\\b%s\\b%s", name, followed_by);
    return kb_code_has(pattern, text);
}
