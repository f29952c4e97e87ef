#include "common/text.h"
#include "tests/unit/problem_support.h"

#define LEAST "$case n=8\n$out y f32[n]\n"

static void test_shapes_are_measured(void)
{
    g_autoptr(kb_problem) problem = parse_problem(
        "$check n=3 m=1\n$case m=2 n=m * 4\n$case m=5, n=8 x=sorted\n$assume n > m\n"
        "$const k = n + 1\n$in x bf16[m, k]\n$inout z i64[n]\n$out y f32[]\n$flops 2 * m * n\n",
        NULL);
    g_assert_cmpuint(problem->case_count, ==, 2);
    const kb_shape *first = problem->shapes->pdata[0], *second = problem->shapes->pdata[1];
    const kb_shape *hidden = problem->shapes->pdata[2];
    g_assert_true(first->timed && second->timed && !hidden->timed);
    g_assert_cmpstr(second->label, ==, "m=5 n=8 x=sorted");
    g_assert_cmpstr(first->condition, ==, "m == 2 && n == 8");
    g_assert_cmpuint(first->extents[0].size_bytes, ==, 36);
    g_assert_cmpfloat(first->flops, ==, 32);
    /* What is updated in place moves twice. */
    g_assert_cmpfloat(first->bytes, ==, 36 + 2 * 64 + 4);
    g_assert_cmpint(first->extents[0].distribution.order, ==, KB_ANY_ORDER);
    g_assert_cmpint(second->extents[0].distribution.order, ==, KB_SORTED);
    g_autofree char *position = kb_extent_position(&second->extents[0], 29);
    g_assert_cmpstr(position, ==, "[3, 2]");
    g_autofree char *shown = kb_problem_contract(problem, KB_LANGUAGE_C, false);
    g_assert_null(strstr(shown, "check"));
    assert_contains(shown, "// kband: assume n > m\n");
}

static void test_roles_and_bytes_are_read(void)
{
    g_autoptr(kb_problem) problem =
        parse_problem(LEAST "$reference \"a b.cu\"\n$verify v.c : same\n$baseline b.cu\n"
                            "$inputs i.c:fill\n$bytes 3 * n\n$in w f16[n] file(w.npy)\n",
                      NULL);
    g_assert_cmpstr(problem->roles[KB_REFERENCE].path, ==, "a b.cu");
    g_assert_null(problem->roles[KB_REFERENCE].function);
    g_assert_cmpstr(problem->roles[KB_BASELINE].path, ==, "b.cu");
    g_assert_cmpstr(problem->roles[KB_VERIFY].function, ==, "same");
    g_assert_cmpstr(problem->roles[KB_INPUTS].function, ==, "fill");
    const kb_shape *shape = problem->shapes->pdata[0];
    g_assert_cmpfloat(shape->bytes, ==, 24);
    g_assert_cmpstr(shape->extents[1].file, ==, "w.npy");
}

static const struct data_case {
    const char *name, *declaration;
    kb_distribution data;
    bool stretchable;
} data_cases[] = {
    {"floats-default-to-normal", "f16[n]", {KB_NORMAL, KB_ANY_ORDER, 2, {0, 1}}, true},
    {"given-normal-is-kept", "f32[n] normal(n, 2)", {KB_NORMAL, KB_ANY_ORDER, 2, {8, 2}}, false},
    {"bool-defaults-to-both", "bool[n]", {KB_RANGE, KB_ANY_ORDER, 2, {0, 2}}, false},
    {"unique-defaults-to-a-permutation",
     "i32[2, n] unique",
     {KB_RANGE, KB_UNIQUE, 2, {0, 8}},
     false},
    {"range-may-span-the-type",
     "u8[n] sorted range(0, 256)",
     {KB_RANGE, KB_SORTED, 2, {0, 256}},
     false},
    {"values", "i8[n] values(-1, 1)", {KB_VALUES, KB_ANY_ORDER, 2, {-1, 1}}, false},
    {"offsets", "u32[n] offsets(9 * n)", {KB_OFFSETS, KB_ANY_ORDER, 1, {72}}, false},
};

static void test_data(const void *data)
{
    const struct data_case *row = data;
    g_autofree char *text = g_strconcat(LEAST "$in x ", row->declaration, NULL);
    g_autoptr(kb_problem) problem = parse_problem(text, NULL);
    const kb_extent *extent = &((kb_shape *)problem->shapes->pdata[0])->extents[1];
    g_assert_cmpint(extent->distribution.law, ==, row->data.law);
    g_assert_cmpint(extent->distribution.order, ==, row->data.order);
    g_assert_cmpint(extent->distribution.value_count, ==, row->data.value_count);
    g_assert_cmpmem(extent->distribution.values, sizeof row->data.values, row->data.values,
                    sizeof row->data.values);
    g_assert_cmpint(extent->default_data, ==, row->stretchable);
}

