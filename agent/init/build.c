#include "agent/init/build.h"

#include "common/each.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

enum { MAX_ANCESTORS = 5, MAX_FOLDER_DEPTH = 3, MAX_FOLDERS = 5000, MAX_SEARCHES = 32 };

/* Those that change what the code means. The target and the optimisation are the judge's. */
#define KEPT_FLAG                                                                                  \
    "^(-D[\\w=.+-]+|-l\\w+|-std=(c|gnu)\\+\\+(17|2\\w)|-ffast-math|--?use_fast_math|"              \
    "--?(expt-[\\w-]+|extended-lambda)|--?(fmad|ftz|prec-div|prec-sqrt|maxrregcount)=\\w+)$"
#define COMPILERS_HEADER                                                                           \
    "^<([^.]*$|cu(da|b|fft|rand|sparse|solver|Complex)|nv|thrust/|cooperative|mma|sys/|std|omp|"   \
    "float|\\w*intrin|(device|vector|driver)_)"

/* The folders around a file, from its own up to its repository's. Those that all kinds of projects
 * share are left out. */
static GPtrArray *ancestors_of(const char *file)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    for (const char *inner = file; folders->len < MAX_ANCESTORS;) {
        g_autofree char *folder = g_path_get_dirname(inner);
        g_autofree char *marker = g_build_filename(folder, ".git", NULL);
        if (folders->len && (!strchr(folder + 1, '/') || strcmp(folder, g_get_home_dir()) == 0))
            break;
        inner = folder;
        g_ptr_array_add(folders, g_steal_pointer(&folder));
        if (g_file_test(marker, G_FILE_TEST_EXISTS))
            break;
    }
    return folders;
}

static void add_folder(kb_draft *draft, const char *folder, const char *note)
{
    g_autofree char *relative = kb_draft_relative(draft, folder);
    g_autofree char *quoted = kb_code_has("[^\\w./+-]", relative) ? g_shell_quote(relative) : NULL;
    kb_draft_add(draft, note, "include %s", quoted ? quoted : relative);
}

static void add_command(kb_draft *draft, GStrv words, const char *folder, const char *note)
{
    g_autoptr(GString) flags = g_string_new(NULL);
    for (; words && *words; words++) {
        bool apart = kb_code_has("^-([ID]|isystem)$", *words) && words[1];
        g_autofree char *flag = g_strdup_printf("%s%s",
                                                !apart               ? ""
                                                : words[0][1] == 'D' ? "-D"
                                                                     : "-I",
                                                words[apart]);
        g_autofree char *path =
            g_str_has_prefix(flag, "-I") ? g_canonicalize_filename(flag + 2, folder) : NULL;
        /* The toolkit's and the system's headers are the compiler's to find. */
        if (path && g_file_test(path, G_FILE_TEST_IS_DIR) &&
            !kb_code_has("^/usr/(include|lib|local/cuda)|/targets/", path))
            add_folder(draft, path, note);
        else if (kb_code_has(KEPT_FLAG, flag) &&
                 (flag[1] != 'l' || draft->language == KB_LANGUAGE_CUDA))
            g_string_append_printf(flags, " %s", flag);
        words += apart;
    }
    if (flags->len)
        kb_draft_add(draft, note, "flags%s", flags->str);
}

static bool add_from_database(kb_draft *draft, const char *file, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "compile_commands.json", NULL), *text = NULL;
    g_autoptr(cJSON) entries =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) && g_file_get_contents(path, &text, NULL, NULL)
            ? cJSON_Parse(text)
            : NULL;
    const cJSON *entry = NULL, *argument = NULL;
    cJSON_ArrayForEach(entry, entries) {
        g_autofree char *home =
            g_canonicalize_filename(kb_json_string(entry, "directory", "."), folder);
        g_autofree char *named = g_canonicalize_filename(kb_json_string(entry, "file", ""), home);
        if (strcmp(named, file) != 0)
            continue;
        g_autoptr(GStrvBuilder) listed = g_strv_builder_new();
        const cJSON *arguments = kb_json_get(entry, "arguments");
        cJSON_ArrayForEach(argument, arguments)
            g_strv_builder_add(listed, cJSON_IsString(argument) ? argument->valuestring : "");
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(kb_json_string(entry, "command", ""), NULL, &words, NULL))
            words = g_strv_builder_end(listed);
        add_command(draft, words, home, "compile_commands.json");
        return true;
    }
    return false;
}

