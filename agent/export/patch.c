#include "agent/export/patch.h"

#include "agent/export/native.h"
#include "agent/export/splice.h"
#include "common/each.h"
#include "common/text.h"
#include "profiler/problem/scan.h"
#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define HARNESS "kband_through_the_patch"

void kb_patch_free(kb_patch *patch)
{
    g_free(patch->root);
    g_free(patch->path);
    g_free(patch->before);
    g_free(patch->after);
    g_free(patch->header_path);
    g_free(patch->header);
    g_free(patch->check);
    g_free(patch);
}

char *kb_project_root(const kb_project *project)
{
    g_autoptr(GString) folder = g_string_new(project->home);
    for (; folder->len > 1;
         g_string_truncate(folder, (gsize)(strrchr(folder->str, '/') - folder->str))) {
        g_autofree char *git = g_build_filename(folder->str, ".git", NULL);
        if (g_file_test(git, G_FILE_TEST_EXISTS))
            return g_strdup(folder->str);
    }
    return g_strdup(project->home);
}

static bool read_the_one_call(const kb_plan *plan, kb_invocation *call, GError **error)
{
    const kb_directive *found = NULL;
    int count = 0;
    KB_EACH(kb_directive, line, plan->directives) {
        if (kb_code_has("^(launch|call|repeat)$", line->keyword) && count++ == 0)
            found = line;
    }
    const char *at = found ? found->text : "";
    return (count == 1 && kb_invocation_read(&at, kb_directive_is(found, "launch"), call, NULL)) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "a patch needs a problem with one `launch` or `call` line; for several kernels, "
                   "`call` the host function that launches them");
}

/* The user's files that the problem rests on, by their absolute paths. */
static GPtrArray *files_of(const kb_shipment *shipment)
{
    const kb_problem *problem = shipment->problem;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    KB_EACH(kb_directive, line, problem->directives) {
        g_autofree char *named = g_strstrip(g_strdelimit(g_strdup(line->text), "\"", ' '));
        if (kb_directive_is(line, "origin"))
            g_ptr_array_add(paths, g_canonicalize_filename(named, problem->project->home));
    }
    if (!paths->len)
        g_ptr_array_add(paths, kb_plan_place(shipment->original));
    const cJSON *header = NULL;
    cJSON_ArrayForEach(header, problem->project->headers)
        g_ptr_array_add(paths, g_strdup(header->string));
    return paths;
}

/* The file as it is today, since that is what the patch must apply to. */
static bool find_file(kb_patch *patch, kb_splice *splice, GError **error)
{
    g_autoptr(GPtrArray) paths = files_of(splice->shipment);
    KB_EACH(char, path, paths) {
        g_autofree char *readable = kb_text_read(path, error), *bytes = NULL;
        if (!readable || !g_file_get_contents(path, &bytes, NULL, error)) {
            g_prefix_error(error, "a patch needs your files where they were: ");
            return false;
        }
        if (!kb_splice_belongs_in(splice, readable))
            continue;
        splice->path = patch->path = g_strdup(path);
        patch->before = g_steal_pointer(&bytes);
        g_autofree char *mark =
            g_strdup_printf("\\b_?kband_%s_(instead|fast)\\b", splice->shipment->name);
        return !kb_code_has(mark, readable) ||
               kb_fail(error, KB_ERROR_INPUT, "%s has this patch already; revert it first", path);
    }
    return kb_fail(error, KB_ERROR_INPUT,
                   "none of the problem's files %s %s, so there is nothing to patch; try --format "
                   "source",
                   splice->call->configuration ? "launches" : "defines", splice->call->name);
}

