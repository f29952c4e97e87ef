/* What `kband init` reads from a program. Nothing is compiled. */

#include "agent/init/describe.h"
#include "profiler/source/code.h"
#include "tests/unit/common_support.h"

#define COPY "__global__ void k(float *y, const float *x, int n) { y[threadIdx.x] = x[n]; }\n"
#define BUFFERS                                                                                    \
    "float *a, *b; cudaMalloc(&a, n * sizeof(float)); cudaMalloc(&b, sizeof(float) * n);"
#define COPY_LINES "out y f32[n]\nin x f32[n]\n"
#define TRITON                                                                                     \
    "@triton.jit\ndef kernel(x, y):\n    at = y + tl.arange(0, 8)\n    tl.store(at, tl.load(x))\n"

typedef struct {
    const char *name, *file, *text, *lines, *given;
} row;

static const row rows[] = {
    {.name = "helpers-and-callers",
     "a.cu",
     COPY "int up(int a, int b) { return (a + b - 1) / b; }\n"
          "void go(float *p, float *q, int count) { k<<<up(count, 64), 64>>>(p, q, count); }\n"
          "int main(int c, char **v) { int n = 1 << 10; if (c > 1) n = atoi(v[1]);" BUFFERS
          "go(a, b, n); }",
     "case n=1024\n" COPY_LINES "launch k<<<cdiv(n, 64), 64>>>(y, x, n)\n"},
    {.name = "macros-and-dead-branches",
     "a.cu",
     "#define ROWS 100\n#define UP(a, b) (((a) + (b) - 1) / (b))\n#define CHECK(x) do { x; } "
     "while (0)\n" COPY "int main() {\n#ifdef SMALL\nint n = 1;\n#else\nint n = ROWS;\n#endif\n"
     "float *a; CHECK(cudaMalloc((void **)&a, n * 4)); k<<<UP(n, 8), 8>>>(a, a, n); }",
     "case ROWS=100\ninout y f32[ROWS]\nlaunch k<<<cdiv(ROWS, 8), 8>>>(y, y, ROWS)\n"},
    {.name = "a-size-in-the-kernel-is-fixed",
     "a.cu",
     "const int N = 64;\n__global__ void k(float *y) { y[N - 1] = 1; }\n"
     "int main() { float *y; cudaMallocManaged(&y, N * N * sizeof(*y)); k<<<1, 1>>>(y); }",
     "case\nconst N = 64\nout y f32[N, N]\nlaunch k<<<1, 1>>>(y)\n"},
    {.name = "unknown-sizes-stay-open",
     "a.cu",
     COPY "int main(int c, char **v) { int n = atoi(v[1]);" BUFFERS "k<<<n, pick()>>>(a, b, n); }",
     "case n=?\n" COPY_LINES "launch k<<<n, ?>>>(y, x, n)\n"},
    {.name = "a-loop-is-not-unrolled",
     "a.cu",
     COPY "int main() { int n = 1; while (n < 1000) n *= 2;" BUFFERS "k<<<1, 1>>>(a, b, n); }",
     "case n=?\n" COPY_LINES "launch k<<<1, 1>>>(y, x, n)\n"},
    {.name = "no-launch",
     "a.cu",
     COPY,
     "case n=?\nout y f32[?]\nin x f32[?]\nlaunch k<<<?, ?>>>(y, x, n)\n"},
    {.name = "given-lines",
     "a.cu",
     COPY,
     "case n=8 m=?\ncase n=9 m=?\nout y f32[n]\nin x f32[n, m]\nlaunch k<<<1, n>>>(y, x, n)\n",
     "launch k<<<1, n>>>(y, x, n)\n// kband: in x f32[n, m]\nOUT y f32[n]\ncase n=8\ncase n=9"},
    {.name = "a-case-overrides-a-constant",
     "a.cu",
     COPY "int main() { int n = 32;" BUFFERS "k<<<1, n>>>(a, b, n); }",
     "case n=64\n" COPY_LINES "launch k<<<1, n>>>(y, x, n)\n",
     "case n=64"},
    {.name = "block-sizes-and-dispatch",
     "a.cu",
     COPY
     "void other(int n) { assert(n % 5 == 0); j<<<1, 1>>>(); }\n"
     "int main() { int n = 640, version = 1, sizes[] = {32, 64, 128};" BUFFERS
     "for (int i = 0; i < 3; i++) { int block = sizes[i]; switch (version) {\n"
     "case 1: other(n); break;\ncase 2: assert(n % 4 == 0); k<<<n / block, block>>>(a, b, n); }}}",
     "case n=640\nassume n % 4 == 0\n" COPY_LINES "tune BLOCK = 64, 32, 128\n"
     "require n % BLOCK == 0\nlaunch k<<<n / BLOCK, BLOCK>>>(y, x, n)\n"},
    {.name = "templates-and-dim3",
     "a.cu",
     "typedef __half real;\ntemplate <class T, int W = 2> __global__ void k(T *y, float s) { *y += "
     "s; }\n"
     "int main() { int h = 6, w = 8; real *d; cudaMalloc(&d, h * w * sizeof(real)); dim3 b(4, 2);"
     "dim3 g((w + b.x - 1) / b.x, h); cudaStream_t q; k<<<g, b, 0, q>>>(d, 1.f / w); }",
     "case h=6 w=8\ninout y f16[h, w]\n"
     "launch k<__half, 2><<<dim3(cdiv(w, 4), h), dim3(4, 2)>>>(y, 1.f / w)\n"},
    {.name = "indices-and-atomics",
     "a.cu",
     "__global__ void k(int *bins, int *at, int *other) { atomicAdd(&bins[at[0]], other[0]); }\n"
     "int main() { int n = 9, m = 4, *h = new int[n], *a, *b, *c;"
     "for (int i = 0; i < n; i++) h[i] = rand() % m;"
     "cudaMalloc(&a, 4 * m); cudaMalloc(&b, 4 * n); cudaMalloc(&c, 4 * n); cudaMemset(a, 0, 4 * m);"
     "cudaMemcpy(b, h, 4 * n, cudaMemcpyHostToDevice); k<<<1, 1>>>(a, b, c); }",
     "case m=4 n=9\ninout bins i32[m] values(0)\nin at i32[n] range(0, m)\n"
     "in other i32[n] range(?, ?)\nlaunch k<<<1, 1>>>(bins, at, other)\n"},
    {.name = "writes-through-helpers",
     "a.cu",
     "__device__ void put(float &to, float4 v) { to = logf(v.x); }\n"
     "__global__ void k(float *y, float4 *x) { float *row = y + 3; put(row[1], x[0]); y[0] = "
     "row[1]; }\n"
     "int main() { int n = 8; std::vector<float> h(n * 4); thrust::device_vector<float> y(n);"
     "for (int i = 0; i < n; i++) h[i] = 1 + 2.f * rand() / RAND_MAX; float4 *x;"
     "cudaMalloc(&x, n * sizeof(float4)); cudaMemcpy(x, h.data(), 1, 1);"
     "k<<<1, 1>>>(thrust::raw_pointer_cast(y.data()), x); }",
     "case n=8\nout y f32[n]\nin x f32[n, 4] range(1, 3)\nlaunch k<<<1, 1>>>(y, x)\n"},
    {.name = "a-host-launcher",
     "a.cu",
     "__global__ void j(float *y, float *x) { *y = *x; }\n"
     "void k(float *y, float *x, cudaStream_t s) { j<<<1, 1, 0, s>>>(y, x); }\n"
     "int main() { int n = 5;" BUFFERS "k(a, b, 0); }",
     "case n=5\n" COPY_LINES "call k(y, x, CUDA_STREAM)\n"},
    {.name = "a-pointer-to-the-kernel-and-a-guard",
     "a.cu",
     "namespace a {" COPY "}\nint main() { int n = ask(); if (n % 8 != 0) { exit(1); }" BUFFERS
     "void (*run)(float *, const float *, int); if (ask()) run = &other; else run = &a::k;"
     "run<<<1, 8>>>(a, b, n); }",
     "case n=?\nassume n % 8 == 0\n" COPY_LINES "launch a::k<<<1, 8>>>(y, x, n)\n"},
    {.name = "a-stand-in-for-an-intrinsic",
     "a.cu",
     "__device__ void __stcs(float *p, float v) { __stcs((int *)p, v); }\n"
     "__global__ void k(float4 *y) { __stcs(y + 1, 0); }\n"
     "int main() { int n = 8;" BUFFERS "k<<<1, 1>>>((float4 *)a); }",
     "case n=8\nout y f32[n]\nlaunch k<<<1, 1>>>(y)\n"},
    {.name = "a-kernel-that-cannot-be-followed-may-write",
     "a.cu",
     "__device__ void f() { f(); f(); }\n__global__ void k(float *y, const float *x) { f(); *y = "
     "*x; }\n"
     "int main() { int n = 8;" BUFFERS "k<<<1, 1>>>(a, b); }",
     "case n=8\ninout y f32[n]\nin x f32[n]\nlaunch k<<<1, 1>>>(y, x)\n"},
    {.name = "c-arrays",
     "a.c",
     "void k(int n, int m, double y[n], const double a[restrict n][m]) { y[0] = a[0][0]; }",
     "case n=? m=?\nout y f64[n]\nin a f64[n, m]\ncall k(n, m, y, a)\n"},
    {.name = "triton",
     "a.py",
     TRITON "def k(x, y, scale=2):\n    rows, cols = x.shape\n    assert cols % 8 == 0, 'why'\n"
            "    kernel[(rows,)](x, y)\n"
            "def test():\n    x = torch.randn((4, 16), device='cuda').half()\n"
            "    k(x, y=torch.empty_like(x, dtype=torch.int8))\n",
     "case rows=4 cols=16\nassume cols % 8 == 0\nin x f16[rows, cols]\nout y i8[rows, cols]\n"
     "call k(x, y)\n"},
    {.name = "pytorch",
     "a.py",
     "def k(x, w, ids):\n    h = F.relu(x @ w)\n    return h * 2, h.sum(-1)\n"
     "if __name__ == '__main__':\n    B, D = 8, 32\n"
     "    k(torch.randn(B, D), torch.randn(D, 5), torch.randint(0, B, (3,)))\n",
     "case B=8 D=32 n=5 n2=3\nin x f32[B, D]\nin w f32[D, n]\nin ids i64[n2] range(0, B)\n"
     "out result f32[B, n]\nout result2 f32[B]\ncall k(x, w, ids)\n"},
    {.name = "a-tensor-of-lists",
     "a.py",
     "def k(x):\n    x *= 2\nk(torch.tensor([[1., 2, 3], [4, 5, 6]]))\n",
     "case n=2 n2=3\ninout x f32[n, n2]\ncall k(x)\n"},
    {.name = "a-write-through-a-view",
     "a.py",
     TRITON
     "def k(x, y):\n    kernel[1](x.flatten(), y.view(-1))\nk(torch.ones(4), torch.empty(4))\n",
     "case n=4\nin x f32[n]\nout y f32[n]\ncall k(x, y)\n"},
    {.name = "a-ceiling-in-floats",
     "a.cu",
     COPY "int main() { int n = 9;" BUFFERS "k<<<(int)ceil(n / 4.0), 4>>>(a, b, n); }",
     "case n=9\n" COPY_LINES "launch k<<<cdiv(n, 4), 4>>>(y, x, n)\n"},
    {.name = "offsets-and-a-launcher-of-the-same-name",
     "a.cu",
     COPY "void k(float *p, float *q, int n) { k<<<1, 1>>>(p + n / 2, &q[ask()], n); }\nint main() "
          "{ int n = 8;" BUFFERS "k(a, b, n); }",
     "case n=8\ninout y f32[n]\nin x f32[n]\nlaunch k<<<1, 1>>>(y + n / 2, x + ?, n)\n"},
    {.name = "main-changes-a-global",
     "a.cu",
     COPY "int grid = 1;\nvoid go(float *a, float *b) { k<<<grid, 1>>>(a, b, 0); }\nint main() { "
          "int n = 8; grid = ask();" BUFFERS "go(a, b); }",
     "case n=8\nconst grid = ?\n" COPY_LINES "launch k<<<grid, 1>>>(y, x, 0)\n"},
    {.name = "an-unknown-fraction",
     "a.cu",
     COPY "int main() { float share = ask(); int n = 64 * share;" BUFFERS "k<<<1, 1>>>(a, b, 0); }",
     "case\nconst share = ?\nout y f32[(long)(64 * share)]\nin x f32[(long)(64 * share)]\nlaunch "
     "k<<<1, 1>>>(y, x, 0)\n"},
    {.name = "an-unknown-result",
     "a.py",
     "def k(x):\n    return x.nonzero()\nk(torch.ones(7))\n",
     "case n=7\nin x f32[n]\nout result ?[?]\ncall k(x)\n"},
    {.name = "endless-recursion",
     "a.cu",
     "#define A B\n#define B A\n" COPY "int f(int n) { return f(n) + f(n); }\n"
     "int main() { int n = 2;" BUFFERS "k<<<f(A), 1>>>(a, b, n); }",
     "case n=2\n" COPY_LINES "launch k<<<?, 1>>>(y, x, n)\n"},
};

