#include "agent/gate/tree.h"

#include "agent/gate/output.h"
#include "agent/model/command.h"
#include "agent/model/model.h"

enum { TIME_LIMIT_S = 3600, QUOTED_LINES = 12, QUOTED_BYTES = 1500, READ_BYTES = 2 << 20 };

void kb_tree_free(kb_tree *tree)
{
    kb_folder_free(tree->folder);
    g_free(tree->top);
    g_free(tree->home);
    g_free(tree);
}

/* History is not needed, and a Python environment is large and bound to its place. */
#define COPY                                                                                       \
    "set -e; mkdir \"$2\"; cd \"$1\"; for each in * .[!.]* ..?*; do "                              \
    "if [ -f \"$each/pyvenv.cfg\" ]; then ln -s \"$1/$each\" \"$2\"; "                             \
    "elif [ \"$each\" != .git ] && [ -e \"$each\" ]; then cp -a --reflink=auto -- \"$each\" "      \
    "\"$2\"; fi; done"

/* The arguments end with NULL, and are "$1" and so on. */
static bool run_script(const char *script, const char *const *arguments, GString *output,
                       GCancellable *cancel, GError **error)
{
    g_autoptr(GString) line = g_string_new("set --");
    for (; *arguments; arguments++) {
        g_autofree char *quoted = g_shell_quote(*arguments);
        g_string_append_printf(line, " %s", quoted);
    }
    g_string_append_printf(line, "; %s", script);
    return kb_command_run(line->str, "", output, cancel, error);
}

kb_tree *kb_tree_copy(const char *root, const char *home, GCancellable *cancel, GError **error)
{
    kb_folder *folder = kb_folder_new(error);
    if (!folder)
        return NULL;
    g_autoptr(kb_tree) tree = g_new(kb_tree, 1);
    char *top = g_build_filename(folder->path, "tree", NULL);
    *tree = (kb_tree){folder, top, g_build_filename(top, home + strlen(root), NULL), cancel};
    g_autoptr(GString) output = g_string_new(NULL);
    if (run_script(COPY, (const char *const[]){root, top, NULL}, output, cancel, error))
        return g_steal_pointer(&tree);
    g_prefix_error(error, "cannot copy %s (a `gate root` line can name a smaller part): cp ", root);
    return NULL;
}

bool kb_tree_run(const kb_tree *tree, const kb_gate_line *line, char **output, GError **error)
{
    g_auto(GStrv) keys = kb_model_keys_present();
    g_autofree char *names = g_strjoinv(" ", keys);
    /* Through files, since a test suite may print without end. The status comes first. */
    g_autofree char *script = g_strdup_printf(
        "cd \"$1\" || exit; unset KBAND_COMMAND %s; export PYTHONDONTWRITEBYTECODE=1; "
        "timeout --foreground -k 5 %d /bin/sh -c \"$3\" >\"$2/out\" 2>\"$2/log\"; echo $?; "
        "cat \"$2/out\" \"$2/log\" | tail -n %d | tail -c %d | tr -d '\\0'; printf '\\0'; "
        "tail -c %d \"$2/out\" | tr -d '\\0'",
        names, TIME_LIMIT_S, QUOTED_LINES, QUOTED_BYTES, READ_BYTES);
    g_autoptr(GString) printed = g_string_new(NULL);
    if (!run_script(script,
                    (const char *const[]){tree->home, tree->folder->path, line->command, NULL},
                    printed, tree->cancel, error))
        return false;
    char *last = NULL;
    gint64 status = g_ascii_strtoll(printed->str, &last, 10);
    if (output)
        *output = g_strdup(printed->str + strlen(printed->str) + 1);
    g_autofree char *quoted = g_strchomp(g_utf8_make_valid(last, -1));
    return status == 0 || kb_fail(error, KB_ERROR_WRONG, "`%s` exited with %d%s%s", line->command,
                                  (int)status, *quoted ? ":" : "", quoted);
}

cJSON *kb_tree_figures(const kb_tree *tree, const kb_gate_line *line, GError **error)
{
    g_autofree char *output = NULL;
    g_autoptr(cJSON) figures =
        kb_tree_run(tree, line, &output, error) ? kb_output_figures(output) : NULL;
    if (!figures || figures->child)
        return g_steal_pointer(&figures);
    g_set_error(error, KB_ERROR, KB_ERROR_WRONG, "`%s` prints no figure, such as name=1.5",
                line->command);
    return NULL;
}
