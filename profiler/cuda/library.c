#include "profiler/cuda/library.h"

#include <cuda.h>
#include <dlfcn.h>

static char *find_library(const char *toolkit, const char *file)
{
    static const char *const folders[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    for (size_t i = 0; toolkit && i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(toolkit, folders[i], file, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

const char *kb_cuda_toolkit(void)
{
    const char *places[] = {g_getenv("CUDA_HOME"), g_getenv("CUDA_PATH"), KB_CUDA_ROOT,
                            "/usr/local/cuda"};
    g_autofree char *nvrtc = g_strdup_printf("libnvrtc.so.%d", CUDA_VERSION / 1000);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = find_library(places[i], nvrtc);
        if (path)
            return places[i];
    }
    return NULL;
}

void *kb_cuda_library_loaded(const char *file)
{
    return dlopen(file, RTLD_NOW | RTLD_NOLOAD);
}

void *kb_cuda_library_open(const char *file)
{
    if (kb_cuda_library_loaded(file))
        return kb_cuda_library_loaded(file);
    g_autofree char *path = find_library(kb_cuda_toolkit(), file);
    return dlopen(path ? path : file, RTLD_NOW);
}

bool kb_cuda_library_load(const char *file, const char *const *names, void *table, GError **error)
{
    void *library = kb_cuda_library_open(file);
    if (!library)
        return kb_fail(error, KB_ERROR_MACHINE, "%s was not found", file);
    for (void **function = table; *names; names++, function++) {
        if (!(*function = dlsym(library, *names)))
            return kb_fail(error, KB_ERROR_MACHINE, "%s is too old: it lacks %s", file, *names);
    }
    return true;
}
