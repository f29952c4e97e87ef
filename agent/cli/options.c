#include "agent/cli/options.h"

#include "agent/run/policy.h"
#include "common/assets.h"
#include "common/ini.h"
#include "common/text.h"

#include <math.h>
#include <string.h>

enum { MAX_BUDGET = 100000, MAX_RUNS = 64, MAX_JUDGES = 64, MAX_SEEDS = 1000 };

static const struct row {
    const char *name, *placeholder; /* A switch has no placeholder. */
    enum { TEXT, WHOLE, SEED, DOLLARS, TIME, DEVICE, CHOICE } kind;
    int low, high;
    const char *help;
} rows[KB_OPTIONS] = {
    [KB_OPTION_BUDGET] = {"budget", "N", WHOLE, 0, MAX_BUDGET,
                          "Model replies for each problem in all, repairs included (20)"},
    [KB_OPTION_MODEL] = {"model", "PROVIDER/NAME", TEXT, 0, 0,
                         "Who writes rewrites; or command, files, none (none)"},
    [KB_OPTION_COMMAND] = {"command", "CMD", TEXT, 0, 0,
                           "For --model command: gets the prompt on stdin, prints the reply"},
    [KB_OPTION_EFFORT] = {"effort", "LEVEL", TEXT, 0, 0, "The model's reasoning effort"},
    [KB_OPTION_MAX_TOKENS] = {"max-tokens", "N", WHOLE, 0, G_MAXINT, "The cap on one reply"},
    [KB_OPTION_WIDTH] = {"width", "N", WHOLE, 1, KB_MAX_WIDTH,
                         "Requests in flight (4; 1 under --policy paper)"},
    [KB_OPTION_POLICY] = {"policy", "NAME", TEXT, 0, 0,
                          "default, paper, an ablation's name, or an .ini file"},
    [KB_OPTION_SEED] = {"seed", "N", SEED, 0, 0, "Seed of the search's choices (1)"},
    [KB_OPTION_OUT] = {"out", "PATH", TEXT, 0, 0, "Where the results go"},
    [KB_OPTION_MAX_COST] = {"max-cost", "USD", DOLLARS, 0, G_MAXINT,
                            "The cap on dollars in all, for each run or the daemon's queue (none)"},
    [KB_OPTION_MAX_TIME] = {"max-time", "TIME", TIME, 0, G_MAXINT,
                            "The same for time at work, such as 90s, 45m or 8h (none)"},
    [KB_OPTION_RUNS] = {"runs", "N", WHOLE, 1, MAX_RUNS, "Runs at work at once (16)"},
    [KB_OPTION_DEVICE] = {"device", "cuda:N|cpu|all", DEVICE, 0, 0,
                          "Where kernels run; may be a list (cpu or cuda:0; the daemon: all)"},
    [KB_OPTION_LAUNCHER] = {"launcher", "CMD", TEXT, 0, 0,
                            "Start judges through this, such as 'ssh gpu1'; may be repeated"},
    [KB_OPTION_JUDGES] = {"judges", "N", WHOLE, 1, MAX_JUDGES,
                          "Judges for each device and launcher (1)"},
    [KB_OPTION_JUDGE_TIMEOUT] = {"judge-timeout", "TIME", TIME, 2, G_MAXINT,
                                 "Replace a judge that is silent for so long (60s)"},
    [KB_OPTION_ON_END] = {"on-end", "CMD", TEXT, 0, 0,
                          "Run this when a run ends, with its JSON on stdin"},
    [KB_OPTION_DETACH] = {"detach", NULL, TEXT, 0, 0, "Go on in the background"},
    [KB_OPTION_UNTIL_EMPTY] = {"until-empty", NULL, TEXT, 0, 0, "Exit when no run can go on"},
    [KB_OPTION_STOP] = {"stop", NULL, TEXT, 0, 0, "Stop the daemon that is running"},
    [KB_OPTION_WATCH] = {"watch", NULL, TEXT, 0, 0, "Go on printing until the work is over"},
    [KB_OPTION_STEP] = {"step", "N", WHOLE, 1, G_MAXINT,
                        "Show this step's prompt, reply and verdict"},
    [KB_OPTION_LANGUAGE] = {"language", "cuda|triton", CHOICE, 0, 0,
                            "What rewrites are written in (the problem's language)"},
    [KB_OPTION_PYTHON] = {"python", "PATH", TEXT, 0, 0,
                          "The interpreter that has PyTorch (python3)"},
    [KB_OPTION_TF32] = {"tf32", "on|off|convolutions", CHOICE, 0, 0,
                        "Where PyTorch may use TF32 in a suite's task (convolutions)"},
    [KB_OPTION_TRACE] = {"trace", "FILE", TEXT, 0, 0,
                         "Write SOL-ExecBench or FlashInfer-Bench traces"},
    [KB_OPTION_EACH] = {"each", NULL, TEXT, 0, 0,
                        "Take every file as a problem, and judge its own kernel"},
    [KB_OPTION_TUNE] = {"tune", NULL, TEXT, 0, 0, "Also tune the knobs"},
    [KB_OPTION_THOROUGH] = {"thorough", NULL, TEXT, 0, 0,
                            "Time for longer, in a new process, and on sorted and repeated data"},
    [KB_OPTION_REPLAY] = {"replay", "SEED", SEED, 0, 0, "Use the inputs of an earlier verdict"},
    [KB_OPTION_HINT] = {"hint", "TEXT", TEXT, 0, 0, "Advice of your own, added to every prompt"},
    [KB_OPTION_ADD] = {"add", "FILE", TEXT, 0, 0, "Put your own edit on the frontier"},
    [KB_OPTION_POLICIES] = {"policies", "A,B", TEXT, 0, 0,
                            "The policies to compare, each with the first (default,paper)"},
    [KB_OPTION_SEEDS] = {"seeds", "N", WHOLE, 1, MAX_SEEDS, "Runs for each problem and policy (3)"},
    [KB_OPTION_VARY] = {"vary", "KEY=A,B", TEXT, 0, 0, "Compare values of one key of the policy"},
    [KB_OPTION_CSV] = {"csv", "FILE", TEXT, 0, 0, "Also write the figures for a spreadsheet"},
    [KB_OPTION_PAGE] = {"page", "FILE", TEXT, 0, 0, "Also write an HTML page"},
    [KB_OPTION_KERNEL] = {"kernel", "NAME", TEXT, 0, 0, "Which of the file's kernels to take"},
    [KB_OPTION_LINE] = {"line", "TEXT", TEXT, 0, 0,
                        "A kband: line of your own, such as 'case n=4096'; may be repeated"},
    [KB_OPTION_IN_PLACE] = {"in-place", NULL, TEXT, 0, 0, "Write the lines into the file itself"},
    [KB_OPTION_FORMAT] = {"format", "source|patch|torch|kernelbench|sol", CHOICE, 0, 0,
                          "What to write (source)"},
    [KB_OPTION_JSON] = {"json", NULL, TEXT, 0, 0, "Print one JSON object a line"},
};