static void add_flags(kb_draft *draft, const char *file, const char *text,
                      const GPtrArray *ancestors)
{
    KB_EACH(char, folder, ancestors) {
        g_autofree char *build = g_build_filename(folder, "build", NULL);
        if (add_from_database(draft, file, folder) || add_from_database(draft, file, build))
            return;
    }
    g_autofree char *command =
        kb_code_find(draft->language == KB_LANGUAGE_CUDA ? "\\b(nvcc .*\\.cu\\b.*)"
                                                         : "\\b((?:g?cc|clang) .*\\.c\\b.*)",
                     text);
    g_auto(GStrv) words = NULL;
    if (command && g_shell_parse_argv(command, NULL, &words, NULL))
        add_command(draft, words, ancestors->pdata[0], "the command in the file's comments");
}

/* The nearest folder that has the header. */
static char *find_folder(const GPtrArray *ancestors, const char *header)
{
    KB_EACH(char, top, ancestors) {
        g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(folders, g_strdup(top));
        for (guint i = 0, level_end = 1, depth = 0; i < folders->len; i++) {
            depth += i == level_end;
            level_end = i == level_end ? folders->len : level_end;
            g_autofree char *path = g_build_filename(folders->pdata[i], header, NULL);
            if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
                return g_strdup(folders->pdata[i]);
            g_autoptr(GDir) listing =
                depth < MAX_FOLDER_DEPTH ? g_dir_open(folders->pdata[i], 0, NULL) : NULL;
            for (const char *name;
                 listing && folders->len < MAX_FOLDERS && (name = g_dir_read_name(listing));) {
                g_autofree char *inner = g_build_filename(folders->pdata[i], name, NULL);
                if (*name != '.' && g_file_test(inner, G_FILE_TEST_IS_DIR))
                    g_ptr_array_add(folders, g_steal_pointer(&inner));
            }
        }
    }
    return NULL;
}

/* Adds a folder for the first header that is missing and can be found. */
static bool add_missing(kb_draft *draft, const kb_project *project, const char *file,
                        const char *text, const GPtrArray *ancestors, GHashTable *searched)
{
    g_autoptr(kb_outline) outline = kb_outline_new(file, text, draft->language, project);
    g_autofree char *lines = kb_draft_lines(draft);
    if (draft->language == KB_LANGUAGE_CUDA && kb_outline_function(outline, "lerp") &&
        !strstr(lines, "-std="))
        kb_draft_add(draft, "C++20 has a lerp of its own", "flags -std=c++17");
    KB_EACH(kb_item, item, outline->items) {
        g_autofree char *name =
            item->kind == KB_ITEM_IMPORT
                ? kb_code_find("^\\s*#\\s*include\\s*([<\"][^>\"\\n]+)", item->text)
                : NULL;
        g_autofree char *system = name ? g_build_filename("/usr/include", name + 1, NULL) : NULL;
        if (!name || kb_code_has(COMPILERS_HEADER, name) ||
            g_file_test(system, G_FILE_TEST_EXISTS) ||
            g_hash_table_size(searched) == MAX_SEARCHES ||
            !g_hash_table_add(searched, g_strdup(name)))
            continue;
        g_autofree char *folder = find_folder(ancestors, name + 1),
                        *note = g_strconcat("for ", name + 1, NULL);
        if (folder) {
            add_folder(draft, folder, note);
            return true;
        }
    }
    return false;
}

static kb_project *project_of(const kb_draft *draft, const char *file, const char *text,
                              GError **error)
{
    g_autoptr(kb_project) project = kb_project_new();
    g_autofree char *folder = g_path_get_dirname(draft->path), *lines = kb_draft_lines(draft);
    g_free(project->home);
    project->home = g_canonicalize_filename(folder, NULL);
    g_autoptr(GPtrArray) directives = kb_directives_read("--line", lines, error);
    for (guint i = 0; directives && i < directives->len; i++) {
        if (!kb_project_read_line(project, directives->pdata[i], error))
            return NULL;
    }
    return directives && kb_project_gather(project, file, text, error) ? g_steal_pointer(&project)
                                                                       : NULL;
}

kb_project *kb_find_build(kb_draft *draft, const char *text, GError **error)
{
    g_autofree char *file = g_canonicalize_filename(draft->file, NULL);
    g_autoptr(GPtrArray) ancestors = ancestors_of(file);
    g_autoptr(GHashTable) searched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_flags(draft, file, text, ancestors);
    for (;;) {
        g_autoptr(kb_project) project = project_of(draft, file, text, error);
        if (!project || !add_missing(draft, project, file, text, ancestors, searched))
            return g_steal_pointer(&project);
    }
}
