#include "agent/run/policy.h"
#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "strategies/strategy.h"
#include "tests/unit/agent_support.h"

static kb_policy *varied(const char *name, const char *key, const char *value, GError **error)
{
    g_autoptr(GHashTable) method = kb_method_gather(name, error);
    if (method && key)
        kb_method_set(method, key, value);
    return method ? kb_policy_parse(method, error) : NULL;
}

static void assert_strategies(const kb_policy *policy, const char *expected)
{
    g_autoptr(GString) names = g_string_new(NULL);
    KB_EACH(kb_strategy, strategy, policy->strategies) {
        g_string_append_printf(names, "%s%s", names->len ? " " : "", strategy->name);
        g_assert_cmpint(kb_policy_find_strategy(policy, strategy->name), ==, strategy_index);
    }
    g_assert_cmpstr(names->str, ==, expected);
}

static void write_own(const char *path, const char *text)
{
    g_autofree char *folder = kb_config_folder(), *full = g_build_filename(folder, path, NULL);
    g_assert_true(kb_text_write(full, text, NULL));
}

static const struct set_case {
    const char *name, *value, *expected;
} set_cases[] = {
    {"all", "all", "tiling redesign vectorization fusion pipeline reordering layout"},
    {"all-but-some", "-fusion+-Layout", "tiling vectorization pipeline reordering"},
    {"in-their-own-order", "layout+tiling  fusion", "tiling fusion layout"},
    {"none", "none", KB_NO_STRATEGY},
    {"the-last-taken-away", "tiling -tiling", KB_NO_STRATEGY},
};

static void test_set(const void *data)
{
    const struct set_case *row = data;
    g_autoptr(kb_policy) policy = varied("paper", "strategies", row->value, NULL);
    assert_strategies(policy, row->expected);
    /* A knob may name a strategy that is left out. */
    g_assert_cmpint(kb_policy_find_strategy(policy, "fusion"), >=, 0);
}

static const struct mistake_case {
    const char *name, *key, *value, *words;
} mistake_cases[] = {
    {"unknown-strategy", "strategies", "-fuson", "`-fuson`; there are all, none, tiling"},
    {"empty-set", "strategies", "", "strategies needs a value"},
    {"unknown-word", "mask", "on", "mask must be one of load, traffic, off, not `on`"},
    {"out-of-range", "sharing", "2", "sharing must be a number from 0 to 1"},
    {"base-too-late", "base", "paper", "only in a policy's own file"},
};

static void test_mistake(const void *data)
{
    const struct mistake_case *row = data;
    g_autoptr(GError) error = NULL;
    g_assert_null(varied("default", row->key, row->value, &error));
    assert_contains(error->message, row->words);
}

static void test_ablations_keep_the_papers_other_settings(void)
{
    g_auto(GStrv) files = kb_asset_list("config/policies", false);
    g_assert_cmpuint(g_strv_length(files), >=, 11);
    for (GStrv file = files; *file; file++) {
        *strchr(*file, '.') = '\0';
        g_autoptr(kb_policy) policy = varied(*file, NULL, NULL, NULL);
        bool on_default =
            g_strv_contains((const char *const[]){"default", "tune-only", NULL}, *file);
        g_assert_cmpint(policy->priors || policy->scaled || policy->recount || policy->confirm ||
                            policy->sharing || policy->cluster_weight || policy->speed_weight ||
                            policy->patience || policy->tune_trials ||
                            policy->mask == KB_MASK_BY_TRAFFIC || policy->reward == KB_OVER_BEST ||
                            policy->strategies->len > 6,
                        ==, on_default);
    }
}

static void test_a_users_policy_builds_on_its_base(void)
{
    write_own("strategies/mine.ini", "target = none\norder = 0\ngoal = x");
    write_own("policies/mine.ini", "clusters = 5\n Base: no-profiling\nstrategies = mine fusion");
    g_autoptr(kb_policy) policy = varied("mine", NULL, NULL, NULL);
    assert_strategies(policy, "mine fusion");
    g_assert_true(policy->clusters == 5 && policy->mask == KB_MASK_NOTHING && policy->width == 1);

    write_own("policies/loop.ini", "base = loop");
    g_autoptr(GError) error = NULL;
    g_assert_null(varied("loop", NULL, NULL, &error));
    assert_refused(error, "policy `loop` has over 8 bases");
    g_autofree char *folder = kb_config_folder();
    kb_remove_tree(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/strategies/", set_cases, test_set);
    ADD_CASES("/refuses/", mistake_cases, test_mistake);
    g_test_add_func("/ablations-keep-the-papers-settings",
                    test_ablations_keep_the_papers_other_settings);
    g_test_add_func("/a-users-policy-builds-on-its-base", test_a_users_policy_builds_on_its_base);
    return run_with_private_settings();
}
