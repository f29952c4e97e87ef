/* Help, the man page and completion, all from the tables of commands and options. */

#include "agent/cli/commands.h"
#include "agent/cli/output.h"
#include "profiler/source/code.h"

void kb_help_list(void (*print)(const char *format, ...))
{
    print("Usage: kband COMMAND [OPTION...]\n");
    for (const kb_command_row *command = kb_commands; command->name; command++)
        print("  %-10s  %s", command->name, command->summary);
    print("\n`kband COMMAND --help` lists a command's options, with examples.");
}

char *kb_help_examples(const kb_command_row *command)
{
    GString *text = g_string_new("Examples:");
    for (const char *const *example = command->examples; *example; example++)
        g_string_append_printf(text, "\n  kband %s %s", command->name, *example);
    return g_string_free(text, false);
}

static char *flags_of(const kb_command_row *command)
{
    GString *flags = g_string_new("--json");
    for (kb_option option = 0; option < KB_OPTIONS; option++) {
        if (command->options >> option & 1)
            g_string_append_printf(flags, " --%s", kb_option_about(option).name);
    }
    return g_string_free(flags, false);
}

/* Else roff would set hyphens and quotes that cannot be pasted into a shell. */
static void print_roff(const GString *page)
{
    g_autofree char *dashed = kb_code_replace("-", page->str, "\\\\-");
    g_autofree char *quoted = kb_code_replace("'", dashed, "\\\\(aq");
    kb_print("%s", quoted);
}

bool kb_command_manual(G_GNUC_UNUSED kb_session *session, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GString) page = g_string_new(
        ".TH KBAND 1 \"\" \"kband " KB_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
        "kband - make GPU kernels faster\n.SH SYNOPSIS\n.B kband\n\\fICOMMAND\\fR "
        "[\\fIOPTION\\fR...]\n"
        ".SH DESCRIPTION\nA bandit picks a strategy that the profiled bottleneck leaves open, a "
        "language model rewrites the kernel, and a judge checks and times the result. A "
        "\\fIPROBLEM\\fR is a CUDA, C or Python file with \\fBkband:\\fR comment lines, and a "
        "\\fIRUN\\fR is a folder. The whole manual is installed in \\fIshare/doc/kband\\fR.\n"
        ".SH COMMANDS\n");
    for (const kb_command_row *command = kb_commands; command->name; command++) {
        g_autofree char *flags = flags_of(command), *examples = kb_help_examples(command);
        g_string_append_printf(page, ".TP\n\\fB%s\\fR %s\n%s\nOptions: %s\n.nf\n%s\n.fi\n",
                               command->name, command->operands, command->summary, flags, examples);
    }
    g_string_append(page, ".SH OPTIONS\n");
    for (kb_option option = 0; option < KB_OPTIONS; option++) {
        kb_option_text text = kb_option_about(option);
        g_string_append_printf(page, ".TP\n\\fB--%s\\fR %s\n%s\n", text.name,
                               text.placeholder ? text.placeholder : "", text.help);
    }
    g_string_append(
        page, ".SH SETTINGS\nAn option can also be set as \\fBKBAND_BUDGET=40\\fR or, in "
              "\\fIkband.ini\\fR, as \\fBbudget = 40\\fR. Flags beat the environment, which "
              "beats \\fIkband.ini\\fR in this folder, which beats the one in "
              "\\fI$XDG_CONFIG_HOME/kband\\fR. \\fBKBAND_HOME\\fR keeps the queue and what is "
              "learned across runs.\n.SH EXIT STATUS\n0 when done or waiting; 1 when a "
              "candidate or a gate is rejected; 2 for bad usage or a bad problem; 3 when the "
              "machine or a service is not usable.");
    print_roff(page);
    return true;
}

bool kb_command_completion(G_GNUC_UNUSED kb_session *session, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    kb_print("# Completion for kband. In zsh, run `autoload bashcompinit; bashcompinit` first.\n"
             "_kband() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
             "    [[ $word == -* ]] && case ${COMP_WORDS[1]} in");
    for (const kb_command_row *command = kb_commands; command->name; command++) {
        g_autofree char *flags = flags_of(command);
        kb_print("    %s) choices='--help %s' ;;", command->name, flags);
        g_string_append_printf(names, "%s ", command->name);
    }
    kb_print("    esac\n    case ${COMP_WORDS[COMP_CWORD - 1]} in");
    for (kb_option option = 0; option < KB_OPTIONS; option++) {
        kb_option_text text = kb_option_about(option);
        g_autofree char *values =
            text.is_choice ? kb_code_replace("\\|", text.placeholder, " ") : NULL;
        if (values)
            kb_print("    --%s) choices='%s' ;;", text.name, values);
    }
    kb_print("    esac\n    ((COMP_CWORD == 1)) && choices='%s--help --version'\n"
             "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\n"
             "complete -o default -F _kband kband",
             names->str);
    return true;
}
