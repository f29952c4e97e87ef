#include "profiler/cuda/cuda.h"

#include "profiler/cuda/library.h"

static GStrv compute_sanitizer(const char *tool, const char *log_path)
{
    g_autofree char *path = g_build_filename(kb_cuda_toolkit(), "bin/compute-sanitizer", NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return NULL;
    return g_strdupv((char *[]){path, "--tool", (char *)tool, "--print-limit", "1", "--log-file",
                                (char *)log_path, NULL});
}

static const kb_sanitizer sanitizers[] = {
    {"memcheck", compute_sanitizer, "= (Invalid __\\w+__ .*)", NULL},
    /* It does not follow every way of ordering asynchronous copies, or a volatile hand-over. */
    {"racecheck", compute_sanitizer, "= Error: (Race reported .*)",
     "mbarrier|cp\\.async|memcpy_async|cluster|cuda::barrier|volatile +(?![(])"},
    {0},
};

const kb_backend kb_backend_cuda = {
    .name = "cuda",
    .language = KB_LANGUAGE_CUDA,
    .support_source = "profiler/cuda/device/support.cu",
    .timing = {.most_calls_per_round = 9, .tight = 0.004, .bias = 0.003, .bias_us = 0.25},
    .sanitizers = sanitizers,
    .device = &kb_cuda_device,
    .compiler = &kb_cuda_compiler,
    .runner = &kb_cuda_runner,
    .hosting = &kb_cuda_hosting,
};
