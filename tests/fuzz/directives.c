/* A kernel file as a problem and as its own plan, in both languages. */
#include "common/each.h"
#include "profiler/problem/resolve.h"
#include "profiler/problem/rewrite.h"
#include "tests/fuzz/target.h"

/* As `succeeded`, and a failure names its line. */
static bool accepted(bool result, GError **error)
{
    if (*error)
        g_assert_true(g_str_has_prefix((*error)->message, "k.c") &&
                      g_ascii_isdigit(strchr((*error)->message, ':')[1]));
    return succeeded(result, error);
}

static void check_bake(const kb_plan *plan, const kb_setting *settings)
{
    g_autofree char *text = kb_plan_bake(plan, settings, plan->problem->case_count);
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_plan) baked = kb_plan_parse(plan->problem, "k.c", text, plan->language, &error);
    /* Baking may lengthen a line, or the file, past its limit. */
    if (error && strstr(error->message, "over "))
        return;
    g_assert_no_error(error);
    g_autofree char *wanted = kb_setting_describe(plan, &settings[0]);
    g_autofree char *found = kb_setting_describe(baked, &(kb_setting){0});
    g_assert_cmpstr(found, ==, wanted);
}

static void run_plan(const kb_plan *plan)
{
    GError *error = NULL;
    g_autofree kb_setting *settings = g_new0(kb_setting, plan->problem->shapes->len);
    KB_EACH(kb_shape, shape, plan->problem->shapes) {
        kb_target target = {.shape = shape, .sm_count = 132};
        kb_setting *setting = &settings[shape_index];
        if (!accepted(kb_plan_choose(plan, &target, setting, &error), &error))
            continue;
        g_assert_true(kb_plan_allows(plan, &target, setting));
        g_autoptr(kb_schedule) schedule = kb_plan_resolve(plan, &target, setting, &error);
        if (!accepted(schedule, &error))
            break;
        g_assert_cmpuint(schedule->steps->len, <=, KB_MAX_STEPS);
    }
    g_autofree char *source = kb_plan_source(plan, &settings[0]);
    g_assert_true(g_utf8_validate(source, -1, NULL));
    check_bake(plan, settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = clean_text(data, size);
    GError *error = NULL;
    g_autoptr(kb_problem) problem = kb_problem_parse("k.cu", text, &error);
    if (!accepted(problem, &error))
        return 0;
    for (kb_language language = KB_LANGUAGE_CUDA; language < KB_LANGUAGES; language++) {
        g_autoptr(kb_plan) plan = kb_plan_parse(problem, "k.c", text, language, &error);
        if (accepted(plan, &error))
            run_plan(plan);
    }
    return 0;
}
