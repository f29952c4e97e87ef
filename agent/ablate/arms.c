#include "agent/ablate/arms.h"

#include "common/assets.h"
#include "common/each.h"
#include "common/ini.h"

#define PRIORS "priors"

void kb_arm_free(void *data)
{
    kb_arm *arm = data;
    g_clear_pointer(&arm->policy, kb_policy_free);
    g_hash_table_unref(arm->method);
    g_free(arm->name);
    g_free(arm);
}

kb_arm *kb_arm_new(const char *name, GHashTable *method, GError **error)
{
    if (!method)
        return NULL;
    kb_arm *arm = g_new(kb_arm, 1);
    *arm = (kb_arm){g_strdup(name), method, kb_policy_parse(method, error)};
    if (!arm->policy)
        g_clear_pointer(&arm, kb_arm_free);
    return arm;
}

bool kb_arm_varies_width(const kb_arm *arm)
{
    return strstr(arm->name, "+width=") != NULL;
}

static GStrv split_list(const char *text, const char *flag, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    bool whole = *items != NULL;
    for (GStrv item = items; *item; item++)
        whole &= *g_strstrip(*item) && !strpbrk(*item, "\r\n");
    if (!whole)
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s takes values on one line, with a comma between each two, not `%s`", flag,
                    text);
    return whole ? g_steal_pointer(&items) : NULL;
}

/* As a policy file spells it. The paper's symbols are taken too. */
static char *key_meant_by(const char *typed)
{
    static const char *const aliases[][2] = {{"k", "clusters"},        {"tau", "recluster-every"},
                                             {"τ", "recluster-every"}, {"theta", "saturation"},
                                             {"θ", "saturation"},      {"c", "exploration"}};
    g_autofree char *key = g_strdelimit(g_ascii_strdown(typed, -1), "_", '-');
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (strcmp(key, aliases[i][0]) == 0)
            return g_strdup(aliases[i][1]);
    }
    return g_steal_pointer(&key);
}

static GStrv read_variation(const char *text, char **key, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    *key = key_meant_by(g_strstrip(sides[0]));
    /* Anything else could pass for a comment or a section, and would change nothing. */
    if (sides[1] && g_regex_match_simple("^[a-z][a-z0-9-]*$", *key, G_REGEX_RAW, 0))
        return split_list(sides[1], "--vary", error);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                "--vary takes a policy's key and values, such as K=1,3,5, not `%s`", text);
    return NULL;
}

static bool spot_priors(void *found, G_GNUC_UNUSED const char *section, const char *key,
                        G_GNUC_UNUSED const char *value, G_GNUC_UNUSED GError **error)
{
    *(bool *)found |= strcmp(key, PRIORS) == 0;
    return true;
}

/* A method's policy is the built-in defaults, and then the policy's own lines. */
static bool asks_about_priors(GHashTable *method)
{
    const char *text = g_hash_table_lookup(method, "policy.ini");
    const char *defaults = kb_asset("config/policies/default.ini");
    bool found = false;
    kb_ini_parse("", text + (g_str_has_prefix(text, defaults) ? strlen(defaults) : 0), spot_priors,
                 &found, NULL);
    return found;
}

static char *name_of(const char *policy, const char *key, const char *value)
{
    bool is_path = strchr(policy, '/') || g_str_has_suffix(policy, ".ini");
    g_autofree char *base = is_path ? g_path_get_basename(policy) : g_ascii_strdown(policy, -1);
    if (g_str_has_suffix(base, ".ini") && strlen(base) > strlen(".ini"))
        *strrchr(base, '.') = '\0';
    return key ? g_strdup_printf("%s+%s=%s", base, key, value) : g_steal_pointer(&base);
}

static kb_arm *make_arm(const char *name, const char *policy, const char *key, const char *value,
                        GError **error)
{
    g_autoptr(GHashTable) method = kb_method_gather(policy, error);
    g_autoptr(kb_policy) unvaried = method ? kb_policy_parse(method, error) : NULL;
    if (!unvaried)
        return NULL;
    if (key)
        kb_method_set(method, key, value);
    /* Else a run would gain from those that happened to end before it. */
    if (!asks_about_priors(method))
        kb_method_set(method, PRIORS, "off");
    g_autoptr(GError) cause = NULL;
    kb_arm *arm = kb_arm_new(name, g_steal_pointer(&method), &cause);
    if (arm)
        return arm;
    /* The place that it names is a line that the user never wrote. */
    const char *place_end = strstr(cause->message, ": ");
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "--vary: %s",
                place_end && g_str_has_prefix(cause->message, "policy.ini:") ? place_end + 2
                                                                             : cause->message);
    return NULL;
}

static bool add_arm(GPtrArray *arms, const kb_arm_shelf *shelf, const char *policy, const char *key,
                    const char *value, GError **error)
{
    g_autofree char *name = name_of(policy, key, value);
    KB_EACH(kb_arm, other, arms) {
        if (strcmp(other->name, name) == 0)
            return kb_fail(error, KB_ERROR_INPUT,
                           "two policies would be called `%s`; name each once, and give files "
                           "different names",
                           name);
    }
    g_autoptr(GError) cause = NULL;
    GHashTable *kept = shelf ? shelf->load(shelf->context, name, &cause) : NULL;
    if (cause)
        return kb_fail_with(error, cause);
    kb_arm *arm = kept ? kb_arm_new(name, kept, error) : make_arm(name, policy, key, value, error);
    if (arm)
        g_ptr_array_add(arms, arm);
    return arm != NULL;
}

GPtrArray *kb_arms_from_options(const kb_options *options, const kb_arm_shelf *shelf,
                                GError **error)
{
    const char *listed = options->values[KB_OPTION_POLICIES];
    const char *varied = options->values[KB_OPTION_VARY];
    if (options->from_flag[KB_OPTION_POLICY] && options->from_flag[KB_OPTION_POLICIES]) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "give --policies or --policy, and not both");
        return NULL;
    }
    if (options->from_flag[KB_OPTION_POLICY] || (varied && !listed))
        listed = options->values[KB_OPTION_POLICY];
    g_auto(GStrv) policies = split_list(listed ? listed : "default,paper", "--policies", error);
    g_autofree char *key = NULL;
    g_auto(GStrv) values = policies && varied ? read_variation(varied, &key, error) : NULL;
    if (!policies || (varied && !values))
        return NULL;
    g_autoptr(GPtrArray) arms = g_ptr_array_new_with_free_func(kb_arm_free);
    for (GStrv policy = policies; *policy; policy++) {
        for (guint i = 0; i < (values ? g_strv_length(values) : 1); i++) {
            if (!add_arm(arms, shelf, *policy, key, values ? values[i] : NULL, error))
                return NULL;
        }
    }
    return g_steal_pointer(&arms);
}
