#include "profiler/cuda/nvcc.h"

#include "profiler/compile/compiler.h"
#include "profiler/compile/toolchain.h"
#include "profiler/cuda/library.h"
#include "profiler/cuda/signature.h"
#include "profiler/runner/entries.h"

#define SOURCE (KB_UNIT_NAME ".cu")
#define ASSEMBLY (KB_UNIT_NAME ".ptx")
#define BINARY (KB_UNIT_NAME ".bin")

/* What NVRTC's prelude gives, so that one file suits both compilers. */
#define HABITS "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdint.h>\n"

static const char *find_nvcc(const char **version, GError **error)
{
    static char *path, *about;
    if (!path)
        path = g_build_filename(kb_cuda_toolkit(), "bin/nvcc", NULL);
    g_autofree char *release = about ? NULL : kb_toolchain_version(path, "release ", NULL);
    if (release)
        about = g_strconcat("nvcc ", release, NULL);
    if (!(*version = about))
        g_set_error(error, KB_ERROR, KB_ERROR_COMPILE,
                    "host code and project headers need nvcc, and there is no %s; install a whole "
                    "CUDA toolkit and set CUDA_HOME, or keep to device code",
                    path);
    return about ? path : NULL;
}

static GStrvBuilder *start_command(const char *nvcc, const cJSON *unit)
{
    const char *target = kb_json_string(unit, "target", "sm_");
    g_autofree char *code =
        g_strdup_printf("arch=compute_%s,code=%s", target + strlen("sm_"), target);
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, nvcc, "-w", "-Iinclude", "--expt-relaxed-constexpr",
                            "-gencode", code, NULL);
    return arguments;
}

static bool names_dialect(const cJSON *unit)
{
    const cJSON *flag = NULL, *flags = kb_json_get(unit, "flags");
    cJSON_ArrayForEach(flag, flags) {
        if (g_regex_match_simple("^--?std\\b", flag->valuestring, G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

/* `how` ends with NULL. */
static bool run(const char *nvcc, const cJSON *unit, const char *const *how, GError **error)
{
    g_autoptr(GStrvBuilder) arguments = start_command(nvcc, unit);
    if (!names_dialect(unit))
        g_strv_builder_add(arguments, "-std=c++20");
    g_strv_builder_addv(arguments, (const char **)how);
    return kb_toolchain_prepare(unit, arguments, error) && kb_toolchain_run(arguments, error);
}

/* Gives the name that kband_name_NUMBER holds, and blanks that variable out. */
static char *take_name(char *assembly, int number)
{
    g_autofree char *variable = g_strdup_printf(" kband_name_%d = ", number);
    char *at = strstr(assembly, variable), *line = at;
    if (!at)
        return g_strdup("");
    at += strlen(variable);
    char *name = g_strndup(at, strcspn(at, ";"));
    while (line > assembly && line[-1] != '\n')
        line--;
    memset(line, ' ', strcspn(line, "\n"));
    return name;
}

/* nvcc has no way to ask for a kernel's mangled name, so variables that point to the kernels are
 * added, read in the assembly, and taken out again. */
static GBytes *compile_device_code(const char *nvcc, const cJSON *unit, GString *source,
                                   cJSON *functions, GError **error)
{
    g_string_append(source, "#include <profiler/cuda/device/parameters.h>\n");
    const cJSON *wanted = kb_json_get(unit, "functions");
    int count = cJSON_GetArraySize(wanted);
    for (int i = 0; i < count; i++) {
        const cJSON *function = cJSON_GetArrayItem(wanted, i);
        g_autofree char *spelling = kb_signature_declare(source, function, i);
        g_string_append_printf(source,
                               "#line %d\n__constant__ void *kband_name_%d = (void *)%s, "
                               "*kband_name_%d = (void *)%s;\n",
                               kb_json_int(function, "line", 1), 2 * i,
                               kb_json_string(function, "name", ""), 2 * i + 1, spelling);
    }
    g_autofree char *assembly = NULL;
    if (!kb_toolchain_write(SOURCE, source->str, error) ||
        !run(nvcc, unit, (const char *const[]){"-ptx", "-o", ASSEMBLY, SOURCE, NULL}, error) ||
        !g_file_get_contents(ASSEMBLY, &assembly, NULL, error))
        return NULL;
    for (int i = 0; i < count; i++) {
        g_autofree char *symbol = take_name(assembly, 2 * i);
        g_autofree char *spelling = take_name(assembly, 2 * i + 1);
        kb_signature_read(symbol, spelling, functions);
    }
    bool assembled =
        kb_toolchain_write(ASSEMBLY, assembly, error) &&
        run(nvcc, unit, (const char *const[]){"-cubin", "-o", BINARY, ASSEMBLY, NULL}, error);
    return assembled ? kb_toolchain_read(BINARY, error) : NULL;
}

static GBytes *compile_library(const char *nvcc, const cJSON *unit, GString *source,
                               cJSON *functions, GError **error)
{
    g_string_append(source, "#include <profiler/cuda/device/entry.h>\n");
    const cJSON *function = NULL, *wanted = kb_json_get(unit, "functions");
    cJSON_ArrayForEach(function, wanted) {
        cJSON *entry = kb_entries_describe(function, functions);
        cJSON_AddTrueToObject(entry, "host");
        g_string_append_printf(
            source,
            "#line %d\nextern \"C\" __attribute__((visibility(\"default\"))) const char *%s(const "
            "void *const *kband_at) { return kband_entry::call<",
            kb_json_int(function, "line", 1), kb_json_string(entry, "symbol", ""));
        const cJSON *argument = NULL, *arguments = kb_json_get(function, "arguments");
        cJSON_ArrayForEach(argument, arguments)
            g_string_append_printf(source, "%s%s", kb_entries_type(argument),
                                   argument->next ? ", " : "");
        g_string_append_printf(source, ">(%s, kband_at); }\n",
                               kb_json_string(function, "name", ""));
    }
    /* What the launcher does not reach is dropped, since it may need the rest of its program. */
    g_autofree char *linking = g_strdup_printf("-z,defs,--gc-sections,-rpath,%s/lib64:%s/lib",
                                               kb_cuda_toolkit(), kb_cuda_toolkit());
    const char *const how[] = {
        "-O3",        "-shared",
        "-Xcompiler", "-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections",
        "-Xlinker",   linking,
        "-o",         BINARY,
        SOURCE,       NULL};
    return kb_toolchain_write(SOURCE, source->str, error) && run(nvcc, unit, how, error)
               ? kb_toolchain_read(BINARY, error)
               : NULL;
}

GBytes *kb_nvcc_compile(const cJSON *unit, cJSON *functions, GError **error)
{
    const char *version = NULL, *nvcc = find_nvcc(&version, error);
    if (!nvcc)
        return NULL;
    g_autoptr(GString) source = g_string_new(NULL);
    g_string_printf(source, HABITS "#include <cuda.h>\n#line 1\n%s\n\n",
                    kb_json_string(unit, "source", ""));
    GBytes *binary = (kb_json_bool(unit, "calls_host") ? compile_library : compile_device_code)(
        nvcc, unit, source, functions, error);
    cJSON_AddStringToObject(functions->child, "compiler", version);
    return binary;
}
