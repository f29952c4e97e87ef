#include "agent/run/policy.h"

#include "common/assets.h"
#include "common/each.h"
#include "common/ini.h"
#include "common/text.h"
#include "strategies/strategy.h"

#include <string.h>

#define POLICY_FILE "policy.ini"
#define DEFAULT_POLICY "config/policies/default.ini"

static const struct part {
    const char *folder, *suffix;
} parts[] = {{"strategies", ".ini"}, {"prompts", ".md"}};

static const struct key {
    const char *name;
    enum { WHOLE, NUMBER, SWITCH } kind;
    size_t offset;
    int low, high;
} keys[] = {
    {"clusters", WHOLE, offsetof(kb_policy, clusters), 1, KB_MAX_CLUSTERS},
    {"recluster-every", WHOLE, offsetof(kb_policy, recluster_every), 1, G_MAXINT},
    {"saturation", NUMBER, offsetof(kb_policy, saturation), 0, 1000},
    {"exploration", NUMBER, offsetof(kb_policy, exploration), 0, 1000},
    {"width", WHOLE, offsetof(kb_policy, width), 1, KB_MAX_WIDTH},
    {"repairs", WHOLE, offsetof(kb_policy, repairs), 0, 100},
    {"tune-trials", WHOLE, offsetof(kb_policy, tune_trials), 0, 10000},
    {"diagnosis", SWITCH, offsetof(kb_policy, diagnosis), 0, 0},
    {"confirm", SWITCH, offsetof(kb_policy, confirm), 0, 0},
    {"speed-weight", NUMBER, offsetof(kb_policy, speed_weight), 0, 1000},
};

static bool read_language(const char *value, kb_rewrite_language *language, GError **error)
{
    static const char *const names[] = {"problem", "cuda", "triton", "pytorch"};
    for (*language = 0; *language < G_N_ELEMENTS(names); ++*language) {
        if (g_ascii_strcasecmp(value, names[*language]) == 0)
            return true;
    }
    return kb_fail(error, KB_ERROR_INPUT,
                   "language must be problem, cuda, triton or pytorch, not `%s`", value);
}

static bool read_key(void *policy, G_GNUC_UNUSED const char *section, const char *name,
                     const char *text, GError **error)
{
    g_autofree char *value = kb_ini_plain(text);
    if (strcmp(name, "language") == 0)
        return read_language(value, &((kb_policy *)policy)->language, error);
    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        void *field = (char *)policy + key->offset;
        if (strcmp(key->name, name) == 0)
            return key->kind == WHOLE ? kb_ini_int(name, value, key->low, key->high, field, error)
                   : key->kind == NUMBER
                       ? kb_ini_number(name, value, key->low, key->high, field, error)
                       : kb_ini_switch(name, value, field, error);
    }
    return kb_fail(error, KB_ERROR_INPUT, "a policy has no key `%s`", name);
}

/* Takes `text`, and is false if it is NULL. */
static bool keep(GHashTable *method, const char *path, char *text)
{
    if (text)
        g_hash_table_insert(method, g_strdup(path), text);
    return text != NULL;
}

static char *read_named_policy(const char *name, GError **error)
{
    if (strchr(name, '/') || g_str_has_suffix(name, ".ini"))
        return kb_text_read(name, error);
    g_autofree char *file = g_strconcat(name, ".ini", NULL);
    g_auto(GStrv) known = kb_asset_list("config/policies", true);
    for (char **each = known; *each; each++) {
        g_autofree char *path = g_build_filename("config/policies", *each, NULL);
        if (g_ascii_strcasecmp(*each, file) == 0)
            return kb_asset_customised(path, error);
    }
    g_autofree char *joined = g_strjoinv(", ", known);
    g_autoptr(GString) names = g_string_new(joined);
    g_string_replace(names, ".ini", "", 0);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "unknown policy `%s`; there are %s", name,
                names->str);
    return NULL;
}

