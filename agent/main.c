#include "agent/cli/output.h"
#include "agent/cli/session.h"
#include "profiler/internal.h"

#include <locale.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define MODEL_OPTIONS                                                                              \
    (KB_TAKES(BUDGET) | KB_TAKES(MODEL) | KB_TAKES(COMMAND) | KB_TAKES(EFFORT) |                   \
     KB_TAKES(MAX_TOKENS) | KB_TAKES(WIDTH))
#define COMMON_OPTIONS (KB_TAKES(DEVICE) | KB_TAKES(PYTHON) | KB_TAKES(JSON))

static const struct command {
    const char *name, *operands, *summary;
    unsigned options;
    bool (*run)(kb_session *session, GError **error);
} commands[] = {
    {"optimize", "[PROBLEM...]",
     "Make kernels faster: those named, else those here, else an example.",
     MODEL_OPTIONS | KB_TAKES(POLICY) | KB_TAKES(SEED) | KB_TAKES(OUT) | KB_TAKES(LANGUAGE) |
         KB_TAKES(TF32),
     kb_command_optimize},
    {"resume", "RUN...", "Go on with stopped or waiting runs; --budget extends them.",
     MODEL_OPTIONS, kb_command_resume},
    {"judge", "PROBLEM [CANDIDATE...]", "Check and time candidates, with no model.",
     KB_TAKES(TUNE) | KB_TAKES(THOROUGH) | KB_TAKES(REPLAY) | KB_TAKES(TF32) | KB_TAKES(TRACE) |
         KB_TAKES(EACH),
     kb_command_judge},
    {"profile", "PROBLEM [CANDIDATE]", "Name a kernel's bottleneck and its distance to the floor.",
     KB_TAKES(POLICY) | KB_TAKES(TF32), kb_command_profile},
    {"report", "RUN...", "Write one HTML page on runs, finished or not.", KB_TAKES(OUT),
     kb_command_report},
    {"doctor", "", "Say what is missing on this machine, and how to fix it.",
     KB_TAKES(MODEL) | KB_TAKES(COMMAND), kb_command_doctor},
};

static void print_usage(void (*print)(const char *format, ...))
{
    print("Usage: kband COMMAND [OPTION...]\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        print("  %-9s %s", commands[i].name, commands[i].summary);
    print("\n`kband COMMAND --help` lists a command's options.");
}

static GCancellable *interruption;

/* The handler only posts: cancelling takes locks, so a thread does that. */
static sem_t signalled;

static void on_signal(G_GNUC_UNUSED int number)
{
    sem_post(&signalled);
}

static void *await_signal(G_GNUC_UNUSED void *data)
{
    TEMP_FAILURE_RETRY(sem_wait(&signalled));
    g_cancellable_cancel(interruption);
    return NULL;
}

/* The first signal stops cleanly; a second of its kind kills, which loses nothing either. */
static void catch_signals(void)
{
    interruption = g_cancellable_new();
    sem_init(&signalled, 0, 0);
    g_thread_unref(g_thread_new("signals", await_signal, NULL));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int run_command(const struct command *command, char **arguments)
{
    g_autofree char *title = g_strconcat("kband ", command->name, NULL);
    g_set_prgname(title);
    g_autoptr(GError) error = NULL;
    g_autoptr(kb_options) options = kb_options_parse(arguments, command->options | COMMON_OPTIONS,
                                                     command->operands, command->summary, &error);
    if (options && options->values[KB_OPTION_PYTHON])
        g_setenv("KBAND_PYTHON", options->values[KB_OPTION_PYTHON], true);
    catch_signals();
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
