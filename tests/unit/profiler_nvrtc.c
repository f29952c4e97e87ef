#include "common/assets.h"
#include "common/text.h"
#include "profiler/internal.h"
#include "tests/unit/profiler_support.h"

/* The letters of the first function's parameters, between spaces; NULL on an error. */
static char *compile(kb_machine *machine, const char *file, const char *text, GError **error)
{
    g_autoptr(kb_problem) problem = kb_problem_parse(file, text, error);
    g_autoptr(kb_program) program = problem ? kb_program_new(machine, KB_CANDIDATES, problem, file,
                                                             text, problem->shapes, NULL, error)
                                            : NULL;
    if (!program || !kb_program_wait(program, error))
        return NULL;
    const kb_binary *binary = ((kb_build *)program->builds->pdata[0])->binary;
    g_test_message("%s: %.3f s", file, binary->compile_s);
    GString *letters = g_string_new(NULL);
    const cJSON *parameter = NULL,
                *parameters = kb_json_get(binary->functions->child, "parameters");
    cJSON_ArrayForEach(parameter, parameters)
        g_string_append_printf(letters, "%s%s", letters->len ? " " : "",
                               kb_json_string(parameter, "fields", ""));
    return g_string_free(letters, false);
}

static void test_every_problem_and_probe_compiles(const void *target)
{
    g_autoptr(kb_machine) machine = pretend_machine(target);
    if (!machine)
        return;
    int compiled = 0;
    for (const char *const *part =
             (const char *const[]){"benchmarks/cuda", "benchmarks/cuda/held-out", "profiler/probes",
                                   NULL};
         *part; part++) {
        g_autofree char *folder = g_build_filename(KB_SOURCE_DIR, *part, NULL);
        g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
        for (const char *name; (name = g_dir_read_name(dir));) {
            if (!g_str_has_suffix(name, ".cu"))
                continue;
            g_autofree char *path = g_build_filename(folder, name, NULL);
            g_autofree char *text = kb_text_read(path, NULL);
            g_autoptr(GError) error = NULL;
            g_autofree char *letters = compile(machine, name, text, &error);
            g_assert_no_error(error);
            compiled++;
        }
    }
    g_assert_cmpint(compiled, >=, 27);

    g_autoptr(cJSON) unit = cJSON_CreateObject();
    cJSON_AddStringToObject(unit, "source", kb_asset(machine->backend->support_source));
    cJSON_AddStringToObject(unit, "target", target);
    g_autoptr(kb_binary) support = kb_compiler_submit(machine->compiler, unit);
    g_autoptr(GError) error = NULL;
    kb_binary_wait(support, &error);
    g_assert_no_error(error);
    g_test_message("support: %.3f s", support->compile_s);
}

#define CONTRACT "// kband: case n=64\n// kband: in x f32[n, n]\n// kband: out y f32[n]\n"

static void test_sources(void)
{
    static const struct {
        const char *text, *letters, *error;
    } cases[] = {
        {"// kband: launch k<<<1, 1>>>(x, y, n, 1.5, n, 1, 2, 0.5)\n#include <cuda_fp16.h>\n"
         "__global__ void k(const float *__restrict__, float4 *, const int, double, size_t, bool, "
         "short, __half) {}",
         "p p i d Q ! h e", NULL},
        {"// kband: launch space::k<float, n / 2, (n > 3)><<<1, 1>>>(n, n)\n"
         "namespace space { template <class T, int N, bool B> __global__ void k(T, T) {} }",
         "f f", NULL},
        {"// kband: launch k<<<1, 1>>>({x, {1, 2}, {0.5, y}}, {n})\n"
         "struct Inner { float f; float *p; }; struct One { int n; };\n"
         "struct Outer { const float *__restrict__ x; int dims[2]; Inner inner; };\n"
         "extern \"C\" __global__ void k(Outer, One) {}",
         "piifp i", NULL},
        {"// kband: tensormap m = x box(8, 8)\n// kband: launch k<<<1, 1>>>(m)\n#include <cuda.h>\n"
         "__global__ void k(const __grid_constant__ CUtensorMap m) {}",
         "?", NULL},
        {"// kband: launch k<<<1, 1>>>(y)\n#include <stdint.h>\n#include <cfloat>\n#include "
         "<math.h>\n"
         "#include <cuda_runtime.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n#include "
         "<mma.h>\n"
         "#include <cuda_pipeline.h>\n#include <cooperative_groups.h>\n#include "
         "<cooperative_groups/reduce.h>\n"
         "#include <cuda/barrier>\n#include <cuda/ptx>\n#include <cuda/std/limits>\n#include "
         "<cub/block/block_reduce.cuh>\n"
         "constexpr int two() { return 2; }\n"
         "__global__ void k(float *y) { uint32_t i = two(); y[i] = -INFINITY + FLT_MAX + NAN; }",
         "p", NULL},
        {"// kband: launch k<<<1, 1>>>(y)\nconstexpr float lowest = -INFINITY;\n"
         "__global__ void k(float *y) { y[0] = lowest; y[1] = NAN; }",
         "p", NULL},
        {"// kband: launch k<<<1, 1>>>(y)\n__global__ void k(float *y)\n{ y[0] = z; }", NULL,
         "test.cu:6: error: identifier \"z\" is undefined"},
        {"// kband: launch other<<<1, 1>>>(y)\n__global__ void k(float *y) {}", NULL,
         "test.cu:4: error: identifier \"other\" is undefined"},
        {"// kband: launch k<<<1, 1>>>(y, n)\n__global__ void k(float *y) {}", NULL,
         "differ in their number of arguments"},
        {"// kband: launch k<<<1, 1>>>(y)\n__global__ void k(float *y) { asm "
         "volatile(\"nonsense;\"); }",
         NULL, "nonsense"},
    };
    g_autoptr(kb_machine) machine = pretend_machine("sm_90a");
    for (size_t i = 0; machine && i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(CONTRACT, cases[i].text, NULL);
        g_autoptr(GError) error = NULL;
        g_autofree char *letters = compile(machine, "test.cu", text, &error);
        g_test_message("case %zu: %s", i, error ? error->message : letters);
        g_assert_cmpstr(letters, ==, cases[i].letters);
        if (cases[i].error) {
            g_assert_error(error, KB_ERROR, KB_ERROR_COMPILE);
            g_assert_nonnull(strstr(error->message, cases[i].error));
        }
    }
}

