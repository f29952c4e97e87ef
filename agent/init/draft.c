#include "agent/init/draft.h"

#include "agent/init/term.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib/gstdio.h>

/* A reply must not be able to name a file, a compiler's flag or a command, or loosen the checks. */
#define MODEL_KEYWORDS "case assume const in out inout scalar scratch zero let launch call"
#define NAMING_KEYWORDS "const in out inout scalar scratch tune let"

typedef struct {
    char *keyword, *text, *note;
    char *subject; /* Lines with the same one replace each other. */
    kb_author author;
} line;

static void line_free(void *data)
{
    line *self = data;
    g_free(self->keyword);
    g_free(self->text);
    g_free(self->note);
    g_free(self->subject);
    g_free(self);
}

kb_draft *kb_draft_new(kb_language language, const char *file)
{
    kb_draft *draft = g_new(kb_draft, 1);
    *draft =
        (kb_draft){language, g_strdup(file), .lines = g_ptr_array_new_with_free_func(line_free)};
    return draft;
}

void kb_draft_free(kb_draft *draft)
{
    g_free(draft->file);
    g_free(draft->path);
    g_free(draft->function);
    g_free(draft->code);
    g_ptr_array_unref(draft->lines);
    g_free(draft);
}

static line *line_new(const char *keyword, const char *text, const char *note, kb_author author)
{
    const char *at = text;
    g_autofree char *name = kb_scan_name(&at);
    line *self = g_new(line, 1);
    *self = (line){g_strdup(keyword), g_strdup(text), g_strdup(note), NULL, author};
    if (name && kb_is_one_of(keyword, NAMING_KEYWORDS " size"))
        self->subject = g_steal_pointer(&name);
    else if (kb_is_one_of(keyword, "launch call"))
        self->subject = g_strdup(" plan");
    else
        self->subject = g_strconcat(" ", keyword,
                                    kb_is_one_of(keyword, "case flags assume") ? NULL : text, NULL);
    return self;
}

static int rank_of(const line *self)
{
    static const char *const order[] = {
        "origin include define flags",
        "size case check",
        "const",
        "assume",
        "in out inout scalar",
        "flops bytes tolerance tf32 reference baseline verify inputs gate",
        "tune",
        "pick let require scratch tensormap"};
    int rank = 0;
    while (rank < (int)G_N_ELEMENTS(order) && !kb_is_one_of(self->keyword, order[rank]))
        rank++;
    return rank;
}

/* Takes `added`. Lines from `fresh` are never replaced, so that several cases can be given. */
static void put(kb_draft *draft, line *added, GPtrArray *fresh)
{
    guint place = 0;
    bool replaces = false;
    for (guint i = draft->lines->len; i-- > 0;) {
        const line *old = draft->lines->pdata[i];
        bool same = strcmp(old->subject, added->subject) == 0 &&
                    !(fresh && g_ptr_array_find(fresh, old, NULL));
        /* What the file insists on adds up. */
        if (same && old->author == KB_FROM_FILE && added->author < KB_FROM_USER &&
            kb_is_one_of(old->keyword, "assume flags"))
            same = strcmp(old->text, added->text) == 0;
        if (same && (!fresh || old->author > added->author)) {
            line_free(added);
            return;
        }
        if (same && rank_of(old) == rank_of(added)) {
            replaces = true;
            place = i;
        } else if (!replaces && !place && rank_of(old) <= rank_of(added)) {
            place = i + 1;
        }
        if (same) {
            g_ptr_array_remove_index(draft->lines, i);
            place -= place > i;
        }
    }
    g_ptr_array_insert(draft->lines, (int)place, added);
    if (fresh)
        g_ptr_array_add(fresh, added);
}

void kb_draft_add(kb_draft *draft, const char *note, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *whole = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *at = g_strdelimit(whole, "\r\n", ' ');
    g_autofree char *keyword = kb_scan_name(&at);
    put(draft, line_new(keyword, at + 1, note, KB_FROM_FILE), NULL);
}

/* A name in the dimensions that no line defines is a size still to be given. */
static void add_sizes_of(kb_draft *draft, const char *text)
{
    g_autofree char *dimensions = kb_code_find("\\[(.*)\\]", text);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all("\\b(?!SM_COUNT)([A-Za-z_]\\w*+)(?!\\s*\\()", dimensions ? dimensions : "",
                     names);
    KB_EACH(char, name, names)
        kb_draft_add(draft, NULL, "size %s=?", name);
}

