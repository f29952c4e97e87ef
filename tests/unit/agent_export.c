/* CUDA exports, compiled for a GPU that is not there. */

#include "agent/export/export.h"
#include "common/text.h"
#include "profiler/internal.h"
#include "profiler/process/folder.h"
#include "tests/unit/common_support.h"
#include "tests/unit/profiler_support.h"

#define CONTRACT                                                                                   \
    "// kband: case m=8 n=256\n// kband: case m=2 n=512\n// kband: in x f16[m, n]\n"               \
    "// kband: out y f16[m, n]\n// kband: scalar by f32\n// kband: const half_n = n / 2\n"

#define PROGRAM                                                                                    \
    "#include <cuda_fp16.h>\n#define N 7\n"                                                        \
    "template <int S> __global__ void k(const half *x, half *y, float by, int n) {}\n"             \
    "void go(const half *x, half *y, float by, int n, cudaStream_t s)\n{\n    if (n > N)\n"        \
    "        k<1><<<dim3(8), 32, 0, s>>>(x, y,\n by, n); // k<1><<<\n    else\n"                   \
    "        k<2><<<1, 32>>>(x, y, by, n);\n}\nint main() {}\n"

#define EVERY_FORM                                                                                 \
    "// kband: tune N = 2, 4\n// kband: pick N=4 if m == 2\n// kband: scratch t f32[n] zeroed\n"   \
    "// kband: tensormap map = x box(1, 64) swizzle(128)\n// kband: let twice = 2 * by\n"          \
    "// kband: zero y\n// kband: repeat I = 0..2\n"                                                \
    "// kband: launch k<N + I><<<dim3(cdiv(n, 32), SM_COUNT), 32, 65536>>>(map, {t + I, twice})\n" \
    "// kband: end\n// kband: launch last<<<1, 32>>>(y, half_n, by) cooperative if by > 0\n"       \
    "#include <kband/reduce.cuh>\n#include <cuda_fp16.h>\nstruct pair { float *t; half by; };\n"   \
    "float unmarked(float v) { return kb::warp_sum(v) * N; }\n"                                    \
    "#define KERNEL ENTRY void\n#define ENTRY __global__\n"                                        \
    "template <int> KERNEL k(const __grid_constant__ CUtensorMap map, pair p)\n"                   \
    "{ *p.t = unmarked(p.by); }\n"                                                                 \
    "extern \"C\" __global__ void last(uint4 *y, int n, float by) {}\n"

/* Gives the export's text; NULL if the test is skipped. */
static char *compile_export(const char *path, const char *winner, const char *format)
{
    g_autoptr(kb_machine) machine = pretend_machine("sm_90a");
    if (!machine)
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_source) source = kb_source_load(path, &error);
    g_assert_no_error(error);
    g_autoptr(cJSON) device = cJSON_Parse("{\"target\": \"sm_90a\", \"sm_count\": 132}");
    g_autoptr(cJSON) verdict = cJSON_Parse("{\"cases\": [{\"speedup\": 2}, {\"speedup\": 2}]}");
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    g_ptr_array_add(candidates, &(kb_candidate){0});
    kb_run run = {.source = source,
                  .header = &(kb_header){.device = device},
                  .policy = &(kb_policy){0},
                  .candidates = candidates};
    kb_candidate candidate = {.id = 1, .source = (char *)winner, .verdict = verdict};
    g_autoptr(kb_shipment) shipment = kb_shipment_new(&run, &candidate, &error);
    g_autoptr(kb_export) export = shipment ? kb_export_new(shipment, format, &error) : NULL;
    g_assert_no_error(error);
    g_assert(export);
    g_autoptr(kb_program) program =
        kb_program_new(machine, KB_TRUSTED, source->problem, export->check_name, export->check,
                       source->problem->shapes, NULL, &error);
    if (program && !kb_program_wait(program, &error) && strstr(error->message, "need nvcc")) {
        g_test_skip(error->message);
        return NULL;
    }
    g_assert_no_error(error);
    return g_strdup(export->text);
}

static char *compile_own(const char *plan_line, const char *format)
{
    kb_folder *folder = kb_folder_new(NULL);
    g_autofree char *path = g_build_filename(folder->path, "own.kband.cu", NULL);
    g_autofree char *program = g_build_filename(folder->path, "own.cu", NULL);
    g_autofree char *text = g_strconcat(CONTRACT, plan_line, "\n#include \"own.cu\"\n", NULL);
    g_assert_true(kb_text_write(path, text, NULL) && kb_text_write(program, PROGRAM, NULL));
    char *exported = compile_export(path, EVERY_FORM, format);
    kb_folder_free(folder);
    return exported;
}

static void test_every_plan_line_becomes_source(void)
{
    g_autofree char *text = compile_own("// kband: launch k<1><<<m, 32>>>(x, y, by, n)", "source");
    if (!text)
        return;
    assert_contains(text, "k<3><<<dim3(8, 132), 32, 65536, stream>>>");
    assert_contains(text, "k<5><<<dim3(16, 132), 32, 65536, stream>>>");
    assert_contains(text, "k<1><<<m_, 32, 0, stream>>>");
    g_assert_null(strstr(text, "<kband/"));
    g_assert_null(strstr(text, "main"));
}

static void test_a_patch_diverts_each_launch(void)
{
    g_autofree char *text = compile_own("// kband: launch k<1><<<m, 32>>>(x, y, by, n)", "patch");
    if (!text)
        return;
    assert_contains(text, "+        (!kband_own_instead(dim3(8), 32, s, x, y, by, n)) ? k<1><<<");
    assert_contains(text, "((const void *)k<2> != (const void *)k<1> || !kband_own_instead(");
    assert_contains(text, "a3 == 256 && kband_export::same(grid, 8)");
}

static void test_a_patch_diverts_a_launcher(void)
{
    g_autofree char *text = compile_own("// kband: call go(x, y, by, n, CUDA_STREAM)", "patch");
    if (text)
        assert_contains(text, "+    if (kband_own_instead(x, y, by, n, s))");
}

static void test_a_winner_compiles(const void *name)
{
    g_autofree char *problem = g_build_filename(KB_SOURCE_DIR, "benchmarks/cuda", name, NULL);
    g_autofree char *best = g_build_filename(KB_SOURCE_DIR, "benchmarks/best", name, NULL);
    g_autofree char *winner = kb_text_read(best, NULL);
    g_autofree char *text = compile_export(problem, winner, "source");
    if (text)
        assert_contains(text, "_case1(");
}

int main(int argc, char **argv)
{
    if (kb_internal_main(argc, argv))
        return 0;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/export/every-plan-line", test_every_plan_line_becomes_source);
    g_test_add_func("/export/patch/launches", test_a_patch_diverts_each_launch);
    g_test_add_func("/export/patch/launcher", test_a_patch_diverts_a_launcher);
    g_test_add_data_func("/export/winner/matmul", "matmul.cu", test_a_winner_compiles);
    g_test_add_data_func("/export/winner/softmax", "softmax.cu", test_a_winner_compiles);
    return g_test_run();
}
