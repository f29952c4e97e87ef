#include "profiler/process/launcher.h"

static bool complete_launcher(GStrvBuilder *builder, const char *line, GError **error)
{
    g_auto(GStrv) words = NULL;
    int count = 0;
    g_autoptr(GError) cause = NULL;
    if (!g_shell_parse_argv(line, &count, &words, &cause))
        return kb_fail(error, KB_ERROR_INPUT, "--launcher: %s", cause->message);
    g_autofree char *found = g_find_program_in_path(words[0]);
    if (!found)
        return kb_fail(error, KB_ERROR_MACHINE, "--launcher: there is no program `%s`", words[0]);
    g_strv_builder_addv(builder, (const char **)words);
    if (g_str_has_suffix(words[count - 1], "/kband"))
        return true;
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return false;
    g_strv_builder_add(builder, self);
    /* ssh hands its words to a shell and srun does not, so no quoting would suit both. */
    return g_regex_match_simple("^[\\w/.+@,:=-]+$", self, 0, 0) ||
           kb_fail(error, KB_ERROR_INPUT,
                   "a shell would misread the path %s; end --launcher with kband's path on the "
                   "judge's machine, quoted as the launcher needs",
                   self);
}

GPtrArray *kb_launchers_parse(const char *lines, GError **error)
{
    g_autoptr(GPtrArray) launchers = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_auto(GStrv) split = g_strsplit(lines ? lines : "", "\n", -1);
    for (GStrv line = split; *line; line++) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        if (!complete_launcher(builder, *line, error))
            return NULL;
        g_ptr_array_add(launchers, g_strv_builder_end(builder));
    }
    return g_steal_pointer(&launchers);
}