/* Without their comment marks and notes. */
static char *lines_of(const char *file, const char *text, const char *given)
{
    kb_language language;
    g_assert_true(kb_language_of(file, &language, NULL));
    g_autoptr(kb_outline) outline = kb_outline_new(file, text, language, NULL);
    g_autoptr(kb_draft) draft = kb_draft_new(language, file);
    draft->function = g_strdup("k");
    draft->code = g_strdup("");
    kb_describe(outline, draft);
    g_assert_true(kb_draft_give(draft, given ? given : "", KB_FROM_USER, NULL));
    g_autofree char *lines = kb_draft_lines(draft);
    return kb_code_replace("^(//|#) kband: |  (//|#) .*", lines, "");
}

static void test_row(const void *data)
{
    const row *each = data;
    g_autofree char *lines = lines_of(each->file, each->text, each->given);
    g_assert_cmpstr(lines, ==, each->lines);
}

static void test_deep_nesting_and_doubling_are_bounded(void)
{
    g_autofree char *brackets = g_strnfill(100000, '('), *closers = g_strnfill(100000, ')');
    g_autoptr(GString) text = g_string_new(COPY "int main() { int n = atoi(0);");
    for (int i = 0; i < 100; i++)
        g_string_append(text, "n = n + n;");
    g_string_append_printf(text, "k<<<n, %s1%s>>>(0, 0, 0); }", brackets, closers);
    g_autofree char *lines = lines_of("a.cu", text->str, NULL);
    g_assert_cmpuint(strlen(lines), <, 4096);
    assert_contains(lines, ", ?>>>");
}

