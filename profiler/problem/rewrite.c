#include "profiler/problem/rewrite.h"

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

/* The text's lines with comments and string literals blanked out. */
static GStrv code_lines(const char *text)
{
    g_autofree char *code = kb_code_blank(text, KB_LANGUAGE_C);
    return g_strsplit_set(code, "\n", -1);
}

static void replace_line(GStrv lines, int index, char *line)
{
    g_free(lines[index]);
    lines[index] = line;
}

/* Where the value starts if the line is `#define NAME VALUE`, else NULL. */
static const char *macro_value(const char *line, const char *name)
{
    if (!kb_scan_token(&line, "#") || !kb_scan_token(&line, "define") ||
        !kb_scan_token(&line, name))
        return NULL;
    return !*line || g_ascii_isspace(*line) ? line : NULL;
}

/* Replaces the value of each `#define` of the knob, keeping its comment. False if there is none. */
static bool set_macro(GStrv lines, GStrv code, const char *name, int64_t value)
{
    bool found = false;
    for (int i = 0; lines[i]; i++) {
        const char *start = macro_value(code[i], name);
        if (!start)
            continue;
        g_autofree char *trimmed = g_strchomp(g_strdup(code[i]));
        char *line = g_strdup_printf("%.*s %" G_GINT64_FORMAT "%s", (int)(start - code[i]),
                                     lines[i], value, lines[i] + strlen(trimmed));
        replace_line(lines, i, line);
        found = true;
        /* The old value may go on over further lines. */
        for (; g_str_has_suffix(code[i], "\\") && code[i + 1]; i++) {
            g_autofree char *rest = g_strchomp(g_strdup(code[i + 1]));
            replace_line(lines, i + 1, g_strdup(lines[i + 1] + strlen(rest)));
        }
    }
    return found;
}

/* The same for Python's `NAME = VALUE` at the top level, where the value may be a tl.constexpr. */
static bool set_global(GStrv lines, const char *name, int64_t value)
{
    g_autofree char *pattern = g_strdup_printf(
        "^(%s\\s*(?::[^=]*)?=\\s*(?:[\\w.]*constexpr\\()?)-?\\w+(?=\\)?\\s*(#|$))", name);
    g_autoptr(GRegex) assignment = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autofree char *replacement = g_strdup_printf("\\g<1>%" G_GINT64_FORMAT, value);
    bool found = false;
    for (int i = 0; lines[i]; i++) {
        if (!g_str_has_prefix(lines[i], name) || !g_regex_match(assignment, lines[i], 0, NULL))
            continue;
        replace_line(lines, i, g_regex_replace(assignment, lines[i], -1, 0, replacement, 0, NULL));
        found = true;
    }
    return found;
}

static bool is_type_word(const char *at)
{
    g_autofree char *word = kb_scan_name(&at);
    return word && (strcmp(word, "auto") == 0 || kb_type_find_spelled(word));
}

static bool is_assignment(const char *at)
{
    return kb_scan_token(&at, "=") && *at != '=';
}

/* The line of the name's first use, or -1 if the source never uses it or declares it itself. */
static int first_undeclared_use(GStrv code, const char *name)
{
    int first = -1;
    const char *previous = "";
    for (int i = 0; code[i]; i++) {
        for (const char *at = code[i]; !kb_scan_end(&at);) {
            const char *word = at, *after = at;
            while (kb_is_name_char(*at))
                at++;
            if (kb_scan_token(&after, name) && after == at) {
                if (is_type_word(previous) || is_assignment(at))
                    return -1;
                first = first < 0 ? i : first;
            }
            at += at == word;
            previous = word;
        }
    }
    return first;
}

/* After the includes that precede `use`, so that a short knob name cannot disturb a header. */
static int definition_line(GStrv code, int use)
{
    int line = 0, depth = 0;
    bool included = false;
    for (int i = 0; i < use; i++) {
        const char *at = code[i];
        if (!kb_scan_token(&at, "#"))
            continue;
        depth += kb_scan_token(&at, "if") - kb_scan_token(&at, "endif");
        included |= kb_scan_token(&at, "include");
        if (included && depth == 0) {
            line = i + 1;
            included = false;
        }
    }
    return line;
}

/* The text's lines with the knobs' macros set. `defined` may be NULL. */
static GStrv lines_at_setting(const kb_plan *plan, const kb_setting *setting, GStrv code,
                              bool *defined)
{
    GStrv lines = g_strsplit_set(plan->text, "\n", -1);
    KB_EACH(kb_knob, knob, plan->knobs) {
        int64_t value = knob->values[setting->choice[knob_index]];
        bool found = plan->language == KB_LANGUAGE_PYTHON
                         ? set_global(lines, knob->name, value)
                         : set_macro(lines, code, knob->name, value);
        if (defined)
            defined[knob_index] = found;
    }
    return lines;
}

