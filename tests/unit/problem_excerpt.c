#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"
#include "tests/unit/problem_support.h"

/* What `k` needs. Each line that is to be left out says `out`. */
static const struct excerpt_case {
    const char *name;
    kb_language language;
    const char *text;
} cases[] = {
    {"helpers-are-followed", KB_LANGUAGE_C,
     "static int a(int x) { return x; }\nint out(void) { return 0; }\n"
     "int b(void) { return a(1); }\nvoid k(void) { b(); }\nint main(void) { k(); out(); }\n"},
    {"types-constants-and-macros", KB_LANGUAGE_C,
     "#define N 4\n#define out 1\ntypedef struct { int v[N]; } pair;\nenum { A = 1, B };\n"
     "static const int table[2] = {1, 2}, other = 3;\ntypedef int (*hook)(int);\nint out2;\n"
     "void k(pair p, hook h) { p.out2 = B + other; }\n"},
    {"braces-in-strings-and-comments", KB_LANGUAGE_CUDA,
     "void out() { puts(\"}\"); char c = '{'; puts(R\"x(\"})x\"); int n = 1'000; /* { */ }\n"
     "__global__ void k() {}\n"},
    {"comments-go-with-their-item", KB_LANGUAGE_C,
     "/* out: the licence */\n\n/* Why.\n\n*/\nvoid k(void) {} // so\n// out\nvoid out(void) {}\n"},
    {"dead-branches-go", KB_LANGUAGE_C,
     "#define WIDE 2\n#if !defined(WIDE) // out\ntypedef char out;\n#elif WIDE > 1 // out\n"
     "typedef long t;\n#else // out\ntypedef int t; // out\n#endif // out\nvoid k(t x[WIDE]) {}\n"},
    {"the-compilers-branches-stay", KB_LANGUAGE_C,
     "#ifdef __AVX2__\n#define W 8\n#else\n#define W 4\n#endif\n#ifdef __SSE__ // out\n"
     "#define out 1\n#endif // out\nvoid k(int x[W]) {}\n"},
    {"host-code-goes", KB_LANGUAGE_CUDA,
     "#include <iostream> // out\n#include <cuda_fp16.h>\nusing namespace std; // out\n"
     "int size; // out\nfloat max(float out);\n__constant__ float taps[3];\n"
     "namespace n {\ntemplate <class T, int N = 2> __device__ T f(T x) { return x; }\n}\n"
     "namespace out {\nvoid out2() {}\n} // out\nnamespace cg = cooperative_groups;\n"
     "extern \"C\" __global__ void __launch_bounds__(32) k(int size) { max(n::f(taps), cg::g()); "
     "}\n"},
    {"specialisations-and-operators", KB_LANGUAGE_CUDA,
     "template <class T> struct alignas(16) box { T v; };\ntemplate <> struct box<int> { int v; "
     "};\n"
     "__device__ float4 operator+(float4 a, float4 b) { return a; }\nusing pack = box<float>;\n"
     "__global__ void k(pack *p) {}\n"},
    {"a-scripts-tests-go", KB_LANGUAGE_PYTHON,
     "import torch\nimport out\nfrom a import (b,\n    c as d)\nN, M = 1, 2\n"
     "@torch.jit.script\ndef f(x: int, y=M):\n    \"\"\"Doc.\nx = 1\n\"\"\"\n    return x\n"
     "try:\n    import e\nexcept ImportError:\n    e = None\n"
     "def k(x):\n    y, z = f(x), d\n    return g(y, N=N).out, e\n"
     "x = out(1)\ny = out(2)\nprint(k(x), out)\nif __name__ == 'out': N = 3\n"},
};

static char *without_gaps(const char *text)
{
    return kb_code_replace("\\A\\n+|(?<=\\n)\\n+", text, "");
}

static void test_excerpt(const void *data)
{
    const struct excerpt_case *row = data;
    g_autofree char *kept = kb_code_replace("^.*(?<!\\.)\\bout.*\\n", row->text, "");
    g_autofree char *expected = without_gaps(kept);
    g_autofree char *windows = kb_code_replace("\\n", row->text, "\r\n");
    for (const char *const *text = (const char *const[]){row->text, windows, NULL}; *text; text++) {
        g_autoptr(kb_outline) outline = kb_outline_new("file", *text, row->language, NULL);
        g_autofree char *excerpt =
            kb_excerpt(outline, "k", row->language == KB_LANGUAGE_CUDA, NULL);
        g_autofree char *found = without_gaps(excerpt);
        g_assert_cmpstr(found, ==, expected);
    }
}

static void test_an_elif_opens_a_group_whose_start_is_dead(void)
{
    g_autoptr(kb_outline) outline = kb_outline_new(
        "file", "#if 0\n#elif __X > 1\n#include <a>\n#endif\nint a;\n", KB_LANGUAGE_C, NULL);
    g_autofree char *imports = kb_excerpt_imports(outline);
    g_assert_cmpstr(imports, ==, "#  if __X > 1\n#include <a>\n#endif\n");
}

static void test_a_plain_kernel_is_shown_whole(void)
{
    g_autoptr(kb_plan) plan =
        parse_plan("// Why.\n\n$launch k<<<1, 1>>>(x)\n__global__ void k(float *x) {}\n", NULL);
    g_autofree char *excerpt = kb_plan_excerpt(plan);
    g_assert_cmpstr(excerpt, ==, plan->text);
}

static void test_headers_and_definitions_count(void)
{
    g_autoptr(kb_problem) problem = parse_problem(
        "$case n=4\n$out y f32[n]\n$define WIDE = 1\n$flags nvcc -O3 -I ../inc -arch sm_80\n"
        "$launch k<<<1, 1>>>(y)\n#include \"k.cuh\"\nint main() {}\n",
        NULL);
    kb_project_unpack(problem->project,
                      "{\"home\": \"/a/b\", \"headers\": {\"/a/b/k.cuh\": \"#include <t.h>\\n"
                      "__global__ void k(t *y) {}\\n\", \"/a/inc/t.h\": \"#include <t.h>\\n"
                      "#if WIDE\\ntypedef double t;\\n#else\\ntypedef float t;\\n#endif\\n\"}}");
    g_autofree char *flags = g_strjoinv(" ", (char **)problem->project->flags->pdata);
    g_assert_cmpstr(flags, ==, "-DWIDE=1 -O3");
    g_autoptr(kb_plan) plan = kb_plan_parse(problem, "p.cu", problem->text, KB_LANGUAGE_CUDA, NULL);
    g_autofree char *excerpt = kb_plan_excerpt(plan);
    g_assert_cmpstr(excerpt, ==,
                    "// kband: launch k<<<1, 1>>>(y)\ntypedef double t;\n\n"
                    "__global__ void k(t *y) {}\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/excerpt/", cases, test_excerpt)
    g_test_add_func("/excerpt/elif-opens", test_an_elif_opens_a_group_whose_start_is_dead);
    g_test_add_func("/excerpt/plain-kernel-is-whole", test_a_plain_kernel_is_shown_whole);
    g_test_add_func("/excerpt/headers-and-definitions", test_headers_and_definitions_count);
    return g_test_run();
}