/* The rtol and atol of a float output, then of an integer one. */
static const struct tolerance_case {
    const char *name, *lines, *bounds;
} tolerance_cases[] = {
    {"defaults-go-by-type", "", "5e-05 nan 0 nan "},
    {"unnamed-leaves-integers-exact", "$tolerance rtol=0.1 atol=2", "0.1 2 0 nan "},
    {"named-reaches-integers", "$tolerance i atol = 1", "5e-05 nan 0 1 "},
    {"named-beats-unnamed", "$tolerance y exact\n$tolerance rtol=0.1", "0 0 0 nan "},
};

static void test_tolerance(const void *data)
{
    const struct tolerance_case *row = data;
    g_autofree char *text = g_strconcat(LEAST "$out i i32[n]\n", row->lines, NULL);
    g_autoptr(kb_problem) problem = parse_problem(text, NULL);
    g_autoptr(GString) bounds = g_string_new(NULL);
    KB_EACH(kb_buffer, buffer, problem->buffers)
        g_string_append_printf(bounds, "%g %g ", buffer->rtol, buffer->atol);
    g_assert_cmpstr(bounds->str, ==, row->bounds);
}

static const struct text_case {
    const char *name, *text, *message;
} spelling_cases[] = {
    {"crlf-and-bom", "\xEF\xBB\xBF$case m=2 n=8\r\n$out y f32[m, n]\r\n", NULL},
    {"lone-cr", "$case m=2 n=8\r$out y f32[m, n]", NULL},
    {"spacing", "\t//kband:case  m = 2 ,\tn =8 \n //  kband : out y f32 [ m,n ]", NULL},
    {"letter-case", "// KBAND: Case m=2 n=8\n$OUT y F32[m, n]", NULL},
    {"other-comments", "/* kband: case m=2 n=8 */\n/// kband: out y f32[m, n]; // sums", NULL},
    {"no-break-spaces",
     "$case m=2\xC2\xA0n=8\n$out y\xC2\xA0"
     "f32[m, n]",
     NULL},
    {"mentions-are-not-directives", "$case m=2 n=8\n$out y f32[m, n]\nf(); $x\n// kband is", NULL},
};

static const struct text_case mistake_cases[] = {
    {"no-directives", "int x;", "p.cu:1: no `// kband:` lines"},
    {"no-output", "$case n=1\n$in x f32[n]", "p.cu:1: no output"},
    {"no-case", "$check n=1\n$out y f32[n]", "p.cu:1: no shape to time"},
    {"unknown-keyword", LEAST "\n$input x", "p.cu:4: expected a keyword (case, "},
    {"unknown-type", LEAST "$in x float[n]", "p.cu:3: expected a type (f64 "},
    {"unclosed-dimensions", LEAST "$in x f32[n", "p.cu:3: expected dimensions"},
    {"unknown-size", LEAST "$in x f32[k]", "p.cu:3: unknown name `k`"},
    {"empty-dimension", LEAST "$in x f32[n - 8]", "p.cu:3: dimension `n - 8` of x is 0"},
    {"huge-buffer", LEAST "$in x f32[n, 1 << 62]", "p.cu:3: x is over the limit of 1 TiB"},
    {"high-rank", LEAST "$in x f32[1,1,1,1,1,1,1,1,1]", "p.cu:3: a buffer has at most 8"},
    {"buffer-named-twice", LEAST "$in y f32[n]", "p.cu:3: the name `y` is already taken"},
    {"constant-named-as-a-size", LEAST "$const n = 1", "p.cu:3: the name `n` is already"},
    {"size-named-sm-count", "$case SM_COUNT=1\n$out y f32[1]", "p.cu:1: the name `SM_COUNT`"},
    {"size-set-twice", LEAST "$case n=1 n=2", "p.cu:3: `n` is set twice"},
    {"size-missing", LEAST "$check m=1", "p.cu:3: `n` is missing; line 1 sets it"},
    {"size-extra", LEAST "$check n=1 m=1", "p.cu:3: `m` is not set on line 1"},
    {"size-without-a-name", LEAST "$case 8", "p.cu:3: expected NAME = VALUE at `8`"},
    {"broken-assumption", LEAST "$check n=3\n$assume n % 2 == 0", "p.cu:4: n=3 on line 3 breaks"},
    {"no-work", LEAST "$flops 0", "p.cu:3: flops must be over 0"},
    {"data-for-an-output", LEAST "$out z f32[n] sorted", "p.cu:3: expected nothing more"},
    {"unknown-data", LEAST "$in x f32[n] uniform(0, 1)", "p.cu:3: expected data (normal"},
    {"short-range", LEAST "$in x f32[n] range(1)", "p.cu:3: expected range(low, high)"},
    {"empty-range", LEAST "$in x f32[n] range(1, 1)", "p.cu:3: data of x: range(low, high) needs"},
    {"normal-integers", LEAST "$in x i32[n] normal(0, 1)", "p.cu:3: data of x: normal() is for"},
    {"range-past-the-type", LEAST "$in x u8[n] range(0, 257)", "p.cu:3: data of x: a value does"},
    {"value-past-the-type", LEAST "$in x f16[n] values(1e5)", "p.cu:3: data of x: a value does"},
    {"float-offsets", LEAST "$in x f32[n] offsets(9)", "p.cu:3: data of x: offsets(total) needs"},
    {"few-unique-integers", LEAST "$in x i32[n] unique range(0, 7)",
     "p.cu:3: data of x: the range"},
    {"few-unique-floats", LEAST "$in x f32[n] unique range(1e8, 1e8 + 32)",
     "p.cu:3: data of x: the"},
    {"endless-unique", LEAST "$scalar s u64 unique range(0, 0x1p64)", "p.cu:3: data of s: unique"},
    {"scalar-from-a-file", LEAST "$scalar s f32 file(a)", "p.cu:3: a scalar cannot come from"},
    {"tolerance-of-no-output", LEAST "$tolerance z exact", "p.cu:3: `z` is not an output"},
    {"negative-tolerance", LEAST "$tolerance rtol=-1", "p.cu:3: rtol is negative"},
    {"unknown-tolerance", LEAST "$tolerance tol=1", "p.cu:3: expected rtol or atol"},
    {"second-reference", LEAST "$reference a.c\n$reference b.c", "p.cu:4: line 3 already names"},
    {"verify-without-a-function", LEAST "$verify v.c", "p.cu:3: expected FILE:FUNCTION"},
    {"role-in-no-language", LEAST "$baseline b.txt", "p.cu:3: b.txt: a kernel file's name"},
};