void kb_draft_fill_sizes(kb_draft *draft, const char *text, kb_author author)
{
    g_autoptr(GPtrArray) pairs = kb_split_assignments(text, NULL);
    KB_EACH(line, size, draft->lines) {
        bool is_open = strcmp(size->keyword, "size") == 0 &&
                       (size->author == author || g_str_has_suffix(size->text, "=?"));
        for (guint i = 0; is_open && pairs && i < pairs->len; i += 2) {
            if (strcmp(pairs->pdata[i], size->subject) != 0)
                continue;
            g_autofree char *filled = g_strconcat(size->subject, "=", pairs->pdata[i + 1], NULL);
            draft->lines->pdata[size_index] =
                line_new("size", filled, author == KB_FROM_MODEL ? KB_DRAFTED : NULL, author);
            line_free(size);
            break;
        }
    }
}

bool kb_draft_give(kb_draft *draft, const char *lines, kb_author author, GError **error)
{
    g_autofree char *clean = kb_text_clean(lines);
    g_autofree char *marker = g_strdup_printf("%s kband: ", kb_language_comment(draft->language));
    g_autofree char *marked =
        author == KB_FROM_USER
            ? kb_code_replace("^(?=.*\\S)[ \\t/#]*(?i:kband[ \\t]*:)?", clean, marker)
            : g_strdup(clean);
    g_autoptr(GPtrArray) directives =
        kb_directives_read(author == KB_FROM_USER ? "--line" : "reply", marked, error);
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    if (!directives)
        return false;
    KB_EACH(kb_directive, given, directives) {
        bool is_known = false;
        KB_EACH(line, old, draft->lines)
            is_known |= kb_directive_is(given, old->keyword) && strcmp(given->text, old->text) == 0;
        if (author == KB_FROM_MODEL && (is_known || !kb_is_one_of(given->keyword, MODEL_KEYWORDS) ||
                                        kb_code_has("(?i)\\bfile\\s*\\(", given->text)))
            continue;
        const char *note = author == KB_FROM_MODEL    ? KB_DRAFTED
                           : author == KB_FROM_TUNING ? "timed; the fastest is first"
                                                      : NULL;
        put(draft, line_new(given->keyword, given->text, note, author), fresh);
        if (kb_is_one_of(given->keyword, "in out inout"))
            add_sizes_of(draft, given->text);
    }
    /* The user's own `case` stands, and takes from the model's only what it lacks. */
    KB_EACH(kb_directive, given, directives) {
        if (author == KB_FROM_MODEL && kb_directive_is(given, "case"))
            kb_draft_fill_sizes(draft, given->text, author);
    }
    return true;
}

bool kb_draft_keep_contents(kb_draft *draft, const char *name)
{
    KB_EACH(line, each, draft->lines) {
        if (each->author == KB_FROM_FILE && strcmp(each->keyword, "out") == 0 &&
            strcmp(each->subject, name) == 0) {
            g_free(each->keyword);
            each->keyword = g_strdup("inout");
            return true;
        }
    }
    return false;
}

/* Whether a line of one of these keywords, other than `self`, has the name. */
static bool is_used(const kb_draft *draft, const line *self, const char *keywords,
                    const char *followed_by)
{
    KB_EACH(line, other, draft->lines) {
        if (other != self && kb_is_one_of(other->keyword, keywords) &&
            kb_code_has_name(other->text, self->subject, followed_by))
            return true;
    }
    return false;
}

static bool is_needed(const kb_draft *draft, const line *self)
{
    return is_used(draft, self, NAMING_KEYWORDS " assume require flops bytes launch call repeat",
                   "");
}

/* Takes `text` and `note`. The note follows a line break. */
static void show(GPtrArray *shown, const char *keyword, GString *text, GString *note)
{
    g_ptr_array_add(shown, g_strdup_printf("%s%s%s\n%s", keyword, *g_strchug(text->str) ? " " : "",
                                           text->str, note->str));
    g_string_free(text, true);
    g_string_free(note, true);
}

static void show_shape(const kb_draft *draft, const line *given, GPtrArray *shown)
{
    GString *text = g_string_new(given->text), *note = g_string_new(given->note);
    KB_EACH(line, size, draft->lines) {
        if (strcmp(size->keyword, "size") != 0 || !is_needed(draft, size) ||
            kb_code_has_name(given->text, size->subject, "\\s*="))
            continue;
        g_string_append_printf(text, " %s", size->text);
        if (!size->note || kb_code_has_name(note->str, size->note, ""))
            continue;
        /* One file's name is enough. */
        const char *number = strrchr(size->note, ':');
        g_autofree char *file = g_strndup(size->note, number ? (gsize)(number - size->note) : 0);
        bool repeats = number && strstr(note->str, file);
        if (!repeats || !kb_code_has_name(note->str, number + 1, ""))
            g_string_append_printf(note, "%s%s", note->len ? ", " : "",
                                   repeats ? number + 1 : size->note);
    }
    show(shown, given->keyword, text, note);
}

