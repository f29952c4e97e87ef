#include "agent/run/suite.h"

#include "common/text.h"

#include <glob.h>

#define TIMING_SUFFIX "_perf.py"

static bool holds(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0);
}

static cJSON *task_new(const char *format, const char *file)
{
    cJSON *task = cJSON_CreateObject();
    cJSON_AddStringToObject(task, "format", format);
    cJSON_AddStringToObject(task, "file", file);
    cJSON_AddObjectToObject(task, "sources");
    return task;
}

static bool add_source(cJSON *task, const char *name, const char *path, GError **error)
{
    g_autofree char *text = kb_text_read(path, error);
    return text && cJSON_AddStringToObject(kb_json_get(task, "sources"), name, text);
}

/* The first of the places, relative to the path's folder, that has a file of this name. */
static char *find_near(const char *path, const char *const *places, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(path);
    for (; *places; places++) {
        g_autofree char *found = g_build_filename(folder, *places, name, NULL);
        if (g_file_test(found, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&found);
    }
    return NULL;
}

static char *with_suffix(const char *path, const char *old, const char *new)
{
    g_autofree char *base = g_path_get_basename(path);
    return g_strdup_printf("%.*s%s", (int)(strlen(base) - strlen(old)), base, new);
}

static bool read_tritonbench(const char *path, cJSON **task, GError **error)
{
    static const char *const places[] = {".", "../../performance_metrics/perf_G/golden_metrics",
                                         "../../../data/TritonBench_G_v1", NULL};
    bool is_timing = g_str_has_suffix(path, TIMING_SUFFIX);
    g_autofree char *name = is_timing ? with_suffix(path, TIMING_SUFFIX, ".py")
                                      : with_suffix(path, ".py", TIMING_SUFFIX);
    g_autofree char *other = find_near(path, places, name);
    if (!other)
        return kb_fail(error, KB_ERROR_INPUT, "%s: this TritonBench task needs %s beside it", path,
                       name);
    *task = task_new("tritonbench", is_timing ? other : path);
    return add_source(*task, "kernel", is_timing ? other : path, error) &&
           add_source(*task, "timing", is_timing ? path : other, error);
}

static bool read_python(const char *path, cJSON **task, GError **error)
{
    g_autofree char *text = kb_text_read(path, error);
    if (!text || holds(text, "(?i)^\\s*#+\\s*kband\\s*:\\s*case\\b"))
        return text != NULL;
    if (holds(text, "^#{100,}\\s*$|^class performance_metrics\\b"))
        return read_tritonbench(path, task, error);
    if (!holds(text, "^class Model\\b") || !holds(text, "^def get_inputs\\b"))
        return true;
    *task = task_new("kernelbench", path);
    return add_source(*task, "problem", path, error);
}

/* SOL-ExecBench keeps workloads beside a definition. FlashInfer-Bench keeps them in a tree like
 * that of its definitions, under a root from which their data's paths start. */
static bool read_definition(const char *path, cJSON **task, GError **error)
{
    g_autofree char *whole = g_canonicalize_filename(path, NULL),
                    *folder = g_path_get_dirname(whole);
    const char *tree =
        g_str_has_suffix(whole, "/definition.json") ? NULL : g_strrstr(whole, "/definitions/");
    g_autofree char *root = tree ? g_strndup(whole, (gsize)(tree - whole)) : g_strdup(folder);
    g_autofree char *workloads =
        tree ? g_strconcat(root, "/workloads/", tree + strlen("/definitions/"), "l", NULL)
             : g_build_filename(folder, "workload.jsonl", NULL);
    g_autofree char *given_folder = g_path_get_dirname(path);
    g_autofree char *name =
        tree ? with_suffix(path, ".json", ".py") : with_suffix(folder, "", ".py");
    g_autofree char *file = g_build_filename(given_folder, name, NULL);
    *task = task_new("sol", file);
    cJSON_AddStringToObject(*task, "data", root);
    if (!add_source(*task, "definition", path, error) ||
        !add_source(*task, "workloads", workloads, error))
        return false;
    g_autoptr(cJSON) definition =
        cJSON_Parse(kb_json_string(kb_json_get(*task, "sources"), "definition", ""));
    return (kb_json_string(definition, "reference", NULL) && kb_json_get(definition, "axes")) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s:1: a definition is JSON with `axes`, `inputs`, "
                   "`outputs` and `reference`",
                   path);
}

