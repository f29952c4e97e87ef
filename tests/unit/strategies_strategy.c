#include "common/assets.h"
#include "strategies/strategy.h"
#include "tests/unit/common_support.h"

static void test_bundled_targets_are_the_papers(void)
{
    static const char *const rows[][2] = {{"tiling", "l2"},   {"vectorization", "dram"},
                                          {"fusion", "dram"}, {"layout", "dram"},
                                          {"pipeline", "sm"}, {"reordering", "sm"}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *path = g_strdup_printf("strategies/%s.ini", rows[i][0]);
        g_autoptr(kb_strategy) strategy = kb_strategy_parse(path, kb_asset(path), NULL);
        g_assert_cmpstr(strategy->name, ==, rows[i][0]);
        g_assert_cmpstr(strategy->target, ==, rows[i][1]);
        g_assert_true(strategy->advice[KB_FOR_CUDA] && strategy->advice[KB_FOR_C]);
    }
}

static void test_repeated_keys_add_lines(void)
{
    g_autoptr(kb_strategy) strategy = kb_strategy_parse(
        "a.b/Mine.ini", "target = DRAM\ngoal = x\ngoal = y\ncuda = a; b\ncuda = c", NULL);
    g_assert_cmpstr(strategy->name, ==, "mine");
    g_assert_cmpstr(strategy->target, ==, "dram");
    g_assert_cmpstr(strategy->goal, ==, "x\ny");
    g_assert_cmpstr(strategy->advice[KB_FOR_CUDA], ==, "- a; b\n- c");
    g_assert_null(strategy->advice[KB_FOR_C]);
}

static void test_sorted_by_order_then_name(void)
{
    g_autoptr(kb_strategy) a = kb_strategy_parse("a", "target=sm\ngoal=x", NULL);
    g_autoptr(kb_strategy) b = kb_strategy_parse("b", "target=sm\ngoal=x", NULL);
    g_autoptr(kb_strategy) z = kb_strategy_parse("z", "target=sm\ngoal=x\norder=9", NULL);
    g_assert_cmpint(kb_strategy_compare(&a, &b), <, 0);
    g_assert_cmpint(kb_strategy_compare(&a, &z), >, 0);
}

static const struct mistake_case {
    const char *name, *text, *message;
} mistake_cases[] = {
    {"no-goal", "target = sm", "s.ini:1: a strategy needs a target and a goal"},
    {"unknown-target", "goal = x\ntarget = l1", "s.ini:2: target must be sm, dram, l2 or none"},
    {"unknown-key", "\n\ngaol = x", "s.ini:3: unknown key `gaol`"},
    {"negative-order", "order = -1", "s.ini:1: order must be a whole number"},
};

static void test_mistake(const void *data)
{
    const struct mistake_case *row = data;
    g_autoptr(GError) error = NULL;
    g_assert_null(kb_strategy_parse("s.ini", row->text, &error));
    assert_refused(error, row->message);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/bundled-targets-are-the-papers", test_bundled_targets_are_the_papers);
    g_test_add_func("/repeated-keys-add-lines", test_repeated_keys_add_lines);
    g_test_add_func("/sorted-by-order-then-name", test_sorted_by_order_then_name);
    ADD_CASES("/refuses/", mistake_cases, test_mistake);
    return g_test_run();
}
