#include "profiler/python/nursery.h"

#include "common/assets.h"
#include "common/text.h"
#include "profiler/process/folder.h"

#define ADAPTER "profiler/python/adapter"
#define LIBRARY "libkband-runner.so"

/* Imports from a cold network disk can take minutes. */
enum { START_S = 600 };

struct kb_nursery {
    kb_folder *folder;
    kb_worker *worker;
    char *python, *version;
};

kb_nursery *kb_nursery_new(void)
{
    return g_new0(kb_nursery, 1);
}

void kb_nursery_free(kb_nursery *nursery)
{
    g_clear_pointer(&nursery->worker, kb_worker_free);
    g_clear_pointer(&nursery->folder, kb_folder_free);
    g_free(nursery->python);
    g_free(nursery->version);
    g_free(nursery);
}

void kb_nursery_choose(kb_nursery *nursery, const char *python)
{
    nursery->python = g_strdup(python);
}

bool kb_nursery_is_started(const kb_nursery *nursery)
{
    return nursery->worker && kb_worker_is_alive(nursery->worker);
}

static bool unpack(const char *assets, const char *folder, GError **error)
{
    g_auto(GStrv) names = kb_asset_list(assets, false);
    for (char **name = names; *name; name++) {
        g_autofree char *from = g_build_filename(assets, *name, NULL);
        g_autofree char *to = g_build_filename(folder, *name, NULL);
        if (!(kb_asset(from) ? kb_text_write(to, kb_asset(from), error) : unpack(from, to, error)))
            return false;
    }
    return true;
}

/* Beside the program in a build folder, and with its other libraries in a package. */
static char *find_library(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *beside = g_build_filename(folder, LIBRARY, NULL);
    return g_file_test(beside, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&beside)
               : g_canonicalize_filename("../lib/kband/" LIBRARY, folder);
}

static bool start(kb_nursery *nursery, GError **error)
{
    if (kb_nursery_is_started(nursery))
        return true;
    g_clear_pointer(&nursery->worker, kb_worker_free);
    const char *name = nursery->python;
    g_autofree char *python = g_find_program_in_path(name), *library = find_library();
    if (!python)
        return kb_fail(error, KB_ERROR_MACHINE, "there is no Python `%s`; name one with --python",
                       name);
    if (!nursery->folder && !(nursery->folder = kb_folder_new(error)))
        return false;
    g_autofree char *adapter = g_build_filename(nursery->folder->path, "adapter", NULL);
    if (!unpack(ADAPTER, adapter, error) ||
        !(nursery->worker =
              kb_worker_start("nursery", (char *[]){python, adapter, library, NULL}, true, error)))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(kb_message) hello = kb_worker_receive(nursery->worker, START_S, NULL, &cause);
    if (!hello) {
        g_clear_pointer(&nursery->worker, kb_worker_free);
        return kb_fail(error, KB_ERROR_MACHINE,
                       "%s cannot run kernels: %s. It takes Python 3.10 or later with PyTorch; "
                       "activate that environment, or name its interpreter with --python",
                       python, cause->message);
    }
    g_free(nursery->version);
    nursery->version = g_strdup(kb_json_string(hello->head, "version", ""));
    return true;
}

const char *kb_nursery_version(kb_nursery *nursery, GError **error)
{
    return start(nursery, error) ? nursery->version : NULL;
}

kb_worker *kb_nursery_spawn(kb_nursery *nursery, bool trusted, cJSON *opening, GError **error)
{
    if (!start(nursery, error))
        return NULL;
    g_autofree char *folder =
        g_build_filename(nursery->folder->path, trusted ? "trusted" : "candidates", NULL);
    g_mkdir_with_parents(folder, 0700);
    cJSON_AddStringToObject(opening, "folder", folder);
    cJSON_AddBoolToObject(opening, "trusted", trusted);
    return kb_worker_fork(nursery->worker, START_S, error);
}
