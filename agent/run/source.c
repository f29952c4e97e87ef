#include "agent/run/source.h"

#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/problem/plan.h"

#define TASK_FILE "task.json"

void kb_source_free(void *data)
{
    kb_source *source = data;
    g_free(source->name);
    g_clear_pointer(&source->problem, kb_problem_free);
    cJSON_Delete(source->files);
    g_free(source);
}

/* In a snapshot the named files lie side by side, numbered, wherever their paths once led. */
static char *snapshot_path(const char *folder, int number, const char *named)
{
    g_autofree char *base = g_path_get_basename(named);
    return g_strdup_printf("%s/files/%d-%s", folder, number, base);
}

/* Such files travel whole; data files travel as paths. */
static bool is_text(const char *named)
{
    kb_language language;
    return kb_language_of(named, &language, NULL) || g_str_has_suffix(named, ".json");
}

static bool add_file(kb_source *source, const char *folder, bool snapshot, const char *named,
                     const kb_directive *line, GError **error)
{
    if (!named || kb_json_get(source->files, named))
        return true;
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *path = snapshot
                                ? snapshot_path(absolute, cJSON_GetArraySize(source->files), named)
                                : g_canonicalize_filename(named, absolute);
    g_autofree char *content = NULL;
    if (is_text(named))
        content = kb_text_read(path, error);
    else if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        content = g_strdup(path);
    else
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s: no such file", path);
    if (!content)
        return kb_directive_blame(source->problem->file, line, error);
    cJSON_AddStringToObject(source->files, named, content);
    return true;
}

static bool gather_headers(kb_project *project, const char *file, const char *text, GError **error)
{
    kb_language language;
    return !kb_language_of(file, &language, NULL) || language == KB_LANGUAGE_PYTHON ||
           kb_project_gather(project, file, text, error);
}

static bool add_project(kb_source *source, const char *folder, bool snapshot, GError **error)
{
    const kb_problem *problem = source->problem;
    g_autofree char *path = g_build_filename(folder, KB_PROJECT_FILE, NULL), *packed = NULL;
    if (snapshot)
        return !g_file_test(path, G_FILE_TEST_EXISTS) ||
               (g_file_get_contents(path, &packed, NULL, error) &&
                cJSON_AddStringToObject(source->files, KB_PROJECT_FILE, packed));
    kb_project *project = problem->project;
    g_free(project->home);
    project->home = g_canonicalize_filename(folder, NULL);
    g_autofree char *base = g_path_get_basename(problem->file);
    bool gathered = gather_headers(project, base, problem->text, error);
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, source->files)
        gathered = gathered && gather_headers(project, file->string, file->valuestring, error);
    packed = kb_project_pack(project);
    return gathered && cJSON_AddStringToObject(source->files, KB_PROJECT_FILE, packed);
}

static kb_source *parse(const char *path, const char *text, const char *task, bool snapshot,
                        GError **error)
{
    g_autoptr(kb_source) source = g_new0(kb_source, 1);
    source->files = cJSON_CreateObject();
    if (task)
        cJSON_AddStringToObject(source->files, TASK_FILE, task);
    const kb_problem *problem = source->problem = kb_problem_parse(path, text, error);
    g_autoptr(kb_plan) plan =
        problem ? kb_plan_parse(problem, path, text, problem->language, error) : NULL;
    if (!plan)
        return NULL;
    source->name = g_path_get_basename(path);
    *strrchr(source->name, '.') = '\0';
    if (g_str_has_suffix(source->name, KB_PROBLEM_MARK) && *source->name != '.')
        *strrchr(source->name, '.') = '\0';

    g_autofree char *folder = g_path_get_dirname(path);
    if (!add_file(source, folder, snapshot, problem->suite.path, problem->suite.directive, error))
        return NULL;
    for (const kb_role_file *role = problem->roles; role < problem->roles + KB_ROLE_FILES; role++) {
        if (!add_file(source, folder, snapshot, role->path, role->directive, error))
            return NULL;
    }
    KB_EACH(kb_shape, shape, problem->shapes) {
        KB_EACH(kb_buffer, buffer, problem->buffers) {
            if (!add_file(source, folder, snapshot, shape->extents[buffer_index].file,
                          buffer->directive, error))
                return NULL;
        }
    }
    return add_project(source, folder, snapshot, error) &&
                   kb_problem_read_files(source->problem, source->files, error)
               ? g_steal_pointer(&source)
               : NULL;
}

kb_source *kb_source_load(const char *path, GError **error)
{
    g_autofree char *text = kb_text_read(path, error);
    return text ? parse(path, text, NULL, false, error) : NULL;
}

kb_source *kb_source_import(const char *file, const char *text, const char *task, GError **error)
{
    return parse(file, text, task, false, error);
}

kb_source *kb_source_example(kb_language language)
{
    const char *path =
        language == KB_LANGUAGE_CUDA ? "benchmarks/cuda/swiglu.cu" : "benchmarks/c/matmul.c";
    return parse(strrchr(path, '/') + 1, kb_asset(path), NULL, false, NULL);
}

kb_source *kb_source_load_snapshot(const char *folder, const char *file, GError **error)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autofree char *text = kb_text_read(path, error);
    return text ? parse(path, text, NULL, true, error) : NULL;
}

static bool copy_data(const char *from, const char *to, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(to);
    g_mkdir_with_parents(folder, 0777);
    g_autoptr(GMappedFile) data = g_mapped_file_new(from, false, error);
    return data && g_file_set_contents(to, g_mapped_file_get_contents(data),
                                       (gssize)g_mapped_file_get_length(data), error);
}

bool kb_source_snapshot(const kb_source *source, const char *folder, GError **error)
{
    int number = 0;
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, source->files) {
        g_autofree char *path = strcmp(file->string, KB_PROJECT_FILE) == 0
                                    ? g_build_filename(folder, KB_PROJECT_FILE, NULL)
                                    : snapshot_path(folder, number++, file->string);
        if (!(is_text(file->string) ? kb_text_write(path, file->valuestring, error)
                                    : copy_data(file->valuestring, path, error)))
            return false;
    }
    g_autofree char *base = g_path_get_basename(source->problem->file);
    g_autofree char *path = g_build_filename(folder, base, NULL);
    return kb_text_write(path, source->problem->text, error);
}
