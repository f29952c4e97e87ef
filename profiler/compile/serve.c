#include "common/each.h"
#include "profiler/compile/compiler.h"
#include "profiler/process/confine.h"
#include "profiler/process/worker.h"

#include <errno.h>
#include <unistd.h>

enum { ERRORS_SHOWN = 6, LINES_PER_ERROR = 4, MAX_LINE_BYTES = 300, MAX_LOG_LINES = 2000 };

/* Only a prefix's tool folders: /usr/src and the like may hold the user's own files. */
static bool confine(const GPtrArray *prefixes, const char *folder, GError **error)
{
    static const char *const parts[] = {"bin",
                                        "lib",
                                        "lib64",
                                        "libexec",
                                        "include",
                                        "targets",
                                        "nvvm",
                                        "x86_64-conda-linux-gnu",
                                        "aarch64-conda-linux-gnu"};
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_strv_builder_add_many(paths, "/etc/ld.so.cache", "/proc/cpuinfo", "/dev/urandom", NULL);
    KB_EACH(char, prefix, prefixes) {
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            g_autofree char *path = g_build_filename(prefix, parts[i], NULL);
            g_strv_builder_add(paths, path);
        }
    }
    g_auto(GStrv) readable = g_strv_builder_end(paths);
    kb_confine_resources();
    return kb_confine_files((const char *const *)readable,
                            (const char *const[]){folder, "/dev/null", NULL}, error) &&
           kb_confine_network(false, error);
}

static bool handle_open(void *state, const kb_message *request, kb_message *reply, GError **error)
{
    const kb_backend *backend =
        kb_backend_find(kb_json_string(request->head, "backend", ""), error);
    if (!backend)
        return false;
    *(const kb_compiler_ops **)state = backend->compiler;
    const char *folder = kb_json_string(request->head, "folder", "");
    if (chdir(folder) != 0)
        return kb_fail(error, KB_ERROR_MACHINE, "no folder to compile in: %s", g_strerror(errno));
    g_setenv("TMPDIR", folder, true);

    g_autoptr(GPtrArray) prefixes = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *prefix = (const char *const[]){"/", "/usr", "/usr/local", NULL};
         *prefix; prefix++)
        g_ptr_array_add(prefixes, g_strdup(*prefix));
    g_autofree char *version = NULL;
    if (!backend->compiler->open(prefixes, &version, error))
        return false;
    cJSON_AddStringToObject(reply->head, "version", version);
    return confine(prefixes, folder, error);
}

#define ERROR_LINE "error( #\\d+(-D)?)? *:|fatal *:|Error:|undefined ref"
/* Echoes of an earlier error in the code that kband adds. */
#define FOLLOW_ON "__nv_name_map|kband_|parameters\\.h"
/* gcc quotes the wrong line after a `#line`. */
#define GCC_QUOTATION "^ *\\d* \\|"

static bool matches(const char *pattern, const char *line)
{
    return g_regex_match_simple(pattern, line, G_REGEX_RAW, 0);
}

/* The first errors, each with the indented lines that explain it. */
static char *shorten_log(const char *log)
{
    g_auto(GStrv) lines = g_strsplit_set(log, "\n", MAX_LOG_LINES);
    g_autoptr(GString) kept = g_string_new(NULL);
    int errors = 0, lines_left = 0;
    for (char **line = lines; *line; line++) {
        if (errors && matches(FOLLOW_ON, *line))
            lines_left = 0;
        else if (**line != ' ')
            lines_left =
                matches(ERROR_LINE, *line) && errors++ < ERRORS_SHOWN ? LINES_PER_ERROR : 0;
        if (lines_left-- > 0 && !matches(GCC_QUOTATION, *line))
            g_string_append_printf(kept, "%.*s\n", MAX_LINE_BYTES, *line);
    }
    if (errors > ERRORS_SHOWN)
        g_string_append_printf(kept, "and %d more errors", errors - ERRORS_SHOWN);
    if (!errors)
        g_string_append_printf(kept, "%.*s", MAX_LINE_BYTES * LINES_PER_ERROR, log);
    return g_strchomp(g_utf8_make_valid(kept->str, -1));
}

static bool handle_compile(void *state, const kb_message *request, kb_message *reply,
                           GError **error)
{
    const kb_compiler_ops *ops = *(const kb_compiler_ops **)state;
    g_autoptr(GError) cause = NULL;
    reply->body = ops->compile(kb_json_get(request->head, "unit"),
                               cJSON_AddArrayToObject(reply->head, "functions"), &cause);
    if (reply->body)
        return true;
    /* A full disk is not the source's fault. */
    if (kb_error_code_of(cause) != KB_ERROR_COMPILE || strstr(cause->message, g_strerror(ENOSPC)))
        return kb_fail(error, KB_ERROR_MACHINE, "cannot compile: %.1000s", cause->message);
    g_autofree char *errors = shorten_log(cause->message);
    return kb_fail(error, KB_ERROR_COMPILE, "%s", errors);
}

void kb_compiler_serve(kb_channel *channel)
{
    static const kb_handler handlers[] = {{"open", handle_open}, {"compile", handle_compile}, {0}};
    const kb_compiler_ops *ops = NULL;
    kb_serve(channel, handlers, (void *)&ops, 0);
}