kb_option_text kb_option_about(kb_option option)
{
    const struct row *row = &rows[option];
    return (kb_option_text){row->name, row->placeholder, row->help, row->kind == CHOICE};
}

void kb_options_free(kb_options *options)
{
    for (int i = 0; i < KB_OPTIONS; i++)
        g_free(options->values[i]);
    g_strfreev(options->operands);
    g_free(options);
}

int kb_option_int(const kb_options *options, kb_option option, int fallback)
{
    const char *value = options->values[option];
    return value ? (int)g_ascii_strtoll(value, NULL, 10) : fallback;
}

/* Reads "$2.50" or "1h 30m"; NAN for anything else. */
static double read_amount(const struct row *row, const char *text)
{
    static const char units[] = "smhd";
    static const double seconds[] = {1, 60, 3600, 86400};
    const char *form =
        row->kind == TIME ? "^(\\d+|(\\d*\\.?\\d+ *[smhd] *)+)$" : "^\\$?\\d*\\.?\\d+$";
    if (g_ascii_strcasecmp(text, "none") == 0 && row->low == 0)
        return INFINITY;
    if (!g_regex_match_simple(form, text, G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY, 0))
        return NAN;
    double amount = 0;
    for (char *rest = (char *)text + (*text == '$'); *rest; rest += strspn(rest, " smhdSMHD")) {
        double number = g_ascii_strtod(rest, &rest);
        char unit = g_ascii_tolower(rest[strspn(rest, " ")]);
        amount += number * (unit ? seconds[strchr(units, unit) - units] : 1);
    }
    return amount >= row->low && amount <= row->high ? amount : NAN;
}

double kb_option_number(const kb_options *options, kb_option option, double fallback)
{
    return options->values[option] ? read_amount(&rows[option], options->values[option]) : fallback;
}

