#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "agent/cli/signals.h"
#include "profiler/internal.h"

#include <locale.h>
#include <string.h>

#define MODEL_OPTIONS                                                                              \
    (KB_TAKES(BUDGET) | KB_TAKES(MODEL) | KB_TAKES(COMMAND) | KB_TAKES(EFFORT) |                   \
     KB_TAKES(MAX_TOKENS) | KB_TAKES(WIDTH) | KB_TAKES(HINT) | CAP_OPTIONS)
#define CAP_OPTIONS (KB_TAKES(MAX_COST) | KB_TAKES(MAX_TIME))
#define NEW_RUN_OPTIONS                                                                            \
    (MODEL_OPTIONS | KB_TAKES(POLICY) | KB_TAKES(SEED) | KB_TAKES(OUT) | KB_TAKES(LANGUAGE) |      \
     KB_TAKES(TF32))
#define JUDGE_OPTIONS                                                                              \
    (KB_TAKES(DEVICE) | KB_TAKES(LAUNCHER) | KB_TAKES(JUDGE_TIMEOUT) | KB_TAKES(PYTHON))
#define SCHEDULER_OPTIONS (JUDGE_OPTIONS | KB_TAKES(JUDGES) | KB_TAKES(RUNS))

static const struct command {
    const char *name, *operands, *summary;
    guint64 options;
    bool (*run)(kb_session *session, GError **error);
} commands[] = {
    {"optimize", "[PROBLEM...]",
     "Make kernels faster: those named, else those here, else an example.",
     NEW_RUN_OPTIONS | SCHEDULER_OPTIONS, kb_command_optimize},
    {"resume", "RUN...", "Go on with stopped or waiting runs; --budget extends them.",
     MODEL_OPTIONS | SCHEDULER_OPTIONS | KB_TAKES(ADD), kb_command_resume},
    {"daemon", "", "Work through the queue, on every GPU.",
     SCHEDULER_OPTIONS | CAP_OPTIONS | KB_TAKES(COMMAND) | KB_TAKES(ON_END) | KB_TAKES(DETACH) |
         KB_TAKES(UNTIL_EMPTY) | KB_TAKES(STOP),
     kb_command_daemon},
    {"submit", "[PROBLEM...|RUN...]", "Queue problems for the daemon, or queue stopped runs again.",
     NEW_RUN_OPTIONS | JUDGE_OPTIONS, kb_command_submit},
    {"status", "[RUN...]", "Say where runs stand: those named, else the queue's.", KB_TAKES(WATCH),
     kb_command_status},
    {"logs", "RUN", "Show what happened in a run.", KB_TAKES(WATCH) | KB_TAKES(STEP),
     kb_command_logs},
    {"cancel", "RUN...", "Stop runs, keeping their best so far.", 0, kb_command_cancel},
    {"judge", "PROBLEM [CANDIDATE...]", "Check and time candidates, with no model.",
     JUDGE_OPTIONS | KB_TAKES(TUNE) | KB_TAKES(THOROUGH) | KB_TAKES(REPLAY) | KB_TAKES(TF32) |
         KB_TAKES(TRACE) | KB_TAKES(EACH),
     kb_command_judge},
    {"profile", "PROBLEM [CANDIDATE]", "Name a kernel's bottleneck and its distance to the floor.",
     JUDGE_OPTIONS | KB_TAKES(POLICY) | KB_TAKES(TF32), kb_command_profile},
    {"report", "RUN...", "Write one HTML page on runs, finished or not.", KB_TAKES(OUT),
     kb_command_report},
    {"score", "RUN...", "Sum up a set of runs as the public suites do.", 0, kb_command_score},
    {"ablate", "PROBLEM...", "Compare policies on equal terms.",
     NEW_RUN_OPTIONS | SCHEDULER_OPTIONS | KB_TAKES(POLICIES) | KB_TAKES(SEEDS) | KB_TAKES(VARY) |
         KB_TAKES(CSV) | KB_TAKES(PAGE),
     kb_command_ablate},
    {"mcp", "", "Serve a coding agent over stdio, so that it can be the model.",
     JUDGE_OPTIONS | KB_TAKES(BUDGET) | KB_TAKES(WIDTH) | KB_TAKES(POLICY) | KB_TAKES(SEED) |
         KB_TAKES(OUT) | KB_TAKES(LANGUAGE) | KB_TAKES(TF32),
     kb_command_mcp},
    {"doctor", "", "Say what is missing on this machine, and how to fix it.",
     JUDGE_OPTIONS | KB_TAKES(MODEL) | KB_TAKES(COMMAND), kb_command_doctor},
};

static void print_usage(void (*print)(const char *format, ...))
{
    print("Usage: kband COMMAND [OPTION...]\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        print("  %-9s %s", commands[i].name, commands[i].summary);
    print("\n`kband COMMAND --help` lists a command's options.");
}

/* It outlives the command, as does the thread that fires it. */
static GCancellable *interruption;

static int run_command(const struct command *command, char **arguments)
{
    g_autofree char *title = g_strconcat("kband ", command->name, NULL);
    g_set_prgname(title);
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_options) options = kb_options_parse(arguments, command->options | KB_TAKES(JSON),
                                                     command->operands, command->summary, &error);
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
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(word, commands[i].name) == 0)
            return run_command(&commands[i], argv + 1);
    }
    if (strcmp(word, "--version") == 0) {
        kb_print("kband " KB_VERSION);
        return 0;
    }
    bool asked = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
    if (!asked && *word)
        kb_note("kband: unknown command `%s`", word);
    print_usage(asked ? kb_print : kb_note);
    return asked ? 0 : KB_EXIT_BAD_INPUT;
}
