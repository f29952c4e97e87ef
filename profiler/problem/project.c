#include "profiler/problem/project.h"

#include "common/each.h"
#include "common/text.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"

/* Room for all of CUTLASS. */
enum { MAX_HEADERS = 4096, MAX_HEADER_MIB = 64 };

#define INCLUDE "^[ \\t]*#[ \\t]*include[ \\t]*([<\"][^>\"\\n]+)"

kb_project *kb_project_new(void)
{
    kb_project *project = g_new(kb_project, 1);
    *project = (kb_project){g_ptr_array_new_with_free_func(g_free),
                            g_ptr_array_new_null_terminated(1, g_free, true), g_strdup("/"),
                            cJSON_CreateObject()};
    return project;
}

void kb_project_free(kb_project *project)
{
    g_ptr_array_unref(project->folders);
    g_ptr_array_unref(project->flags);
    g_free(project->home);
    cJSON_Delete(project->headers);
    g_free(project);
}

/* So that a compiler's command line can be pasted. */
static bool read_flags(kb_project *project, GStrv words, GError **error)
{
    for (; *words; words++) {
        const char *flag = *words;
        bool apart = kb_code_has("^(-[IDo]|-arch|-gencode|-isystem)$", flag) && words[1];
        if (*flag == '@' || kb_code_has("\\.(cu|cc?|cpp|o|a)$", flag))
            return kb_fail(error, KB_ERROR_INPUT,
                           "`%s` is a file, and flags cannot add one; `#include` it instead", flag);
        if (g_str_has_prefix(flag, "-I") || strcmp(flag, "-isystem") == 0)
            g_ptr_array_add(project->folders, g_strdup(apart ? words[1] : flag + 2));
        else if (g_str_has_prefix(flag, "-D"))
            g_ptr_array_add(project->flags, g_strconcat(flag, apart ? words[1] : NULL, NULL));
        /* The compiler, the output and the target are the judge's to choose. */
        else if (!kb_code_has(
                     "^(nvcc|g?cc|clang|-o|-c|--?(arch|gencode|gpu-architecture|generate-code).*)$",
                     flag))
            g_ptr_array_add(project->flags, g_strdup(flag));
        words += apart;
    }
    return true;
}

bool kb_project_read_line(kb_project *project, const kb_directive *line, GError **error)
{
    bool includes = kb_directive_is(line, "include"), defines = kb_directive_is(line, "define");
    if (!includes && !defines && !kb_directive_is(line, "flags"))
        return true;
    g_autofree char *tight = kb_code_replace("\\s*=\\s*", line->text, "=");
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(tight, NULL, &words, NULL))
        return kb_scan_fail(line->text, "words, with any quotation closed", error);
    if (!includes && !defines)
        return read_flags(project, words, error);
    for (GStrv word = words; *word; word++) {
        if (defines && !kb_code_has("^[A-Za-z_]\\w*(=|$)", *word))
            return kb_scan_fail(*word, "NAME or NAME=VALUE", error);
        g_ptr_array_add(includes ? project->folders : project->flags,
                        g_strconcat(includes ? "" : "-D", *word, NULL));
    }
    return true;
}

/* Where the compiler would look for `"name` or `<name`, in order. */
static GPtrArray *places_of(const kb_project *project, const char *file, const char *included)
{
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_canonicalize_filename(file, project->home);
    g_autofree char *beside = g_path_get_dirname(path);
    if (*included == '"')
        g_ptr_array_add(places, g_canonicalize_filename(included + 1, beside));
    KB_EACH(char, named, project->folders) {
        g_autofree char *folder = g_canonicalize_filename(named, project->home);
        g_ptr_array_add(places, g_canonicalize_filename(included + 1, folder));
    }
    return places;
}

typedef struct {
    kb_project *project;
    GHashTable *seen;
    GQueue unread; /* Of members of `headers`. */
    size_t bytes;
} gathering;

static bool add_header(gathering *state, const char *path, GError **error)
{
    cJSON *headers = state->project->headers;
    if (!g_hash_table_add(state->seen, g_strdup(path)) || kb_json_get(headers, path))
        return true;
    g_autofree char *text = kb_text_read(path, error);
    if (!text)
        return false;
    g_queue_push_tail(&state->unread, cJSON_AddStringToObject(headers, path, text));
    state->bytes += strlen(text);
    return (g_hash_table_size(state->seen) <= MAX_HEADERS && state->bytes >> 20 < MAX_HEADER_MIB) ||
           kb_fail(error, KB_ERROR_INPUT, "%s: the project's headers are over %d files or %d MiB",
                   path, MAX_HEADERS, MAX_HEADER_MIB);
}

static bool add_headers_of(gathering *state, const char *file, const char *text, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    kb_code_find_all(INCLUDE, text, names);
    KB_EACH(char, name, names) {
        g_autoptr(GPtrArray) places = places_of(state->project, file, name);
        KB_EACH(char, path, places) {
            if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
                continue;
            if (!add_header(state, path, error))
                return false;
            break;
        }
    }
    return true;
}

bool kb_project_gather(kb_project *project, const char *file, const char *text, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gathering state = {project, seen, G_QUEUE_INIT, 0};
    bool read = add_headers_of(&state, file, text, error);
    for (const cJSON *next; (next = g_queue_pop_head(&state.unread));)
        read = read && add_headers_of(&state, next->string, next->valuestring, error);
    return read;
}

static const cJSON *find_header(const kb_project *project, const char *file, const char *included)
{
    g_autoptr(GPtrArray) places = places_of(project, file, included);
    KB_EACH(char, path, places) {
        const cJSON *header = kb_json_get(project->headers, path);
        if (cJSON_IsString(header))
            return header;
    }
    return NULL;
}

const cJSON *kb_project_header(const kb_project *project, const char *file, const char *line)
{
    g_autofree char *included = kb_code_find(INCLUDE, line);
    return included ? find_header(project, file, included) : NULL;
}

bool kb_project_is_included_by(const kb_project *project, const char *file, const char *text)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (project->headers->child)
        kb_code_find_all(INCLUDE, text, names);
    KB_EACH(char, name, names) {
        if (find_header(project, file, name))
            return true;
    }
    return false;
}

char *kb_project_pack(const kb_project *project)
{
    g_autoptr(cJSON) packed = cJSON_CreateObject();
    cJSON_AddStringToObject(packed, "home", project->home);
    cJSON_AddItemReferenceToObject(packed, "headers", project->headers);
    return kb_json_print(packed);
}

void kb_project_unpack(kb_project *project, const char *text)
{
    g_autoptr(cJSON) packed = cJSON_Parse(text);
    if (!cJSON_IsObject(kb_json_get(packed, "headers")))
        return;
    g_free(project->home);
    project->home = g_canonicalize_filename(kb_json_string(packed, "home", "/"), "/");
    cJSON_Delete(project->headers);
    project->headers = cJSON_DetachItemFromObject(packed, "headers");
}