/* Each stands alone, so its text can go straight before a kernel. */
static void test_helpers(void)
{
    static const struct {
        const char *header, *body;
    } cases[] = {
        {"reduce", "*y = kb::block_sum(*y) + kb::block_max(*y) + kb::warp_scan(*y);"},
        {"tma", "__shared__ kb::Barrier full; float *box = kb::aligned_shared<float>();"
                "full.init(1); full.arrive_expecting(256); kb::tma_load(box, &m, full, 0, 0);"
                "full.wait(0); kb::tma_store(&m, box, 0, 0); kb::store_commit();"},
        {"wgmma", "__shared__ __align__(1024) char box[8192]; float d[32]; unsigned a[4] = {};"
                  "auto b = kb::k_major((__nv_bfloat16 *)box); kb::wgmma_zero(d);"
                  "kb::wgmma_fence(d, a); kb::wgmma(d, b, b); kb::wgmma(d, a, b);"
                  "kb::wgmma_commit(); kb::wgmma_wait(d); *y = d[0];"},
    };
    g_autoptr(kb_machine) machine = pretend_machine("sm_90a");
    for (size_t i = 0; machine && i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path =
            g_strdup_printf("profiler/cuda/device/kband/%s.cuh", cases[i].header);
        g_autofree char *text = g_strconcat(
            CONTRACT "// kband: tensormap m = x box(8, 8)\n// kband: launch k<<<1, 128>>>(m, y)\n",
            kb_asset(path), "__global__ void k(const __grid_constant__ CUtensorMap m, float *y) {",
            cases[i].body, "}", NULL);
        g_autoptr(GError) error = NULL;
        g_autofree char *letters = compile(machine, "test.cu", text, &error);
        g_assert_no_error(error);
        g_assert_cmpstr(letters, ==, "? p");
    }
}

static void test_slowdown(void)
{
    g_autoptr(kb_machine) machine = pretend_machine("sm_90a");
    for (int early = 0; machine && early < 2; early++) {
        g_autofree char *text = g_strconcat(
            CONTRACT
            "// kband: launch k<<<1, 128>>>(y)\n#include <kband/wgmma.cuh>\n"
            "__global__ void k(float *y) { __shared__ __align__(1024) char box[8192]; float d[32];"
            "auto b = kb::k_major((__nv_bfloat16 *)box); kb::wgmma_zero(d); kb::wgmma_fence(d);"
            "kb::wgmma(d, b, b);",
            early ? "d[0] += y[1];" : "",
            "kb::wgmma(d, b, b); kb::wgmma_commit(); kb::wgmma_wait(d); *y = d[0]; }", NULL);
        g_autoptr(kb_problem) problem = kb_problem_parse("test.cu", text, NULL);
        g_autoptr(kb_program) program = kb_program_new(machine, KB_CANDIDATES, problem, "test.cu",
                                                       text, problem->shapes, NULL, NULL);
        g_assert_true(kb_program_wait(program, NULL));
        const kb_binary *binary = ((kb_build *)program->builds->pdata[0])->binary;
        const char *slowdown = kb_json_string(binary->functions->child, "slowdown", "");
        g_test_message("%s", slowdown);
        g_assert_cmpint(strstr(slowdown, "are serialized") != NULL, ==, early);
    }
}

int main(int argc, char **argv)
{
    if (kb_internal_main(argc, argv))
        return 0;
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/nvrtc/every-problem-compiles/hopper", "sm_90a",
                         test_every_problem_and_probe_compiles);
    g_test_add_data_func("/nvrtc/every-problem-compiles/ampere", "sm_80",
                         test_every_problem_and_probe_compiles);
    g_test_add_func("/nvrtc/parameters-headers-and-errors", test_sources);
    g_test_add_func("/nvrtc/helper-headers", test_helpers);
    g_test_add_func("/nvrtc/serialized-products", test_slowdown);
    return g_test_run();
}