static bool read_folder(const char *path, cJSON **task, GError **error)
{
    g_autoptr(GRegex) special = g_regex_new("[][*?{},\\\\]", G_REGEX_RAW, 0, NULL);
    g_autofree char *literal = g_regex_replace(special, path, -1, 0, "\\\\\\0", 0, NULL);
    g_autofree char *pattern =
        g_build_filename(literal, "{definition,definitions/*,definitions/*/*}.json", NULL);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    bool read =
        found.gl_pathc == 1 ? read_definition(found.gl_pathv[0], task, error)
        : found.gl_pathc
            ? kb_fail(error, KB_ERROR_INPUT, "%s has %zu definitions; name one, such as %s", path,
                      found.gl_pathc, found.gl_pathv[0])
            : kb_fail(error, KB_ERROR_INPUT,
                      "%s is a folder with no definition.json; name a problem's file", path);
    globfree(&found);
    return read;
}

bool kb_suite_read(const char *path, cJSON **task, GError **error)
{
    *task = NULL;
    bool read = g_file_test(path, G_FILE_TEST_IS_DIR) ? read_folder(path, task, error)
                : g_str_has_suffix(path, ".json")
                    ? read_definition(path, task, error)
                    : !g_str_has_suffix(path, ".py") || read_python(path, task, error);
    if (!read)
        g_clear_pointer(task, cJSON_Delete);
    return read;
}

char *kb_suite_message(const char *message)
{
    g_autoptr(GRegex) place = g_regex_new("^.*?:\\d+: (?=at |the reference|the buffers)|at the one "
                                          "shape,? | at the one shape|; add `zero .*",
                                          0, 0, NULL);
    return g_regex_replace_literal(place, message, -1, 0, "", 0, NULL);
}

/* As in SOL-ExecBench, a source with no content is the file of its name beside the solution. */
static char *with_sources_read(const char *path, const char *text, GError **error)
{
    g_autoptr(cJSON) solution = cJSON_Parse(text);
    cJSON *source = NULL, *sources = kb_json_get(solution, "sources");
    g_autofree char *folder = g_path_get_dirname(path);
    cJSON_ArrayForEach(source, sources) {
        g_autofree char *beside =
            g_build_filename(folder, kb_json_string(source, "path", ""), NULL);
        if (*kb_json_string(source, "content", "") || !g_file_test(beside, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autofree char *content = kb_text_read(beside, error);
        if (!content)
            return NULL;
        kb_json_set(source, "content", cJSON_CreateString(content));
    }
    return solution ? kb_json_print(solution) : g_strdup(text);
}

char *kb_candidate_read(const char *path, char **file, GError **error)
{
    g_autofree char *text = kb_text_read(path, error);
    bool is_solution = g_str_has_suffix(path, ".json");
    *file = g_strconcat(path, is_solution ? ".py" : "", NULL);
    if (!text || !is_solution)
        return g_steal_pointer(&text);
    g_autofree char *whole = with_sources_read(path, text, error);
    return whole ? kb_solution_candidate(whole) : NULL;
}

char *kb_solution_candidate(const char *solution)
{
    /* A JSON string is a Python string too. */
    g_autofree char *literal = kb_json_quote(solution);
    return g_strdup_printf(
        "from kband.suites import solution\nrun, TAKES_OUTPUTS = solution.load(%s)\n", literal);
}