char *kb_plan_source(const kb_plan *plan, const kb_setting *setting)
{
    bool defined[KB_MAX_KNOBS];
    g_auto(GStrv) code = code_lines(plan->text);
    g_auto(GStrv) lines = lines_at_setting(plan, setting, code, defined);
    bool python = plan->language == KB_LANGUAGE_PYTHON;
    KB_EACH(kb_directive, directive, plan->directives) {
        /* A `/ *` directive may open a comment that goes on, so only the `//` ones are dropped. */
        const char *at = lines[directive->line - 1];
        if (python || (kb_scan_token(&at, "//") && !strstr(at, "*/")))
            *lines[directive->line - 1] = '\0';
    }
    KB_EACH(kb_knob, knob, plan->knobs) {
        int use = python || defined[knob_index] ? -1 : first_undeclared_use(code, knob->name);
        if (use < 0)
            continue;
        int at = definition_line(code, use);
        replace_line(lines, at,
                     g_strdup_printf("#define %s %" G_GINT64_FORMAT "\n#line %d\n%s", knob->name,
                                     knob->values[setting->choice[knob_index]], at + 1, lines[at]));
    }
    return g_strjoinv("\n", lines);
}

static char *bare_code(const kb_plan *plan)
{
    g_auto(GStrv) code = code_lines(plan->text);
    g_auto(GStrv) lines = g_strsplit_set(plan->text, "\n", -1);
    KB_EACH(kb_knob, knob, plan->knobs)
        set_macro(lines, code, knob->name, 0);
    GString *bare = g_string_new(NULL);
    for (int i = 0; lines[i]; i++) {
        if (*g_strstrip(code[i]))
            g_string_append_printf(bare, "%s\n", lines[i]);
    }
    KB_EACH(kb_directive, line, plan->directives)
        g_string_append(bare, kb_directive_is(line, "call") ? line->text : "");
    return g_string_free(bare, false);
}

bool kb_plan_has_code_of(const kb_plan *plan, const kb_plan *other)
{
    g_autofree char *code = bare_code(plan), *other_code = bare_code(other);
    return strcmp(code, other_code) == 0;
}

/* What follows a directive's text on its line: a comment, or the end of the one it stands in. */
static const char *directive_tail(const char *line)
{
    return kb_directive_tail(strchrnul(line, ':'), line[strspn(line, " \t")] == '#');
}

static char *tune_line(const char *old, const kb_knob *knob, int first)
{
    GString *line = g_string_new_len(old, (gssize)strcspn(old, ":"));
    g_string_append_printf(line, ": tune %s = %" G_GINT64_FORMAT, knob->name, knob->values[first]);
    for (int i = 0; i < knob->value_count; i++) {
        if (i != first)
            g_string_append_printf(line, ", %" G_GINT64_FORMAT, knob->values[i]);
    }
    if (knob->strategy)
        g_string_append_printf(line, " for %s", knob->strategy);
    if (*directive_tail(old))
        g_string_append_printf(line, " %s", directive_tail(old));
    return g_string_free(line, false);
}

static char *pick_lines(const kb_plan *plan, const kb_setting *settings, guint count)
{
    GString *picks = g_string_new(NULL);
    for (guint i = 1; i < count; i++) {
        const kb_shape *shape = plan->problem->shapes->pdata[i];
        /* Cases that differ only in their data share a setting: the plan cannot see data. */
        bool seen = false;
        for (guint j = 0; j < i; j++) {
            const kb_shape *earlier = plan->problem->shapes->pdata[j];
            seen |= strcmp(earlier->condition, shape->condition) == 0;
        }
        if (seen || memcmp(&settings[i], &settings[0], sizeof *settings) == 0)
            continue;
        g_autofree char *values = kb_setting_describe(plan, &settings[i]);
        g_string_append_printf(picks, "\n%s kband: pick %s if %s",
                               kb_language_comment(plan->language), values, shape->condition);
    }
    return g_string_free(picks, false);
}

/* NULL unless the line also opens or closes a comment. */
static char *without_directive(const char *line)
{
    if (!strstr(line, "/*") && !strstr(line, "*/"))
        return NULL;
    return g_strdup_printf("%.*s %s", (int)strcspn(line, "kK"), line, directive_tail(line));
}

char *kb_plan_bake(const kb_plan *plan, const kb_setting *settings, guint count)
{
    g_auto(GStrv) code = code_lines(plan->text);
    g_autofree char **lines = lines_at_setting(plan, settings, code, NULL);
    KB_EACH(kb_knob, knob, plan->knobs) {
        int at = knob->directive->line - 1;
        g_autofree char *tune = tune_line(lines[at], knob, settings[0].choice[knob_index]);
        g_autofree char *picks =
            knob_index + 1 == plan->knobs->len ? pick_lines(plan, settings, count) : NULL;
        replace_line(lines, at, g_strconcat(tune, picks, NULL));
    }
    KB_EACH(kb_directive, directive, plan->directives) {
        if (kb_directive_is(directive, "pick"))
            replace_line(lines, directive->line - 1, without_directive(lines[directive->line - 1]));
    }
    GString *baked = g_string_new(NULL);
    for (int i = 0; code[i]; i++) {
        if (lines[i])
            g_string_append(g_string_append(baked, lines[i]), code[i + 1] ? "\n" : "");
        g_free(lines[i]);
    }
    return g_string_free(baked, false);
}
