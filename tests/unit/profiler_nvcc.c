/* Files with host code. Nothing here needs a GPU. */

#include "profiler/internal.h"
#include "profiler/judge/launch.h"
#include "profiler/runner/entries.h"
#include "tests/unit/common_support.h"
#include "tests/unit/profiler_support.h"

#define CONTRACT "// kband: case n=300\n// kband: out y f32[n]\n"

#define PROJECT                                                                                    \
    "{\"project.json\": \"{\\\"home\\\": \\\"/a/b\\\", \\\"headers\\\": "                          \
    "{\\\"/a/inc/t.h\\\": \\\"typedef WIDE t;\\\"}}\"}"

typedef struct {
    kb_machine *machine;
    kb_problem *problem;
    kb_program *program;
    GError *error;
} built;

static void built_clear(built *self)
{
    g_clear_pointer(&self->program, kb_program_free);
    g_clear_pointer(&self->problem, kb_problem_free);
    g_clear_pointer(&self->machine, kb_machine_close);
    g_clear_error(&self->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(built, built_clear)

/* False if the test is skipped. */
static bool build(built *self, const char *text)
{
    if (!(self->machine = pretend_machine("sm_90a")))
        return false;
    self->problem = kb_problem_parse("p.cu", text, NULL);
    g_autoptr(cJSON) files = cJSON_Parse(PROJECT);
    g_assert_true(kb_problem_read_files(self->problem, files, NULL));
    self->program = kb_program_new(self->machine, KB_TRUSTED, self->problem, "p.cu", text,
                                   self->problem->shapes, NULL, NULL);
    if (!kb_program_wait(self->program, &self->error) && strstr(self->error->message, "need nvcc"))
        g_test_skip(self->error->message);
    return !g_test_failed();
}

static const kb_build *first_build(const built *self)
{
    return self->program->builds->pdata[0];
}

static void test_a_whole_program_gives_its_kernel(void)
{
    g_auto(built) self = {0};
    if (!build(&self,
               CONTRACT "// kband: include ../inc\n// kband: define WIDE=short\n"
                        "// kband: flags --use_fast_math -lm\n"
                        "// kband: launch a::k<4><<<1, 32>>>(y, {n, 0.5})\n"
                        "#include <t.h>\n#include <vector>\nstruct s { t n; float f; };\n"
                        "__constant__ float taps[2] = {1, 2};\nnamespace a {\n"
                        "template <int N> __global__ void k(float *y, s v) { *y = taps[v.n]; }\n"
                        "}\nint main() { std::vector<int> v; a::k<2><<<1, 1>>>(0, {}); }\n"))
        return;
    g_assert_no_error(self.error);
    const kb_binary *binary = first_build(&self)->binary;
    const char *symbol = kb_json_string(binary->functions->child, "symbol", "");
    g_assert_cmpstr(symbol, ==, "_ZN1a1kILi4EEEvPf1s");
    gsize size = 0;
    const char *cubin = g_bytes_get_data(binary->code, &size);
    g_assert_nonnull(memmem(cubin, size, symbol, strlen(symbol)));
    g_assert_null(memmem(cubin, size, "kband_name", strlen("kband_name")));
    const cJSON *parameters = kb_json_get(binary->functions->child, "parameters");
    g_assert_cmpstr(kb_json_string(parameters->child->next, "fields", ""), ==, "hf");
    g_assert_true(g_str_has_prefix(binary->compiler, "nvcc"));
}

static void test_a_mistake_names_its_line(void)
{
    g_auto(built) self = {0};
    if (build(&self, CONTRACT "// kband: launch k<<<1, 32>>>(y)\n"
                              "__global__ void k(float *y) { *y = nothing; }\nint main() {}\n"))
        assert_contains(self.error->message, "p.cu:4: error: identifier \"nothing\"");
}

static void test_a_launcher_gets_its_arguments(void)
{
    g_auto(built) self = {0};
    if (!build(&self, CONTRACT "// kband: call go<float>(y + 1, n, 0.5, CUDA_STREAM)\n"
                               "// kband: call narrow(n)\nvoid elsewhere();\n"
                               "template <class T> void go(T *y, int n, T f, cudaStream_t s)\n"
                               "{ *y = s ? 0 : n + f; }\nvoid narrow(signed char n) {}\n"
                               "int main() { elsewhere(); }\n"))
        return;
    g_assert_no_error(self.error);
    const kb_build *made = first_build(&self);
    kb_entries *entries = kb_entries_load(made->binary->code, made->binary->functions, NULL);
    float y[2] = {0};
    const char *failure = NULL;
    for (guint i = 0; i < 2; i++) {
        kb_command command;
        g_assert_true(kb_launch_encode(self.program, made->schedule,
                                       made->schedule->steps->pdata[i], &(uint64_t){(uint64_t)y},
                                       &command, NULL));
        failure = kb_entries_call(entries, &command);
    }
    g_assert_cmpfloat(y[1], ==, 300.5);
    assert_contains(failure, "does not fit");
    kb_entries_free(entries);
}

int main(int argc, char **argv)
{
    if (kb_internal_main(argc, argv))
        return 0;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/nvcc/whole-program", test_a_whole_program_gives_its_kernel);
    g_test_add_func("/nvcc/mistake", test_a_mistake_names_its_line);
    g_test_add_func("/nvcc/launcher", test_a_launcher_gets_its_arguments);
    return g_test_run();
}
