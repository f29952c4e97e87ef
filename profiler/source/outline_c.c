/* Splits C and CUDA, following the preprocessor as far as the project's own macros decide it. */

#include "common/each.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/condition.h"

#define NOT_A_NAME                                                                                 \
    "(?!(?:__launch_bounds__|__attribute__|__align__|alignas|__cluster_dims__|__declspec|"         \
    "__maxnreg__|decltype|noexcept|requires|sizeof|static_assert|operator|void)\\b)"
#define CALLED "\\b" NOT_A_NAME "([A-Za-z_]\\w*)\\s*(?:<[^;()]*>\\s*)?\\("

/* One #if ... #endif. */
typedef struct {
    bool live;      /* Its present branch may be compiled. */
    bool settled;   /* No later branch can be. */
    bool undecided; /* It has an OPEN item. */
} conditional;

typedef struct {
    GHashTable *included;
    int depth, undecided;
} reading;

static void split(kb_outline *outline, const char *file, const char *text,
                  const kb_project *project, reading *state);

static size_t directive_end(const char *code, size_t at)
{
    for (; code[at] && code[at] != '\n'; at++) {
        if (code[at] == '\\' && code[at + 1 + (code[at + 1] == '\r')] == '\n')
            at += 1 + (code[at + 1] == '\r');
    }
    /* A comment that starts here may go on over more lines. */
    while (code[at - 1] == ' ')
        at--;
    return at;
}

static bool is_live(const GArray *open)
{
    return !open->len || g_array_index(open, conditional, open->len - 1).live;
}

static void define(kb_outline *outline, const char *at, bool surely)
{
    char *name = kb_scan_name(&at);
    if (name)
        g_hash_table_replace(outline->macros, name,
                             surely ? g_strstrip(g_strdup(*at == '(' ? "?" : at)) : NULL);
}

static void follow_branch(kb_splitter *splitter, const char *word, const char *rest, size_t start,
                          size_t end, GArray *open, reading *state)
{
    if (*word == 'i')
        g_array_append_val(open, ((conditional){.settled = !is_live(open)}));
    conditional *top = &g_array_index(open, conditional, open->len - 1);
    if (strcmp(word, "endif") == 0) {
        if (top->undecided)
            kb_splitter_add(splitter, KB_ITEM_CLOSE, start, end);
        state->undecided -= top->undecided;
        g_array_set_size(open, open->len - 1);
        return;
    }
    g_autofree char *condition = g_strconcat(g_str_has_suffix(word, "ndef")  ? "!defined "
                                             : g_str_has_suffix(word, "def") ? "defined "
                                             : strcmp(word, "else") == 0     ? "1"
                                                                             : "",
                                             rest, NULL);
    kb_answer answer = top->settled ? KB_NO : kb_condition_holds(splitter->outline, condition);
    top->live = answer != KB_NO;
    top->settled |= answer == KB_YES;
    if (top->undecided ? !top->live : answer != KB_MAYBE)
        return;
    kb_item *item =
        kb_splitter_add(splitter, top->undecided ? KB_ITEM_ELSE : KB_ITEM_OPEN, start, end);
    /* The dead branches before an #elif are left out, so it has to open the group. */
    char *keyword = strstr(item->code, "elif");
    if (!top->undecided && *word == 'e' && keyword)
        memset(item->text + (keyword - item->code), ' ', 2);
    state->undecided += !top->undecided;
    top->undecided = true;
}

static void follow_include(kb_splitter *splitter, size_t start, size_t end, reading *state)
{
    g_autofree char *line = g_strndup(splitter->text + start, end - start);
    const cJSON *header =
        splitter->project ? kb_project_header(splitter->project, splitter->file, line) : NULL;
    splitter->outline->has_headers |= header != NULL;
    if (!header || state->depth > splitter->outline->depth)
        kb_splitter_add(splitter, KB_ITEM_IMPORT, start, end)->is_own_header = header != NULL;
    else if (g_hash_table_add(state->included, header->string))
        split(splitter->outline, header->string, header->valuestring, splitter->project, state);
}

static size_t read_directive(kb_splitter *splitter, size_t start, GArray *open, reading *state)
{
    size_t end = directive_end(splitter->code, start);
    g_autofree char *line = g_strndup(splitter->code + start + 1, end - start - 1);
    const char *rest = line;
    g_autofree char *word = kb_scan_name(&rest);
    if (word && (g_str_has_prefix(word, "if") || (open->len && kb_code_has("^(el|endif)", word)))) {
        follow_branch(splitter, word, rest, start, end, open, state);
    } else if (is_live(open) && g_strcmp0(word, "include") == 0) {
        follow_include(splitter, start, end, state);
    } else if (is_live(open) && word && kb_code_has("^(define|undef)$", word)) {
        kb_code_find_all("\\A\\s*(\\w+)", rest,
                         kb_splitter_add(splitter, KB_ITEM_MACRO, start, end)->names);
        if (*word == 'd' || state->undecided)
            define(splitter->outline, rest, !state->undecided);
        else
            g_hash_table_remove(splitter->outline->macros, g_strstrip(line + (rest - line)));
    }
    return end;
}