/* New lines end as the file's own do, which stay as they are. */
static char *as_saved(const char *before, const char *after)
{
    bool windows = kb_code_has("\\r\\n", before) && !kb_code_has("(?<!\\r)\\n", before);
    g_autofree char *ended = windows ? kb_code_replace("\\r?\\n", after, "\r\n") : g_strdup(after);
    return g_strconcat(g_str_has_prefix(before, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "", ended,
                       NULL);
}

static char *path_from(const char *folder, const char *path)
{
    g_autofree char *from = g_build_filename(folder, "/", NULL);
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == path[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    g_autofree char *up = kb_code_replace("[^/]+", from + shared, "..");
    return g_strconcat(up, path + shared, NULL);
}

/* A candidate stands in the problem's folder, so the file's own includes must start from there. */
static char *as_candidate(const kb_patch *patch, const kb_problem *problem, const char *text)
{
    g_autofree char *clean = kb_text_clean(text);
    g_auto(GStrv) lines = g_strsplit(clean, "\n", -1);
    GString *out = g_string_new(NULL);
    for (GStrv line = lines; *line; line++) {
        const cJSON *header = kb_project_header(problem->project, patch->path, *line);
        g_autofree char *path = header ? path_from(problem->project->home, header->string) : NULL;
        if (header)
            g_string_append_printf(out, "#include \"%s\"\n", path);
        else if (!kb_code_has("(?i)^\\s*(//|#)\\W*kband\\s*:(?!:)", *line))
            g_string_append_printf(out, "%s\n", *line);
    }
    return g_string_free(out, false);
}

static bool patch_python(kb_patch *patch, const kb_splice *splice, const char *text, GError **error)
{
    g_autofree char *after = kb_splice_python(splice, text, error);
    if (!after)
        return false;
    patch->after = as_saved(patch->before, after);
    /* Only what the function needs, since a script may run its benchmarks when it is loaded. */
    g_autofree char *clean = as_candidate(patch, splice->shipment->problem, after);
    g_autoptr(kb_outline) outline = kb_outline_new("", clean, KB_LANGUAGE_PYTHON, NULL);
    g_autofree char *needed = kb_excerpt(outline, splice->call->name, false, NULL);
    g_autofree char *lines = kb_plan_lines(splice->shipment->original);
    patch->check = g_strconcat(lines, needed, NULL);
    return true;
}

/* A launch line goes past the user's host code, so a function that launches stands in for that. */
static char *way_in(const kb_splice *splice, GError **error)
{
    if (!splice->call->configuration)
        return kb_plan_lines(splice->shipment->original);
    g_autofree char *harness = kb_native_harness(splice->shipment, HARNESS, error);
    g_autofree char *diverted = harness ? kb_splice_native(splice, harness, error) : NULL;
    g_autofree char *line = kb_native_call_line(splice->shipment, HARNESS);
    return diverted ? g_strconcat(diverted, line, NULL) : NULL;
}

static bool patch_native(kb_patch *patch, const kb_splice *splice, const char *text, GError **error)
{
    const kb_shipment *shipment = splice->shipment;
    g_autofree char *diverted = kb_splice_native(splice, text, error);
    g_autofree char *entrance = diverted ? way_in(splice, error) : NULL;
    if (!entrance || !(patch->header = kb_splice_header(splice, error)))
        return false;
    g_autofree char *folder = g_path_get_dirname(patch->path);
    g_autofree char *name =
        g_strconcat(shipment->name, KB_PROBLEM_MARK, shipment->on_gpu ? ".cuh" : ".h", NULL);
    patch->header_path = g_build_filename(folder, name, NULL);
    int top = (int)kb_splice_top(diverted, shipment->original->language);
    g_autofree char *after =
        g_strdup_printf("%.*s#include \"%s\"\n%s", top, diverted, name, diverted + top);
    g_autofree char *inlined =
        g_strdup_printf("%.*s%s%s", top, diverted, patch->header, diverted + top);
    g_autofree char *candidate = as_candidate(patch, shipment->problem, inlined);
    patch->after = as_saved(patch->before, after);
    patch->check = g_strconcat(candidate, entrance, NULL);
    return true;
}

kb_patch *kb_patch_new(const kb_shipment *shipment, GError **error)
{
    g_autoptr(kb_patch) patch = g_new0(kb_patch, 1);
    patch->root = kb_project_root(shipment->problem->project);
    bool in_python = shipment->original->language == KB_LANGUAGE_PYTHON;
    if (shipment->problem->task ||
        (!in_python && shipment->winner->language == KB_LANGUAGE_PYTHON)) {
        g_set_error_literal(error, KB_ERROR, KB_ERROR_INPUT,
                            shipment->problem->task
                                ? "a suite's task is not yours to patch; try --format source"
                                : "a Python kernel cannot go into this file; try --format torch");
        return NULL;
    }
    g_auto(kb_invocation) call = {0};
    kb_splice splice = {shipment, &call, NULL};
    if (!read_the_one_call(shipment->original, &call, error) || !find_file(patch, &splice, error))
        return NULL;
    const char *text = patch->before + (g_str_has_prefix(patch->before, BYTE_ORDER_MARK) ? 3 : 0);
    return (in_python ? patch_python : patch_native)(patch, &splice, text, error)
               ? g_steal_pointer(&patch)
               : NULL;
}

static const char *within(const char *root, const char *path, GError **error)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) == 0 && path[length] == '/')
        return path + length + 1;
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s lies outside the project, %s", path, root);
    return NULL;
}

static bool add_diff(const char *root, const char *path, bool is_new, const char *text,
                     GString *out, GError **error)
{
    const char *name = within(root, path, error);
    if (!name)
        return false;
    /* The tab lets `patch` read a name with spaces. */
    g_autofree char *old = g_strconcat("a/", name, "\t", NULL),
                    *new = g_strconcat("b/", name, "\t", NULL);
    g_autoptr(GSubprocess) diff =
        g_subprocess_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE, error,
                         "diff", "-ua", "--label", is_new ? "/dev/null" : old, "--label", new,
                         is_new ? "/dev/null" : path, "-", NULL);
    g_autoptr(GBytes) given = g_bytes_new_static(text, strlen(text)), printed = NULL;
    if (!diff || !g_subprocess_communicate(diff, given, NULL, &printed, NULL, error))
        return false;
    g_string_append_len(out, g_bytes_get_data(printed, NULL), (gssize)g_bytes_get_size(printed));
    return g_subprocess_get_exit_status(diff) == 1 ||
           kb_fail(error, KB_ERROR_MACHINE, "diff failed on %s", path);
}

char *kb_patch_diff(const kb_patch *patch, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    return add_diff(patch->root, patch->path, false, patch->after, out, error) &&
                   (!patch->header ||
                    add_diff(patch->root, patch->header_path, true, patch->header, out, error))
               ? g_strdup(out->str)
               : NULL;
}

static bool write_into(const char *root, const char *copy, const char *path, const char *text,
                       GError **error)
{
    const char *name = within(root, path, error);
    g_autofree char *target = name ? g_build_filename(copy, name, NULL) : NULL;
    g_autofree char *folder = name ? g_path_get_dirname(target) : NULL;
    g_autofree char *real_folder = name ? realpath(folder, NULL) : NULL,
                    *real_copy = realpath(copy, NULL);
    /* A link in the copy may lead back to the user's own files. */
    return name &&
           ((real_folder && real_copy && g_str_has_prefix(real_folder, real_copy)) ||
            kb_fail(error, KB_ERROR_INPUT, "%s is reached through a link", path)) &&
           kb_text_write(target, text, error);
}

bool kb_patch_apply(const kb_patch *patch, const char *root, const char *copy, GError **error)
{
    return write_into(root, copy, patch->path, patch->after, error) &&
           (!patch->header || write_into(root, copy, patch->header_path, patch->header, error));
}
