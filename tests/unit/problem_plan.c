#include "tests/unit/problem_support.h"

#define RUN "$launch k<<<1, 1>>>()\n"

/* At the first case: m=4, n=100. */
static kb_schedule *resolve(const kb_plan *plan, GError **error)
{
    kb_target target = target_of(plan, 0);
    kb_setting setting;
    return kb_plan_choose(plan, &target, &setting, error)
               ? kb_plan_resolve(plan, &target, &setting, error)
               : NULL;
}

static void describe_value(GString *text, const kb_schedule *schedule, kb_value value)
{
    if (value.kind == KB_TENSOR_MAP) {
        kb_tensor_map map = g_array_index(schedule->tensor_maps, kb_tensor_map, value.index);
        g_string_append_printf(text, "%s:%dx%d/%d", kb_schedule_buffer(schedule, map.buffer)->name,
                               (int)map.box[0], (int)map.box[1], (int)map.swizzle_bytes);
    } else if (value.kind != KB_POINTER) {
        g_string_append_printf(text, "%g", kb_value_number(value));
    } else if (value.index < 0) {
        g_string_append(text, "null");
    } else {
        g_string_append_printf(text, "%s[%d/%d]", kb_schedule_buffer(schedule, value.index)->name,
                               (int)value.integer,
                               (int)kb_schedule_extent(schedule, value.index)->count);
    }
}

/* "function grid block shared argument field,field;", a pointer as "name[offset/count]". */
static void describe_step(GString *text, const kb_schedule *schedule, const kb_step *step)
{
    if (step->function)
        g_string_append(text, step->function);
    else
        g_string_append_printf(text, "zero %s", kb_schedule_buffer(schedule, step->zeroed)->name);
    if (step->grid[0])
        g_string_append_printf(text, " %dx%dx%d %dx%dx%d %d%s", (int)step->grid[0],
                               (int)step->grid[1], (int)step->grid[2], (int)step->block[0],
                               (int)step->block[1], (int)step->block[2], (int)step->shared_bytes,
                               step->cooperative ? " together" : "");
    KB_EACH(GArray, fields, step->arguments) {
        for (guint i = 0; i < fields->len; i++) {
            g_string_append_c(text, i ? ',' : ' ');
            describe_value(text, schedule, g_array_index(fields, kb_value, i));
        }
    }
    g_string_append_c(text, ';');
}

static const struct plan_case {
    const char *name, *text, *expected;
} step_cases[] = {
    {"launch", "$launch k<<<cdiv(n, 32), 32>>>(x, y + 1, eps, s, SM_COUNT, nullptr)",
     "k 4x1x1 32x1x1 0 x[0/400] y[1/4] 0.5 7 132 null;"},
    {"launch-in-full", "$launch a::k <<< dim3(m, 2, 3), dim3(8, 4), n >> 1 >>> () cooperative;",
     "a::k 4x2x3 8x4x1 50 together;"},
    {"template-arguments", "$tune B = 8\n$launch k<B * 2, float, T<B>><<<1, B>>>()",
     "k<16, float, T<8>> 1x1x1 8x1x1 0;"},
    {"structs-flatten", "$launch k<<<1, 1>>>({y, {m, n}}, 2)", "k 1x1x1 1x1x1 0 y[0/4],4,100 2;"},
    {"tensor-map", "$tensormap T = x box(2, n / 4) swizzle(64)\n$launch k<<<1, 1>>>(T)",
     "k 1x1x1 1x1x1 0 x:2x25/64;"},
    {"scratch-and-zero", "$let g = m + 1\n$scratch t u8[g, 2]\n$zero t\n$call f(t + 10)",
     "zero t;f t[10/10];"},
    {"if-skips-unevaluated", "$call f(1 / 0) if n < 9\n$call g() if n > 9\n$zero y if 0", "g;"},
    {"repeat-excludes-hi", "$repeat i = 1..m\n$call f(i)\n$end\n$call g()", "f 1;f 2;f 3;g;"},
    {"empty-repeat", "$repeat i = 2..2\n$call f(i)\n$end\n$call g()", "g;"},
    {"loops-nest",
     "$repeat i = 0..3\n$let t = 10 * i\n$repeat j = 0..i\n$call f(t + j)\n$end\n$end",
     "f 10;f 20;f 21;"},
    {"buffers-alternate", "$scratch t f32[m]\n$repeat i = 0..2\n$call f(i % 2 ? y : t)\n$end",
     "f t[0/4];f y[0/4];"},
    {"repeated-contract-is-ignored", "$IN x f32[m,n]\n$case m = 8 n=64\n$call f(n)", "f 100;"},
};