/* The statement with its brackets' insides and its template parameters blanked. */
static char *shape_of(const char *code, size_t length)
{
    g_autofree char *statement = g_strndup(code, length);
    char *shape = kb_code_skeleton(statement);
    for (char *at = shape; (at = strstr(at, "template"));) {
        at += strlen("template");
        at += strspn(at, " \t\r\n");
        for (int depth = 0; *at && (depth || *at == '<'); *at++ = ' ')
            depth += (*at == '<') - (*at == '>');
    }
    return shape;
}

static void name_function(kb_item *item, const char *head, size_t lead)
{
    g_autoptr(GRegex) called = g_regex_new(CALLED, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(called, head, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int end = 0;
        g_match_info_fetch_pos(match, 0, NULL, &end);
        g_ptr_array_add(item->names, g_match_info_fetch(match, 1));
        item->parameters = lead + (size_t)end - 1;
    }
    item->body = lead + strlen(head);
}

static void name_declaration(kb_item *item, const char *shape)
{
    g_autofree char *bare = kb_code_replace("=[^,;]*|<[^;]*?>", shape, "");
    if (kb_code_has("\\busing\\s+namespace\\b", bare))
        return;
    kb_code_find_all("\\b(?:struct|class|union|enum)\\s+(?:class\\s+|\\w+\\s*\\(\\s*\\)\\s*)*(\\w+)"
                     "\\s*[{:;]",
                     bare, item->names);
    kb_code_find_all("\\b([A-Za-z_]\\w*)\\s*(?:\\[\\s*\\]\\s*|\\{\\s*\\}\\s*)*[,;]", bare,
                     item->names);
    kb_code_find_all(CALLED, bare, item->names);
    if (strstr(bare, "typedef"))
        kb_code_find_all("\\(\\s*\\*\\s*(\\w+)\\s*\\)\\s*\\(", item->code, item->names);
    if (kb_code_has("\\benum\\b", bare))
        kb_code_find_all("[{,]\\s*([A-Za-z_]\\w*)", item->code, item->names);
}

static size_t read_statement(kb_splitter *splitter, size_t start)
{
    const char *code = splitter->code + start, *at = code;
    bool first_brace = true;
    while (*at && *at != ';' && *at != '}') {
        g_autofree char *head =
            *at == '{' && first_brace ? shape_of(code, (size_t)(at - code)) : NULL;
        first_brace &= !head;
        if (head &&
            kb_code_has("\\A(?:(inline\\s+)?namespace\\b[\\w\\s:]*|extern[\\s\"]*)\\z", head)) {
            kb_splitter_add(splitter, KB_ITEM_OPEN, start, start + strlen(head) + 1);
            return splitter->done;
        }
        at = strchr("([{", *at) ? kb_code_skip_brackets(at) : at + 1;
        if (head && kb_code_has("\\A[^=]*?(?:\\boperator\\b|" CALLED ")", head)) {
            size_t end = start + (size_t)(at - code) + (*at == ';');
            kb_item *item = kb_splitter_add(splitter, KB_ITEM_FUNCTION, start, end);
            name_function(item, head, start - item->offset);
            return splitter->done;
        }
    }
    size_t length = (size_t)(at - code) + (*at == ';' || at == code);
    kb_item *item = kb_splitter_add(splitter, *code == '}' ? KB_ITEM_CLOSE : KB_ITEM_DECLARATION,
                                    start, start + length);
    g_autofree char *shape = shape_of(code, length);
    name_declaration(item, shape);
    return splitter->done;
}

static void split(kb_outline *outline, const char *file, const char *text,
                  const kb_project *project, reading *state)
{
    g_autofree char *code = kb_code_blank(text, outline->language);
    kb_splitter splitter = {outline, project, file, text, code, .done = 0};
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(conditional));
    state->depth++;
    for (size_t at = 0; code[at += strspn(code + at, " \t\r\n\v\f")];) {
        at = code[at] == '#' ? read_directive(&splitter, at, open, state)
             : is_live(open) ? read_statement(&splitter, at)
                             : directive_end(code, at);
        kb_splitter_skip(&splitter, at);
        at = splitter.done;
    }
    state->depth--;
}

void kb_outline_split_c(kb_outline *outline, const char *file, const char *text,
                        const kb_project *project)
{
    for (guint i = 0; project && i < project->flags->len; i++) {
        const char *flag = project->flags->pdata[i];
        g_autofree char *spaced = g_strconcat(flag, strchr(flag, '=') ? "" : "=1", NULL);
        *strchr(spaced, '=') = ' ';
        if (g_str_has_prefix(flag, "-D"))
            define(outline, spaced + 2, true);
    }
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    split(outline, file, text, project, &(reading){.included = included});
}