static void test_a_tree_of_calls_is_bounded(void)
{
    g_autoptr(GString) text = g_string_new(COPY "void f0() {}\n");
    for (int i = 1; i < 64; i++)
        g_string_append_printf(text, "void f%d() { f%d(); f%d(); }\n", i, i - 1, i - 1);
    g_string_append(text, "int main() { f63(); k<<<1, 1>>>(0, 0, 0); }");
    g_autofree char *lines = lines_of("a.cu", text->str, NULL);
    assert_contains(lines, "launch k<<<?, ?>>>");
}

static void test_kernels_are_listed(void)
{
    static const struct {
        kb_language language;
        const char *text, *names;
    } files[] = {
        {KB_LANGUAGE_CUDA,
         COPY "__device__ int d(int *p) {}\nvoid h(int *p) {}\n__global__ void j() {}", "k j"},
        {KB_LANGUAGE_C, "int up(int a) {}\nvoid f(int *p) {}\nint main(int c, char **v) {}", "f"},
        {KB_LANGUAGE_PYTHON, TRITON "def plain(x): ...\ndef wrapper(x):\n    kernel[1](x, x)\n",
         "wrapper"},
        {KB_LANGUAGE_PYTHON, "def part(x): ...\ndef whole(x): part(x)\ndef test_it(x): whole(x)\n",
         "whole"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(kb_outline) outline = kb_outline_new("a", files[i].text, files[i].language, NULL);
        g_auto(GStrv) names = kb_list_kernels(outline);
        g_autofree char *joined = g_strjoinv(" ", names);
        g_assert_cmpstr(joined, ==, files[i].names);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *name = g_strconcat("/init/", rows[i].name, NULL);
        g_test_add_data_func(name, &rows[i], test_row);
    }
    g_test_add_func("/init/bounds", test_deep_nesting_and_doubling_are_bounded);
    g_test_add_func("/init/calls", test_a_tree_of_calls_is_bounded);
    g_test_add_func("/init/list", test_kernels_are_listed);
    return g_test_run();
}