static const struct plan_case choice_cases[] = {
    /* At n=100 m=4, at n=64 m=8, and at n=64 m=4. */
    {"first-value-is-the-default", "$tune A = 3, 1, 3 for Tiling", "A=3|A=3|A=3|"},
    {"require-falls-back", "$tune A = 8, 16, 4\n$require n % A == 0", "A=4|A=8|A=8|"},
    {"fewest-knobs-change", "$tune A = 1, 2\n$tune B = 1, 2, 5\n$let p = A * B\n$require p >= 4",
     "A=1 B=5|A=1 B=5|A=1 B=5|"},
    {"failing-require-is-unmet", "$tune A = 0, 2\n$require n / A", "A=2|A=2|A=2|"},
    {"first-pick-wins", "$tune A = 1, 2, 3\n$pick A=2 if m == 8\n$pick A=3 if n == 64",
     "A=1|A=2|A=3|"},
    {"pick-obeys-require", "$tune A = 1, 8\n$pick A=8\n$require A <= m", "A=1|A=8|A=1|"},
};

static const struct plan_case mistake_cases[] = {
    {"nothing-to-run", "$tune A = 1", "k:1: no `// kband: launch` line"},
    {"changed-contract", RUN "$out y f16[m]", "k:2: `out y f16[m]` is not in the problem's"},
    {"added-contract", RUN "$tolerance rtol=1", "k:2: `tolerance rtol=1` is not in"},
    {"changed-role", RUN "$inout x f32[m, n]", "k:2: `inout x f32[m, n]` is not in"},
    {"launch-in-c", "$call f()\n" RUN, "k:2: `launch` is for CUDA"},
    {"call-beside-launch", "$ call f()\n$launch k<<<1, 1>>>()",
     "k:2: `launch` is for CUDA without host code"},
    {"taken-name", RUN "$let n = 1", "k:2: the name `n` is already taken"},
    {"name-defined-twice", RUN "$tune A = 1\n$scratch A u8[1]", "k:3: `A` is defined twice"},
    {"knob-without-values", RUN "$tune A =", "k:2: a knob has 1 to 32 values"},
    {"knob-without-commas", RUN "$tune A = 1 2", "k:2: expected whole numbers between commas"},
    {"unmet-require", RUN "$tune A = 1, 2\n$require A > 2", "k:3: no knob setting meets"},
    {"pick-not-offered", RUN "$tune A = 1\n$pick A=2 if 0", "k:3: no `tune` line offers A=2"},
    {"stray-end", RUN "$end", "k:2: `end` cannot stand without"},
    {"unended-repeat", RUN "$repeat i = 0..1", "k:2: this `repeat` has no `end`"},
    {"knob-in-a-loop", "$repeat i = 0..1\n$tune A = 1", "k:2: `tune` cannot stand inside"},
    {"repeat-without-ends", RUN "$repeat i = 3\n$end", "k:2: expected LO..HI"},
    {"counter-outside-its-loop", "$repeat i = 0..1\n$end\n$call f(i)", "k:3: unknown name `i`"},
    {"launch-over-two-lines", "$launch k<<<1, 1>>>(x,\n// y)", "k:1: expected (ARGS) on one line"},
    {"empty-grid", "$launch k<<<m / 8, 1>>>()", "k:1: grid size `m / 8` must be from 1"},
    {"tall-grid", "$launch k<<<dim3(1, 65536), 1>>>()", "k:1: grid size `65536` must be"},
    {"large-block", "$launch k<<<1, dim3(64, 32)>>>()", "k:1: a block has at most 1024"},
    {"stream-argument", "$launch k<<<1, 1, 0, 0>>>()", "k:1: expected GRID, BLOCK"},
    {"pointer-past-the-end", "$call f(y + 5)", "k:1: `y + 5` points outside"},
    {"pointer-before-the-start", "$call f(y - 1)", "k:1: `y - 1` points outside"},
    {"struct-in-c", "$call f({1})", "k:1: expected a value at `{1}`"},
    {"zeroing-an-input", RUN "$zero x", "k:2: `zero` takes an output or scratch"},
    {"zeroing-an-alias-of-an-input", RUN "$let p = x\n$zero p", "k:3: `zero` takes"},
    {"negative-scratch", RUN "$scratch t u8[m - 5]", "k:2: dimension `m - 5` of t is -1"},
    {"box-of-the-wrong-rank", RUN "$tensormap T = x box(1)", "k:2: box() needs a size for each"},
    {"odd-swizzle", RUN "$tensormap T = y box(4) swizzle(16)", "k:2: swizzle() takes"},
    {"too-many-steps", "$repeat i = 0..4097\n" RUN "$end", "k:2: a plan has at most 4096 steps"},
    {"endless-empty-loop", RUN "$repeat i = 0..1 << 62\n$end", "k:3: the loops run too many"},
};

