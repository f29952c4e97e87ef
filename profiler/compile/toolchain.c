#include "profiler/compile/toolchain.h"

#include "profiler/process/folder.h"

#include <sys/resource.h>

enum { MAX_COMPILER_CPU_S = 90 };

bool kb_toolchain_write(const char *path, const char *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

bool kb_toolchain_prepare(const cJSON *unit, GStrvBuilder *arguments, GError **error)
{
    /* Another problem's headers are not this one's to see. */
    kb_remove_tree(KB_TREE);
    const cJSON *each = NULL, *headers = kb_json_get(unit, "headers");
    cJSON_ArrayForEach(each, headers) {
        g_autofree char *path = g_strconcat(KB_TREE, each->string, NULL);
        if (!kb_toolchain_write(path, each->valuestring, error))
            return false;
    }
    const cJSON *folders = kb_json_get(unit, "folders"), *flags = kb_json_get(unit, "flags");
    cJSON_ArrayForEach(each, folders) {
        g_autofree char *flag = g_strconcat("-I" KB_TREE, each->valuestring, NULL);
        /* It must exist even if empty, for a path that leads out of it by `..`. */
        g_mkdir_with_parents(flag + strlen("-I"), 0700);
        g_strv_builder_add(arguments, flag);
    }
    cJSON_ArrayForEach(each, flags)
        g_strv_builder_add(arguments, each->valuestring);
    return true;
}

static void limit_time(G_GNUC_UNUSED void *data)
{
    /* Ends a compiler that has outlived a killed judge. */
    setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_COMPILER_CPU_S, MAX_COMPILER_CPU_S});
}

bool kb_toolchain_run(GStrvBuilder *arguments, GError **error)
{
    g_auto(GStrv) command = g_strv_builder_end(arguments);
    g_autofree char *log = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, limit_time, NULL, NULL, &log,
                      &status, error))
        return false;
    g_autoptr(GString) plain = g_string_new(log);
    g_string_replace(plain, KB_TREE, "", 0);
    return status == 0 || kb_fail(error, KB_ERROR_COMPILE, "%s", plain->str);
}

char *kb_toolchain_version(const char *program, const char *word, GError **error)
{
    g_autofree char *about = NULL;
    if (!g_spawn_sync(NULL, (char *[]){(char *)program, "--version", NULL}, NULL, 0, NULL, NULL,
                      &about, NULL, NULL, error))
        return NULL;
    const char *line = strstr(about, word) ? strstr(about, word) : about;
    return g_strndup(line, strcspn(line, "\n"));
}

GBytes *kb_toolchain_read(const char *path, GError **error)
{
    char *bytes = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &bytes, &size, error) ? g_bytes_new_take(bytes, size) : NULL;
}