GHashTable *kb_method_gather(const char *name, GError **error)
{
    g_autoptr(GHashTable) method = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *own = read_named_policy(name, error);
    if (!own || !kb_ini_parse(name, own, read_key, &(kb_policy){0}, error))
        return NULL;
    /* With the defaults written out, a later kband resumes the run under the same policy. */
    const char *defaults = kb_asset(DEFAULT_POLICY);
    keep(method, POLICY_FILE,
         strcmp(own, defaults) == 0 ? g_strdup(own) : g_strjoin("\n", defaults, own, NULL));
    for (const struct part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
        g_auto(GStrv) files = kb_asset_list(part->folder, true);
        for (char **file = files; *file; file++) {
            g_autofree char *path = g_build_filename(part->folder, *file, NULL);
            if (g_str_has_suffix(path, part->suffix) &&
                !keep(method, path, kb_asset_customised(path, error)))
                return NULL;
        }
    }
    return g_steal_pointer(&method);
}

void kb_method_set(GHashTable *method, const char *key, const char *value)
{
    keep(method, POLICY_FILE,
         g_strdup_printf("%s\n%s = %s\n", (char *)g_hash_table_lookup(method, POLICY_FILE), key,
                         value));
}

static bool keep_file(GHashTable *method, const char *folder, const char *path, GError **error)
{
    g_autofree char *full = g_build_filename(folder, path, NULL);
    return keep(method, path, kb_text_read(full, error));
}

GHashTable *kb_method_load(const char *folder, GError **error)
{
    g_autoptr(GHashTable) method = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (const struct part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
        g_autofree char *inside = g_build_filename(folder, part->folder, NULL);
        g_autoptr(GDir) dir = g_dir_open(inside, 0, error);
        if (!dir)
            return NULL;
        for (const char *file; (file = g_dir_read_name(dir));) {
            g_autofree char *path = g_build_filename(part->folder, file, NULL);
            if (g_str_has_suffix(path, part->suffix) && !keep_file(method, folder, path, error))
                return NULL;
        }
    }
    return keep_file(method, folder, POLICY_FILE, error) ? g_steal_pointer(&method) : NULL;
}

bool kb_method_save(GHashTable *method, const char *folder, GError **error)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, method);
    for (void *path, *text; g_hash_table_iter_next(&files, &path, &text);) {
        g_autofree char *full = g_build_filename(folder, path, NULL);
        if (!kb_text_write(full, text, error))
            return false;
    }
    return true;
}

void kb_policy_free(kb_policy *policy)
{
    g_ptr_array_unref(policy->strategies);
    g_free(policy);
}

kb_policy *kb_policy_parse(GHashTable *method, GError **error)
{
    g_autoptr(kb_policy) policy = g_new0(kb_policy, 1);
    policy->strategies = g_ptr_array_new_with_free_func(kb_strategy_free);
    if (!kb_ini_parse(DEFAULT_POLICY, kb_asset(DEFAULT_POLICY), read_key, policy, error) ||
        !kb_ini_parse(POLICY_FILE, g_hash_table_lookup(method, POLICY_FILE), read_key, policy,
                      error))
        return NULL;
    GHashTableIter files;
    g_hash_table_iter_init(&files, method);
    for (void *path, *text; g_hash_table_iter_next(&files, &path, &text);) {
        if (!g_str_has_prefix(path, "strategies/"))
            continue;
        kb_strategy *strategy = kb_strategy_parse(path, text, error);
        if (!strategy)
            return NULL;
        g_ptr_array_add(policy->strategies, strategy);
    }
    g_ptr_array_sort(policy->strategies, kb_strategy_compare);
    return g_steal_pointer(&policy);
}

int kb_policy_find_strategy(const kb_policy *policy, const char *name)
{
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        if (g_strcmp0(strategy->name, name) == 0)
            return (int)strategy_index;
    }
    return -1;
}
