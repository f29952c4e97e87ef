#include "agent/cli/commands.h"
#include "agent/cli/output.h"
#include "agent/cli/signals.h"
#include "profiler/internal.h"

#include <locale.h>
#include <string.h>

/* It outlives the command, as does the thread that fires it. */
static GCancellable *interruption;

static int run_command(const kb_command_row *command, char **arguments)
{
    g_autofree char *title = g_strconcat("kband ", command->name, NULL);
    g_set_prgname(title);
    g_autoptr(GError) error = NULL;
    g_autofree char *examples = kb_help_examples(command);
    g_autoptr(kb_options) options =
        kb_options_parse(arguments, command->options | KB_TAKES(JSON),
                         &(kb_help){command->operands, command->summary, examples}, &error);
    interruption = g_cancellable_new();
    /* The daemon may have to fork first. */
    if (command->run != kb_command_daemon)
        kb_catch_signals(interruption);
    kb_session session = {.options = options, .cancel = interruption};
    if (!options || !command->run(&session, &error))
        kb_session_report(&session, error);
    kb_session_clear(&session);
    return session.status;
}

int main(int argc, char **argv)
{
    if (kb_internal_main(argc, argv))
        return 0;
    /* For GLib's help text. Numbers keep the C locale, which JSON and compilers need. */
    setlocale(LC_CTYPE, "");
    const char *word = argc > 1 ? argv[1] : "";
    bool for_help = strcmp(word, "help") == 0 && argc > 2;
    for (const kb_command_row *command = kb_commands; command->name; command++) {
        if (strcmp(for_help ? argv[2] : word, command->name) == 0)
            return run_command(command, for_help ? (char *[]){argv[2], "--help", NULL} : argv + 1);
    }
    if (strcmp(word, "--version") == 0) {
        kb_print("kband " KB_VERSION);
        return 0;
    }
    bool asked = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
    if (!asked && *word)
        kb_note("kband: unknown command `%s`", word);
    kb_help_list(asked ? kb_print : kb_note);
    return asked ? 0 : KB_EXIT_BAD_INPUT;
}