static bool set(kb_options *options, kb_option option, const char *label, const char *value,
                GError **error)
{
    const struct row *row = &rows[option];
    int number = 0;
    bool on = *value;
    if ((!row->placeholder && !kb_ini_switch(label, value, &on, error)) ||
        (row->kind == WHOLE && !kb_ini_int(label, value, row->low, row->high, &number, error)))
        return false;
    if (row->kind == SEED && !g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, NULL, NULL))
        return kb_fail(error, KB_ERROR_INPUT, "%s must be a whole number, not `%s`", label, value);
    if (row->kind == DEVICE &&
        !g_regex_match_simple("^(all|((cpu|cuda(:\\d{1,3})?)(, *(?!$)|$))+)$", value,
                              G_REGEX_CASELESS, 0))
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s must be cuda:N, cpu, a list of those or all, not `%s`", label, value);
    if (row->kind == DOLLARS && isnan(read_amount(row, value)))
        return kb_fail(error, KB_ERROR_INPUT, "%s must be dollars, such as 2.50, or none, not `%s`",
                       label, value);
    if (row->kind == TIME && isnan(read_amount(row, value)))
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s must be a time of %ds or more, such as 90s, 45m or 8h, not `%s`", label,
                       row->low, value);
    g_autofree char *choices =
        row->kind == CHOICE ? g_strdup_printf("^(%s)$", row->placeholder) : NULL;
    if (choices && !g_regex_match_simple(choices, value, G_REGEX_CASELESS, 0))
        return kb_fail(error, KB_ERROR_INPUT, "%s must be %s, not `%s`", label, row->placeholder,
                       value);
    if (!on && row->placeholder)
        return kb_fail(error, KB_ERROR_INPUT, "%s needs a value", label);
    g_free(options->values[option]);
    char *kept = options->values[option] = on ? g_strdup(row->placeholder ? value : "on") : NULL;
    /* Keywords take any letter case: a device, and a model up to its own name. */
    for (; kept && (row->kind >= DEVICE || option == KB_OPTION_MODEL) && *kept && *kept != '/';
         kept++)
        *kept = g_ascii_tolower(*kept);
    return true;
}

static bool read_setting(void *options, G_GNUC_UNUSED const char *section, const char *key,
                         const char *value, GError **error)
{
    g_autofree char *plain = kb_ini_plain(value);
    for (kb_option i = 0; i < KB_OPTIONS; i++) {
        if (strcmp(rows[i].name, key) == 0)
            return set(options, i, key, g_strcmp0(rows[i].placeholder, "CMD") == 0 ? value : plain,
                       error);
    }
    return kb_fail(error, KB_ERROR_INPUT, "unknown option `%s`", key);
}

static bool read_file(kb_options *options, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autofree char *text = kb_text_read(path, error);
    return text && kb_ini_parse(path, text, read_setting, options, error);
}

static bool read_environment(kb_options *options, GError **error)
{
    for (kb_option i = 0; i < KB_OPTIONS; i++) {
        g_autofree char *upper = g_strdelimit(g_ascii_strup(rows[i].name, -1), "-", '_');
        g_autofree char *variable = g_strconcat("KBAND_", upper, NULL);
        const char *value = g_getenv(variable);
        if (value && *value && !set(options, i, variable, value, error))
            return false;
    }
    return true;
}

static bool read_flags(kb_options *options, char **arguments, guint64 taken, const kb_help *usage,
                       GError **error)
{
    GStrv texts[KB_OPTIONS] = {0};
    gboolean switches[KB_OPTIONS] = {0};
    GOptionEntry entries[KB_OPTIONS + 2] = {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                             &options->operands, NULL, usage->operands}};
    for (int i = 0, count = 1; i < KB_OPTIONS; i++) {
        const struct row *row = &rows[i];
        /* As file names, so that GLib converts no bytes. */
        if (taken >> i & 1)
            entries[count++] =
                (GOptionEntry){row->name,
                               0,
                               0,
                               row->placeholder ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
                               row->placeholder ? (void *)&texts[i] : (void *)&switches[i],
                               row->help,
                               row->placeholder};
    }
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, usage->examples);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) copy = g_strdupv(arguments);
    g_autoptr(GError) cause = NULL;
    bool read =
        g_option_context_parse_strv(context, &copy, &cause) ||
        kb_fail(error, KB_ERROR_INPUT, "%s; see `kband %s --help`", cause->message, arguments[0]);
    for (kb_option i = 0; i < KB_OPTIONS; i++) {
        g_autofree char *label = g_strconcat("--", rows[i].name, NULL);
        g_auto(GStrv) given = texts[i];
        /* Launchers and lines add up, a line each. Of any other flag the last one counts. */
        g_autofree char *text =
            !given ? NULL
                   : g_strjoinv("\n", given + (i == KB_OPTION_LAUNCHER || i == KB_OPTION_LINE
                                                   ? 0
                                                   : g_strv_length(given) - 1));
        options->from_flag[i] = text || switches[i];
        read =
            read && (!options->from_flag[i] || set(options, i, label, text ? text : "on", error));
    }
    if (!options->operands)
        options->operands = g_new0(char *, 1);
    return read;
}

kb_options *kb_options_parse(char **arguments, guint64 taken, const kb_help *usage, GError **error)
{
    g_autoptr(kb_options) options = g_new0(kb_options, 1);
    g_autofree char *folder = kb_config_folder();
    g_autofree char *user_file = g_build_filename(folder, "kband.ini", NULL);
    bool read = kb_ini_parse("defaults.ini", kb_asset("config/defaults.ini"), read_setting, options,
                             error) &&
                read_file(options, user_file, error) && read_file(options, "kband.ini", error) &&
                read_environment(options, error) &&
                read_flags(options, arguments, taken, usage, error);
    return read ? g_steal_pointer(&options) : NULL;
}
