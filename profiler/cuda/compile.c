#include "common/assets.h"
#include "profiler/compile/compiler.h"
#include "profiler/compile/toolchain.h"
#include "profiler/cuda/cuda.h"
#include "profiler/cuda/library.h"
#include "profiler/cuda/nvcc.h"
#include "profiler/cuda/signature.h"

#include <cuda.h>
#include <nvrtc.h>
#include <stdlib.h>

// clang-format off
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcAddNameExpression) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetLoweredName)
// clang-format on

static struct {
    NVRTC_FUNCTIONS(KB_FUNCTION_POINTER)
} nvrtc;

static GPtrArray *options;

#define PRELUDE "profiler/cuda/device/prelude.h"
#define HELPERS "profiler/cuda/device/kband"

/* Those of nvcc's flags that shape device code, which NVRTC takes too. */
#define DEVICE_FLAG                                                                                \
    "^(-[DU].|--?(use_fast_math|extra-device-vectorization|restrict)$|"                            \
    "--?(ftz|prec-div|prec-sqrt|fmad)=(true|false)$|--?maxrregcount=\\d+$)"

/* Headers that kernels include out of habit. The prelude holds what they need from them. */
static const char *const habitual_headers[] = {"assert.h",
                                               "cassert",
                                               "cfloat",
                                               "climits",
                                               "cmath",
                                               "cstddef",
                                               "cstdint",
                                               "cstdio",
                                               "cstdlib",
                                               "cstring",
                                               "cuda.h",
                                               "cuda_runtime.h",
                                               "float.h",
                                               "limits.h",
                                               "math.h",
                                               "stddef.h",
                                               "stdint.h",
                                               "stdio.h",
                                               "stdlib.h",
                                               "string.h",
                                               "cuda_runtime_api.h",
                                               "device_launch_parameters.h"};

static const char *const own_headers[] = {
    PRELUDE, "profiler/cuda/device/parameters.h", "profiler/cuda/device/support.h",
    "profiler/cuda/device/entry.h", "profiler/data/element.h"};

/* As files, because NVRTC precompiles only headers that are. */
static bool write_header(const char *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return kb_toolchain_write(path, text, error);
}

static bool write_headers(GError **error)
{
    bool written = true;
    for (size_t i = 0; written && i < G_N_ELEMENTS(habitual_headers); i++)
        written = write_header("stubs", habitual_headers[i], "", error);
    for (size_t i = 0; written && i < G_N_ELEMENTS(own_headers); i++)
        written = write_header("include", own_headers[i], kb_asset(own_headers[i]), error);
    g_auto(GStrv) helpers = kb_asset_list(HELPERS, false);
    for (GStrv name = helpers; written && *name; name++) {
        g_autofree char *path = g_build_filename(HELPERS, *name, NULL);
        written = write_header("include/kband", *name, kb_asset(path), error);
    }
    return written;
}

static bool open_compiler(GPtrArray *prefixes, char **version, GError **error)
{
    static const char *const names[] = {NVRTC_FUNCTIONS(KB_FUNCTION_NAME) NULL};
    const char *toolkit = kb_cuda_toolkit();
    g_autofree char *file = g_strdup_printf("libnvrtc.so.%d", CUDA_VERSION / 1000);
    if (!toolkit || !kb_cuda_library_load(file, names, &nvrtc, NULL))
        return kb_fail(error, KB_ERROR_MACHINE,
                       "no CUDA %d toolkit with NVRTC was found; install one, or set CUDA_HOME",
                       CUDA_VERSION / 1000);
    g_ptr_array_add(prefixes, g_strdup(toolkit));
    int major = 0, minor = 0;
    nvrtc.nvrtcVersion(&major, &minor);
    *version = g_strdup_printf("NVRTC %d.%d", major, minor);

    g_autofree char *builtins = g_strdup_printf("libnvrtc-builtins.so.%d.%d", major, minor);
    kb_cuda_library_open(builtins);

    options = g_ptr_array_new();
    for (const char *const *option =
             (const char *const[]){"--std=c++20", "--disable-warnings", "-default-device",
                                   "-Iinclude", "-Istubs", NULL};
         *option; option++)
        g_ptr_array_add(options, (void *)*option);
    g_ptr_array_add(options, g_strdup_printf("-I%s/include", toolkit));
    g_ptr_array_add(options, g_strdup_printf("-I%s/include/cccl", toolkit));
    if (major * 100 + minor >= 1209) {
        g_ptr_array_add(options, "--pch");
        g_ptr_array_add(options, "--pch-messages=false");
        /* Its own cache would start the driver, and write outside this process's folder. */
        g_ptr_array_add(options, "--no-cache");
    }
    return write_headers(error);
}

