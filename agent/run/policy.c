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

enum { MOST_BASES = 8 };

/* What a key means where a run's policy.ini lacks it. These must never change, so that a run goes
 * on as it began under any later kband. */
static const kb_policy unstated = {.clusters = 3,
                                   .recluster_every = 10,
                                   .saturation = 75,
                                   .exploration = 2,
                                   .width = 4,
                                   .repairs = 1,
                                   .tune_trials = 32,
                                   .rewrites = true,
                                   .diagnosis = true,
                                   .confirm = true,
                                   .speed_weight = 30};

#define AT(field) offsetof(kb_policy, field)

static const struct key {
    const char *name;
    enum { WHOLE, NUMBER, SWITCH, WORD } kind;
    size_t offset;
    int low, high;
    const char *words; /* In the order of the field's enum. */
} keys[] = {
    {"clusters", WHOLE, AT(clusters), 1, KB_MAX_CLUSTERS, NULL},
    {"recluster-every", WHOLE, AT(recluster_every), 1, G_MAXINT, NULL},
    {"saturation", NUMBER, AT(saturation), 0, 1000, NULL},
    {"exploration", NUMBER, AT(exploration), 0, 1000, NULL},
    {"width", WHOLE, AT(width), 1, KB_MAX_WIDTH, NULL},
    {"repairs", WHOLE, AT(repairs), 0, 100, NULL},
    {"tune-trials", WHOLE, AT(tune_trials), 0, 10000, NULL},
    {"patience", WHOLE, AT(patience), 0, G_MAXINT, NULL},
    {"rewrites", SWITCH, AT(rewrites), 0, 0, NULL},
    {"diagnosis", SWITCH, AT(diagnosis), 0, 0, NULL},
    {"counters", SWITCH, AT(counters), 0, 0, NULL},
    {"confirm", SWITCH, AT(confirm), 0, 0, NULL},
    {"scaled", SWITCH, AT(scaled), 0, 0, NULL},
    {"recount", SWITCH, AT(recount), 0, 0, NULL},
    {"priors", SWITCH, AT(priors), 0, 0, NULL},
    {"speed-weight", NUMBER, AT(speed_weight), 0, 1000, NULL},
    {"cluster-weight", NUMBER, AT(cluster_weight), 0, 1000, NULL},
    {"sharing", NUMBER, AT(sharing), 0, 1, NULL},
    {"choice", WORD, AT(choice), 0, 0, "ucb, random, model"},
    {"mask", WORD, AT(mask), 0, 0, "load, traffic, off"},
    {"parent", WORD, AT(parent), 0, 0, "drawn, fastest, latest, start"},
    {"reward", WORD, AT(reward), 0, 0, "parent, best"},
    {"language", WORD, AT(language), 0, 0, "problem, cuda, triton, pytorch"},
};

/* A policy's text as it is read, with the two keys that name other files. */
typedef struct {
    kb_policy policy;
    char *strategies, *base;
} reading;

static void reading_clear(reading *read)
{
    g_free(read->strategies);
    g_free(read->base);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

static bool read_word(const struct key *key, const char *value, void *field, GError **error)
{
    g_auto(GStrv) words = g_strsplit(key->words, ", ", -1);
    for (unsigned i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(value, words[i]) == 0) {
            memcpy(field, &i, sizeof i);
            return true;
        }
    }
    return kb_fail(error, KB_ERROR_INPUT, "%s must be one of %s, not `%s`", key->name, key->words,
                   value);
}

/* `before` may be NULL, or the field's present text. */
static bool read_text(const char *name, const char *value, const char *before, char **field,
                      GError **error)
{
    g_autofree char *old = *field;
    *field = g_strconcat(before ? before : "", before ? " " : "", value, NULL);
    return *value || kb_fail(error, KB_ERROR_INPUT, "%s needs a value", name);
}

