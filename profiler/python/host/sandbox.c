#include "profiler/python/host/sandbox.h"

#include "profiler/process/confine.h"

bool kb_python_confine(const cJSON *readable, const char *folder, GError **error)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    const cJSON *path = NULL;
    cJSON_ArrayForEach(path, readable)
        g_strv_builder_add(paths, path->valuestring);
    g_auto(GStrv) to_read = g_strv_builder_end(paths);
    return kb_confine_runner_files((const char *const *)to_read,
                                   (const char *const[]){folder, NULL}, error) &&
           kb_confine_network(true, error) && kb_confine_processes(error);
}