static GPtrArray *show_all(const kb_draft *draft)
{
    GPtrArray *shown = g_ptr_array_new_with_free_func(g_free);
    bool has_case = false;
    KB_EACH(line, each, draft->lines) {
        has_case |= strcmp(each->keyword, "case") == 0;
        if (!has_case && rank_of(each) > 1 && (has_case = true))
            show_shape(draft, &(line){.keyword = "case", .text = ""}, shown);
        bool is_spare = each->author == KB_FROM_FILE && kb_is_one_of(each->keyword, "const tune") &&
                        (!is_needed(draft, each) || is_used(draft, each, "case", "\\s*="));
        if (kb_is_one_of(each->keyword, "case check"))
            show_shape(draft, each, shown);
        else if (!is_spare && strcmp(each->keyword, "size") != 0)
            show(shown, each->keyword, g_string_new(each->text), g_string_new(each->note));
    }
    return shown;
}

char *kb_draft_lines(const kb_draft *draft)
{
    const char *comment = kb_language_comment(draft->language);
    g_autoptr(GPtrArray) shown = show_all(draft);
    GString *text = g_string_new(NULL);
    KB_EACH(char, each, shown) {
        const char *note = strchr(each, '\n');
        g_string_append_printf(text, "%s kband: %.*s", comment, (int)(note - each), each);
        if (note[1])
            g_string_append_printf(text, "  %s %s", comment, note + 1);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}

GStrv kb_draft_holes(const kb_draft *draft)
{
    g_autoptr(GPtrArray) shown = show_all(draft);
    g_autoptr(GStrvBuilder) holes = g_strv_builder_new();
    for (int cases = 0; cases < 2; cases++) {
        KB_EACH(char, each, shown) {
            *strchrnul(each, '\n') = '\0';
            if (kb_code_has("^case ", each) == cases &&
                !kb_code_has("^(gate|flags|define) ", each) && kb_code_has(KB_HOLE, each))
                g_strv_builder_add(holes, each);
        }
    }
    return g_strv_builder_end(holes);
}

/* In place the lines go last, where they move no line number, byte order mark or `#!`. */
static char *addition(const kb_draft *draft)
{
    g_autofree char *lines = kb_draft_lines(draft);
    return g_strconcat(g_str_has_suffix(draft->code, "\n") ? "\n" : "\n\n", lines, NULL);
}

char *kb_draft_text(const kb_draft *draft)
{
    g_autofree char *lines = draft->in_place ? addition(draft) : kb_draft_lines(draft);
    return draft->in_place ? g_strconcat(draft->code, lines, NULL)
                           : g_strconcat(lines, draft->code, NULL);
}

char *kb_draft_relative(const kb_draft *draft, const char *path)
{
    g_autofree char *problem = g_canonicalize_filename(draft->path, NULL);
    g_autoptr(GFile) goal = g_file_new_for_path(path), from = g_file_new_for_path(problem);
    g_autoptr(GString) way = g_string_new(NULL);
    for (GFile *parent; (parent = g_file_get_parent(from)); g_string_append(way, "../")) {
        g_object_unref(from);
        from = parent;
        g_autofree char *rest = g_file_equal(from, goal) ? g_strdup(way->len ? "" : ".")
                                                         : g_file_get_relative_path(from, goal);
        if (rest)
            return g_strconcat(way->str, rest, NULL);
    }
    return g_file_get_path(goal);
}

static bool write_in_place(const kb_draft *draft, GError **error)
{
    g_autofree char *path = realpath(draft->path, NULL), *bytes = NULL;
    GStatBuf status;
    if (!path || g_stat(path, &status) != 0 || g_access(path, W_OK) != 0)
        return kb_fail(error, KB_ERROR_INPUT, "cannot write %s: %s", draft->path,
                       g_strerror(errno));
    if (!g_file_get_contents(path, &bytes, NULL, error))
        return false;
    g_autofree char *lines = addition(draft);
    g_autofree char *ended = kb_code_replace("\\n", lines, strstr(bytes, "\r\n") ? "\r\n" : "\n");
    g_autofree char *whole = g_strconcat(bytes, ended, NULL);
    return g_file_set_contents_full(path, whole, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error) &&
           (g_chmod(path, status.st_mode) == 0 ||
            kb_fail(error, KB_ERROR_MACHINE, "cannot restore the mode of %s: %s", path,
                    g_strerror(errno)));
}

bool kb_draft_write(const kb_draft *draft, GError **error)
{
    if (draft->in_place)
        return write_in_place(draft, error);
    g_autofree char *folder = g_path_get_dirname(draft->path), *text = kb_draft_text(draft);
    g_mkdir_with_parents(folder, 0777);
    g_autoptr(GFile) file = g_file_new_for_path(draft->path);
    g_autoptr(GOutputStream) stream = (GOutputStream *)g_file_create(file, 0, NULL, error);
    return stream && g_output_stream_write_all(stream, text, strlen(text), NULL, NULL, error) &&
           g_output_stream_close(stream, NULL, error);
}