static bool read_key(void *context, G_GNUC_UNUSED const char *section, const char *name,
                     const char *text, GError **error)
{
    reading *read = context;
    g_autofree char *value = kb_ini_plain(text);
    if (strcmp(name, "base") == 0)
        return read_text(name, value, NULL, &read->base, error);
    /* A minus takes from the set so far, so that leaving one out changes nothing else. */
    if (strcmp(name, "strategies") == 0)
        return read_text(name, value, *value == '-' ? read->strategies : NULL, &read->strategies,
                         error);
    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        void *field = (char *)&read->policy + key->offset;
        if (strcmp(key->name, name) == 0)
            return key->kind == WHOLE ? kb_ini_int(name, value, key->low, key->high, field, error)
                   : key->kind == NUMBER
                       ? kb_ini_number(name, value, key->low, key->high, field, error)
                   : key->kind == SWITCH ? kb_ini_switch(name, value, field, error)
                                         : read_word(key, value, field, error);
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

/* With its bases and the defaults written out, so that no other file matters to a run. */
static char *spell_out(const char *name, GError **error)
{
    const char *defaults = kb_asset(DEFAULT_POLICY);
    g_autoptr(GRegex) base_line =
        g_regex_new("^[ \\t]*base[ \\t]*[=:]", G_REGEX_CASELESS | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *next = g_strdup(name);
    for (int bases = 0; next; bases++) {
        if (bases > MOST_BASES) {
            g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                        "policy `%s` has over %d bases; is one its own base?", name, MOST_BASES);
            return NULL;
        }
        g_auto(reading) read = {0};
        g_autofree char *own = read_named_policy(next, error);
        if (!own || !kb_ini_parse(next, own, read_key, &read, error))
            return NULL;
        g_autofree char *lines = g_regex_replace(base_line, own, -1, 0, "# \\0", 0, NULL);
        if (strcmp(own, defaults) != 0)
            g_string_prepend_c(g_string_prepend(text, lines), '\n');
        g_free(next);
        next = g_steal_pointer(&read.base);
    }
    return g_strconcat(defaults, text->str, NULL);
}

GHashTable *kb_method_gather(const char *name, GError **error)
{
    g_autoptr(GHashTable) method = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!keep(method, POLICY_FILE, spell_out(name, error)))
        return NULL;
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

bool kb_method_amend(GHashTable *method, const char *folder, const char *key, const char *value,
                     GError **error)
{
    kb_method_set(method, key, value);
    g_autofree char *path = g_build_filename(folder, POLICY_FILE, NULL);
    return kb_text_write(path, g_hash_table_lookup(method, POLICY_FILE), error);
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
    g_ptr_array_unref(policy->known);
    g_free(policy);
}

static bool read_strategies(GHashTable *method, GPtrArray *strategies, GError **error)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, method);
    for (void *path, *text; g_hash_table_iter_next(&files, &path, &text);) {
        if (!g_str_has_prefix(path, "strategies/"))
            continue;
        kb_strategy *strategy = kb_strategy_parse(path, text, error);
        if (!strategy)
            return false;
        g_ptr_array_add(strategies, strategy);
    }
    g_ptr_array_sort(strategies, kb_strategy_compare);
    return true;
}

static bool refuse_strategy(const kb_policy *policy, const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new("all, none");
    KB_EACH(kb_strategy, strategy, policy->known)
        g_string_append_printf(names, ", %s", strategy->name);
    return kb_fail(error, KB_ERROR_INPUT, "strategies has the unknown name `%s`; there are %s",
                   name, names->str);
}

/* Words add to the set in turn, or take from it after a minus. */
static bool select_strategies(kb_policy *policy, const char *selection, GError **error)
{
    GPtrArray *known = policy->known;
    g_autofree char *lower = g_ascii_strdown(selection, -1);
    g_auto(GStrv) words = g_strsplit_set(lower, " \t+,", -1);
    g_autofree bool *used = g_new(bool, known->len + 1);
    memset(used, *lower == '-', known->len);
    for (GStrv word = words; *word; word++) {
        const char *name = *word + (**word == '-');
        int position = kb_policy_find_strategy(policy, name);
        if (position >= 0)
            used[position] = name == *word;
        else if (strcmp(*word, "all") == 0 || strcmp(*word, "none") == 0)
            memset(used, strcmp(*word, "all") == 0, known->len);
        else if (**word)
            return refuse_strategy(policy, *word, error);
    }
    for (guint i = 0; i < known->len; i++) {
        if (!used[i])
            continue;
        void *strategy = g_ptr_array_steal_index(known, i);
        g_ptr_array_insert(known, (int)policy->strategies->len, strategy);
        g_ptr_array_add(policy->strategies, strategy);
    }
    kb_strategy *stand_in =
        kb_strategy_parse(KB_NO_STRATEGY, "target = none\ngoal = Make it faster.", NULL);
    g_ptr_array_insert(known, (int)policy->strategies->len, stand_in);
    if (!policy->strategies->len)
        g_ptr_array_add(policy->strategies, stand_in);
    return true;
}

kb_policy *kb_policy_parse(GHashTable *method, GError **error)
{
    g_auto(reading) read = {.policy = unstated};
    if (!kb_ini_parse(POLICY_FILE, g_hash_table_lookup(method, POLICY_FILE), read_key, &read,
                      error))
        return NULL;
    if (read.base) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "base can be set only in a policy's own file");
        return NULL;
    }
    g_autoptr(kb_policy) policy = g_memdup2(&read.policy, sizeof read.policy);
    policy->strategies = g_ptr_array_new();
    policy->known = g_ptr_array_new_with_free_func(kb_strategy_free);
    return read_strategies(method, policy->known, error) &&
                   select_strategies(policy, read.strategies ? read.strategies : "all", error)
               ? g_steal_pointer(&policy)
               : NULL;
}

int kb_policy_find_strategy(const kb_policy *policy, const char *name)
{
    KB_EACH(kb_strategy, strategy, policy->known) {
        if (g_strcmp0(strategy->name, name) == 0)
            return (int)strategy_index;
    }
    return -1;
}