static void test_spelling(const void *data)
{
    g_autofree char *clean = kb_text_clean(((const struct text_case *)data)->text);
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_problem) problem = parse_problem(clean, &error);
    g_assert_no_error(error);
    const kb_shape *shape = problem->shapes->pdata[0];
    g_assert_cmpstr(shape->label, ==, "m=2 n=8");
    g_assert_cmpuint(shape->extents[0].size_bytes, ==, 64);
    g_assert_cmpint(((kb_buffer *)problem->buffers->pdata[0])->directive->line, ==, 2);
}

static void test_mistake(const void *data)
{
    const struct text_case *row = data;
    g_autoptr(GError) error = NULL;
    g_assert_null(parse_problem(row->text, &error));
    assert_refused(error, row->message);
}

static const struct limit_case {
    const char *name, *start, *part;
    int copies;
    const char *message;
} limit_cases[] = {
    {"lines", "", "\n", 300000, "p.cu:250001: the file is over 250000 lines"},
    {"directives", "", "$assume 1\n", 1023, "p.cu:1025: over 1024 kband: lines"},
    {"line-length", "$assume 1", "+1", 2048, "p.cu:3: the line is over 4096 bytes"},
    {"buffers", "", "$in x@ f32[n]\n", 64, "p.cu:66: a problem has at most 64"},
    {"shapes", "", "$check n=1@\n", 256, "p.cu:258: a problem has at most 256 shapes"},
};

static void test_limit(const void *data)
{
    const struct limit_case *row = data;
    g_autoptr(GString) text = g_string_append(g_string_new(LEAST), row->start);
    append_copies(text, row->part, row->copies);
    g_autoptr(GError) error = NULL;
    g_assert_null(parse_problem(text->str, &error));
    assert_refused(error, row->message);
}

static void test_total_length_is_limited(void)
{
    g_autoptr(GString) line = g_string_new("$assume 10");
    g_autoptr(GString) text = g_string_new(LEAST);
    append_copies(line, "+1", 1999);
    append_copies(text, g_string_append_c(line, '\n')->str, 1000);
    g_autoptr(GError) error = NULL;
    g_assert_null(parse_problem(text->str, &error));
    assert_refused(error, "p.cu:35: over 128 KiB of kband: lines");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shapes-are-measured", test_shapes_are_measured);
    g_test_add_func("/roles-and-bytes-are-read", test_roles_and_bytes_are_read);
    ADD_CASES("/data/", data_cases, test_data);
    ADD_CASES("/tolerance/", tolerance_cases, test_tolerance);
    ADD_CASES("/same-despite/", spelling_cases, test_spelling);
    ADD_CASES("/refuses/", mistake_cases, test_mistake);
    ADD_CASES("/limits/", limit_cases, test_limit);
    g_test_add_func("/limits/total-length", test_total_length_is_limited);
    return g_test_run();
}
