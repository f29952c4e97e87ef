#include "agent/ablate/ledger.h"

#include "common/each.h"
#include "common/text.h"
#include "profiler/judge/digest.h"

#define LEDGER "ablation.json"

enum { FORMAT = 1 };

char *kb_ledger_file_name(const char *name)
{
    bool hidden = *name == '.';
    g_autofree char *rest = g_uri_escape_string(name + hidden, "+=", true);
    return g_strconcat(hidden ? "%2E" : "", rest, NULL);
}

static char *copy_path(const char *folder, const char *kind, const char *name)
{
    g_autofree char *file = kb_ledger_file_name(name);
    return g_build_filename(folder, "copies", kind, file, NULL);
}

static cJSON *entry_of(const cJSON *ledger, const char *kind, const char *name)
{
    return kb_json_get(kb_json_get(ledger, kind), name);
}

bool kb_ledger_exists(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, LEDGER, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool lists_known_names(const cJSON *ledger, const char *kind)
{
    const cJSON *name = NULL, *names = entry_of(ledger, "latest", kind);
    cJSON_ArrayForEach(name, names) {
        if (!cJSON_IsString(name) || !entry_of(ledger, kind, name->valuestring))
            return false;
    }
    return cJSON_GetArraySize(names) > 0;
}

static bool is_whole(const cJSON *ledger)
{
    return kb_json_int(ledger, "format", 0) == FORMAT &&
           cJSON_IsString(entry_of(ledger, "terms", "model")) &&
           kb_json_int(kb_json_get(ledger, "latest"), "seeds", 0) > 0 &&
           lists_known_names(ledger, "problems") && lists_known_names(ledger, "policies");
}

cJSON *kb_ledger_read(const char *folder, GError **error)
{
    if (!kb_ledger_exists(folder)) {
        cJSON *ledger = cJSON_CreateObject();
        cJSON_AddNumberToObject(ledger, "format", FORMAT);
        cJSON_AddObjectToObject(ledger, "problems");
        cJSON_AddObjectToObject(ledger, "policies");
        return ledger;
    }
    g_autofree char *path = g_build_filename(folder, LEDGER, NULL);
    g_autofree char *text = kb_text_read(path, error);
    g_autoptr(cJSON) ledger = cJSON_Parse(text);
    if (is_whole(ledger))
        return g_steal_pointer(&ledger);
    if (text)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s is damaged, or is not of format %d, which this kband reads", path, FORMAT);
    return NULL;
}

bool kb_ledger_write(const char *folder, cJSON *ledger, const GPtrArray *sources,
                     const GPtrArray *arms, GError **error)
{
    KB_EACH(kb_source, source, sources) {
        cJSON *entry = entry_of(ledger, "problems", source->name);
        g_autofree char *path = copy_path(folder, "problems", source->name);
        if (!kb_json_bool(entry, "copied") && !kb_source_snapshot(source, path, error))
            return false;
        kb_json_set(entry, "copied", cJSON_CreateTrue());
    }
    KB_EACH(kb_arm, arm, arms) {
        g_autofree char *path = copy_path(folder, "policies", arm->name);
        if (!entry_of(ledger, "policies", arm->name) && !kb_method_save(arm->method, path, error))
            return false;
        kb_json_set(kb_json_get(ledger, "policies"), arm->name, cJSON_CreateTrue());
    }
    g_autofree char *path = g_build_filename(folder, LEDGER, NULL), *text = cJSON_Print(ledger);
    return kb_text_write(path, text, error);
}

/* Of what the problem says and the files that it names hold, wherever they lie. */
static char *digest_of(const kb_source *source)
{
    g_autoptr(cJSON) data = kb_digests_of(source->files);
    g_autoptr(GString) all = g_string_new(source->problem->text);
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, source->files) {
        if (strcmp(file->string, KB_PROJECT_FILE) != 0)
            g_string_append_printf(all, "\n%s\n%s", file->string,
                                   kb_json_string(data, file->valuestring, file->valuestring));
    }
    /* Headers count by their text, and not by where the project lies. */
    cJSON_ArrayForEach(file, source->problem->project->headers)
        g_string_append(all, file->valuestring);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

void kb_ledger_add_problem(cJSON *ledger, const kb_source *source, const char *language,
                           const char *device)
{
    g_autofree char *file = g_path_get_basename(source->problem->file), *digest = digest_of(source);
    cJSON *entry = cJSON_AddObjectToObject(kb_json_get(ledger, "problems"), source->name);
    cJSON_AddStringToObject(entry, "file", file);
    cJSON_AddStringToObject(entry, "digest", digest);
    cJSON_AddStringToObject(entry, "device", device);
    if (language)
        cJSON_AddStringToObject(entry, "language", language);
}

kb_source *kb_ledger_load_problem(const char *folder, const cJSON *ledger, const char *name,
                                  GError **error)
{
    g_autofree char *path = copy_path(folder, "problems", name);
    return kb_source_load_snapshot(
        path, kb_json_string(entry_of(ledger, "problems", name), "file", ""), error);
}

GHashTable *kb_ledger_load_method(const char *folder, const cJSON *ledger, const char *name,
                                  GError **error)
{
    g_autofree char *path = copy_path(folder, "policies", name);
    return entry_of(ledger, "policies", name) ? kb_method_load(path, error) : NULL;
}

bool kb_ledger_check_problem(const cJSON *ledger, const kb_source *source, GError **error)
{
    const cJSON *entry = entry_of(ledger, "problems", source->name);
    g_autofree char *digest = entry ? digest_of(source) : NULL;
    return !entry || strcmp(digest, kb_json_string(entry, "digest", "")) == 0 ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s, or a file that it names, is not what the runs of `%s` began with",
                   source->problem->file, source->name);
}

/* A file of `a` that `b` lacks or has with another text; NULL if there is none. */
static const char *first_difference(GHashTable *a, GHashTable *b, bool policy_too)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, a);
    for (void *path, *text; g_hash_table_iter_next(&files, &path, &text);) {
        if ((policy_too || strchr(path, '/')) && g_strcmp0(text, g_hash_table_lookup(b, path)) != 0)
            return path;
    }
    return NULL;
}

bool kb_ledger_check_arm(const char *folder, const cJSON *ledger, const kb_arm *arm, GError **error)
{
    const cJSON *namesake = entry_of(ledger, "policies", arm->name);
    const cJSON *peer = namesake ? namesake : kb_json_get(ledger, "policies")->child;
    if (!peer)
        return true;
    g_autoptr(GHashTable) kept = kb_ledger_load_method(folder, ledger, peer->string, error);
    if (!kept)
        return false;
    const char *changed = first_difference(kept, arm->method, namesake);
    changed = changed ? changed : first_difference(arm->method, kept, namesake);
    return !changed || kb_fail(error, KB_ERROR_INPUT,
                               "%s of `%s` is not what the runs of `%s` began with (naming the "
                               "folder in place of the problems goes on with its own copies)",
                               changed, arm->name, peer->string);
}