/* `names` holds each kernel and then its spelling. */
static GBytes *take_results(nvrtcProgram program, const GPtrArray *names, cJSON *functions)
{
    for (guint i = 0; i < names->len; i += 2) {
        const char *symbol = "", *spelling = "";
        nvrtc.nvrtcGetLoweredName(program, names->pdata[i], &symbol);
        nvrtc.nvrtcGetLoweredName(program, names->pdata[i + 1], &spelling);
        kb_signature_read(symbol, spelling, functions);
    }
    size_t size = 0;
    nvrtc.nvrtcGetCUBINSize(program, &size);
    char *cubin = g_malloc(size);
    nvrtc.nvrtcGetCUBIN(program, cubin);
    return g_bytes_new_take(cubin, size);
}

static char *log_of(nvrtcProgram program)
{
    size_t size = 1;
    nvrtc.nvrtcGetProgramLogSize(program, &size);
    char *log = g_malloc0(size + 1);
    nvrtc.nvrtcGetProgramLog(program, log);
    return log;
}

/* Such as wgmma products that are made to run one at a time, which no counter shows. */
static void note_slowdown(const char *log, cJSON *function)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "Potential Performance Loss: ([ -~]{1,200}?)(?: (?:in|for) (?:the )?function '|\\n)", log,
        G_REGEX_RAW, 0);
    if (g_strv_length(parts) > 1)
        cJSON_AddStringToObject(function, "slowdown", parts[1]);
}

static GBytes *compile(const cJSON *unit, cJSON *functions, GError **error)
{
    if (kb_json_bool(unit, "has_host_code"))
        return kb_nvcc_compile(unit, functions, error);
    g_autoptr(GString) source = g_string_new("#include <" PRELUDE ">\n");
    g_string_append_printf(source, "#line 1\n%s\n\n", kb_json_string(unit, "source", ""));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const cJSON *function = NULL, *wanted = kb_json_get(unit, "functions");
    cJSON_ArrayForEach(function, wanted) {
        int index = (int)names->len / 2;
        g_ptr_array_add(names, g_strdup(kb_json_string(function, "name", "")));
        g_ptr_array_add(names, kb_signature_declare(source, function, index));
    }

    g_autoptr(GPtrArray) flags = g_ptr_array_copy(options, NULL, NULL);
    g_autofree char *target = g_strconcat("-arch=", kb_json_string(unit, "target", ""), NULL);
    g_ptr_array_add(flags, target);
    const cJSON *flag = NULL, *given = kb_json_get(unit, "flags");
    cJSON_ArrayForEach(flag, given) {
        if (g_regex_match_simple(DEVICE_FLAG, flag->valuestring, G_REGEX_RAW, 0))
            g_ptr_array_add(flags, flag->valuestring);
    }
    nvrtcProgram program = NULL;
    nvrtcResult result =
        nvrtc.nvrtcCreateProgram(&program, source->str, KB_UNIT_NAME ".cu", 0, NULL, NULL);
    for (guint i = 0; i < names->len && result == NVRTC_SUCCESS; i++)
        result = nvrtc.nvrtcAddNameExpression(program, names->pdata[i]);
    if (result == NVRTC_SUCCESS)
        result = nvrtc.nvrtcCompileProgram(program, (int)flags->len, (const char **)flags->pdata);
    GBytes *cubin = result == NVRTC_SUCCESS ? take_results(program, names, functions) : NULL;
    g_autofree char *log = log_of(program);
    if (cubin)
        note_slowdown(log, functions->child);
    else
        g_set_error_literal(error, KB_ERROR,
                            result == NVRTC_ERROR_INVALID_OPTION ? KB_ERROR_MACHINE
                                                                 : KB_ERROR_COMPILE,
                            *log ? log : nvrtc.nvrtcGetErrorString(result));
    nvrtc.nvrtcDestroyProgram(&program);
    return cubin;
}

const kb_compiler_ops kb_cuda_compiler = {.open = open_compiler, .compile = compile};
