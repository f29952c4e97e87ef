#include "profiler/runner/entries.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/json.h"

typedef const char *(*entry_point)(const void **arguments);

struct kb_entries {
    void *library;
    int fd; /* Kept open so that its path, by which the loader knows it, is not reused. */
    GPtrArray *points;
};

cJSON *kb_entries_describe(const cJSON *function, cJSON *functions)
{
    g_autofree char *symbol = g_strdup_printf("kband_entry_%d", cJSON_GetArraySize(functions));
    cJSON *entry = kb_json_append_object(functions);
    cJSON_AddStringToObject(entry, "symbol", symbol);
    cJSON *parameters = cJSON_AddArrayToObject(entry, "parameters");
    const cJSON *argument = NULL, *arguments = kb_json_get(function, "arguments");
    cJSON_ArrayForEach(argument, arguments) {
        char kind = argument->valuestring[0];
        cJSON *parameter = kb_json_append_object(parameters);
        cJSON_AddNumberToObject(parameter, "size", 8);
        cJSON_AddStringToObject(parameter, "fields", kind == 'p' ? "p" : kind == 'i' ? "q" : "d");
    }
    return entry;
}

const char *kb_entries_type(const cJSON *argument)
{
    char kind = argument->valuestring[0];
    return kind == 'p' ? "void *" : kind == 'i' ? "long long" : "double";
}

void kb_entries_free(kb_entries *entries)
{
    if (entries->library)
        dlclose(entries->library);
    close(entries->fd);
    g_ptr_array_unref(entries->points);
    g_free(entries);
}

kb_entries *kb_entries_load(GBytes *library, const cJSON *functions, GError **error)
{
    kb_entries *entries = g_new(kb_entries, 1);
    *entries = (kb_entries){NULL, memfd_create("kband-kernel", MFD_CLOEXEC), g_ptr_array_new()};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", entries->fd);
    gsize size = 0;
    const void *bytes = g_bytes_get_data(library, &size);
    if (write(entries->fd, bytes, size) != (ssize_t)size)
        g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "cannot load: %s", g_strerror(errno));
    else if (!(entries->library = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        g_set_error(error, KB_ERROR, KB_ERROR_CRASH, "it cannot be loaded: %s", dlerror());
    for (const cJSON *each = functions->child; entries->library && each; each = each->next)
        g_ptr_array_add(entries->points,
                        dlsym(entries->library, kb_json_string(each, "symbol", "")));
    if (!entries->library)
        g_clear_pointer(&entries, kb_entries_free);
    return entries;
}

const char *kb_entries_call(const kb_entries *entries, const kb_command *command)
{
    const void *arguments[KB_MAX_ARGUMENTS];
    for (int i = 0; i < command->parameter_count; i++)
        arguments[i] = (const char *)command->parameters + command->offsets[i];
    return ((entry_point)entries->points->pdata[command->function])(arguments);
}