static void test_steps(const void *data)
{
    const struct plan_case *row = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_plan) plan = parse_plan(row->text, &error);
    g_autoptr(kb_schedule) schedule = plan ? resolve(plan, &error) : NULL;
    if (!schedule)
        g_error("%s", error->message);
    g_autoptr(GString) steps = g_string_new(NULL);
    KB_EACH(kb_step, step, schedule->steps)
        describe_step(steps, schedule, step);
    g_assert_cmpstr(steps->str, ==, row->expected);
}

static void test_choice(const void *data)
{
    const struct plan_case *row = data;
    g_autofree char *text = g_strconcat(RUN, row->text, NULL);
    g_autoptr(kb_plan) plan = parse_plan(text, NULL);
    g_autoptr(GString) settings = g_string_new(NULL);
    for (guint i = 0; i < plan->problem->case_count; i++) {
        g_autofree char *setting = chosen_setting(plan, i);
        g_string_append_printf(settings, "%s|", setting);
    }
    g_assert_cmpstr(settings->str, ==, row->expected);
}

static GError *mistake_in(const char *text)
{
    GError *error = NULL;
    g_autoptr(kb_plan) plan = parse_plan(text, &error);
    g_assert_null(plan ? resolve(plan, &error) : NULL);
    return error;
}

static void test_mistake(const void *data)
{
    const struct plan_case *row = data;
    g_autoptr(GError) error = mistake_in(row->text);
    assert_refused(error, row->expected);
}

#define KNOBS "$tune A@ = 1, 2, 3, 4, 5, 6, 7, 8\n"
#define FOR_EVER "$repeat i = 0..1 << 62\n"

/* Each multiplies two things that are within their own limits. "%s" is `term`, 1900 times. */
static const struct limit_case {
    const char *name, *term;
    struct {
        const char *text;
        int copies;
    } parts[4];
    const char *cause;
} limit_cases[] = {
    {"knobs", "", {{KNOBS, 17}}, "at most 16 knobs"},
    {"scratch", "", {{"$scratch t@ u8[1]\n", 33}}, "at most 32 scratch"},
    {"arguments", "1,", {{"$launch k<<<1, 1>>>(%s)\n", 1}}, "over 64 arguments"},
    {"loop-depth", "", {{"$repeat i@ = 0..1\n", 9}}, "nests over 8 deep"},
    {"settings", "", {{KNOBS, 16}, {"$require 0\n", 1}}, "no knob setting"},
    {"long-lines-at-each-setting",
     "+1",
     {{KNOBS, 16}, {"$let v@ = 0%s\n", 30}, {"$require 0\n", 1}},
     "no knob setting"},
    {"long-lines-in-a-loop", "+1", {{FOR_EVER "$let v = 0%s\n$end\n", 1}}, "too many lines"},
    {"spaces-in-a-loop", "  ", {{FOR_EVER "$zero y%s, if 0\n$end\n", 1}}, "too many lines"},
    {"names-copied-in-a-loop",
     "",
     {{"$let v@ = 1\n", 1000}, {FOR_EVER "$repeat j = 0..0\n$end\n$end\n", 1}},
     "too many lines"},
    {"lines-skipped-in-a-loop",
     "",
     {{FOR_EVER "$repeat j = 0..0\n", 1}, {"$zero y\n", 1000}, {"$end\n", 2}},
     "too many lines"},
};

static void test_limit(const void *data)
{
    const struct limit_case *row = data;
    g_autoptr(GString) terms = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(RUN);
    append_copies(terms, row->term, 1900);
    for (int i = 0; row->parts[i].text; i++)
        append_copies(text, row->parts[i].text, row->parts[i].copies);
    g_string_replace(text, "%s", terms->str, 0);
    g_autoptr(GError) error = mistake_in(text->str);
    assert_contains(error->message, row->cause);
}

static void test_most_steps_are_allowed(void)
{
    g_autoptr(kb_plan) plan =
        parse_plan("$repeat i = 0..64\n$repeat j = 0..64\n$let stride = 1 << (i + j) % 20\n"
                   "$launch merge<<<cdiv(m * n, 256), 256>>>(x, y, m, n, stride)\n$end\n$end",
                   NULL);
    g_autoptr(kb_schedule) schedule = resolve(plan, NULL);
    g_assert_cmpuint(schedule->steps->len, ==, KB_MAX_STEPS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/steps/", step_cases, test_steps);
    ADD_CASES("/choice/", choice_cases, test_choice);
    ADD_CASES("/refuses/", mistake_cases, test_mistake);
    ADD_CASES("/limits/", limit_cases, test_limit);
    g_test_add_func("/most-steps-are-allowed", test_most_steps_are_allowed);
    return g_test_run();
}
