#include "profiler/python/host/sandbox.h"

#include "profiler/process/confine.h"

#include <glob.h>

/* Triton and extensions run compilers. */
#define SYSTEM_PATHS                                                                               \
    "{{,/usr,/usr/local}/{bin,sbin,lib,lib64,libexec,include},/usr/local/{cuda*,nvidia},/sys,"     \
    "/etc/{ld.so.cache,os-release},/dev/{zero,urandom},"                                           \
    "/proc/{self,driver,devices,cpuinfo,meminfo,stat,sys}}"
#define DEVICE_PATHS "/dev/{nvidia*,dxg}"

static GStrv expand(const char *pattern, GStrvBuilder *paths)
{
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        g_strv_builder_addv(paths, (const char **)found.gl_pathv);
    globfree(&found);
    return g_strv_builder_end(paths);
}

bool kb_python_confine(const cJSON *readable, const char *folder, GError **error)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    const cJSON *path = NULL;
    cJSON_ArrayForEach(path, readable)
        g_strv_builder_add(paths, path->valuestring);
    g_auto(GStrv) to_read = expand(SYSTEM_PATHS, paths);
    g_strv_builder_add(paths, folder);
    g_auto(GStrv) to_write = expand(DEVICE_PATHS, paths);
    return kb_confine_files((const char *const *)to_read, (const char *const *)to_write, error) &&
           kb_confine_network(true, error) && kb_confine_processes(error);
}
