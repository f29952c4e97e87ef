#include "agent/cli/output.h"

#include "common/text.h"
#include "profiler/judge/judge.h"
#include "strategies/diagnosis.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static GMutex mutex;
static char *live_line;
static const kb_listener *listener;

#define LOCK G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex)

void kb_output_divert(const kb_listener *to)
{
    LOCK;
    listener = to;
}

/* Takes the live line away, runs the output, and draws it again. */
static void put_line(FILE *stream, const char *line)
{
    LOCK;
    if (listener)
        listener->hear(listener->context, stream == stdout ? KB_LINE_RESULT : KB_LINE_NOTE, line);
    if (listener && stream == stdout)
        return;
    if (live_line)
        fputs(ERASE_LINE, stderr);
    fprintf(stream, "%s\n", line);
    fflush(stream);
    if (live_line)
        fputs(live_line, stderr);
}

G_GNUC_PRINTF(2, 0) static void put_formatted(FILE *stream, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *printable = kb_text_printable(text);
    put_line(stream, printable);
}

void kb_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_formatted(stdout, format, arguments);
    va_end(arguments);
}

void kb_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_formatted(stderr, format, arguments);
    va_end(arguments);
}

void kb_print_json(const cJSON *json)
{
    g_autofree char *line = kb_json_print(json);
    kb_print("%s", line);
}

void kb_status(const char *text)
{
    LOCK;
    if (listener && text)
        listener->hear(listener->context, KB_LINE_LIVE, text);
    struct winsize size;
    if (listener || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 ||
        g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;
    g_autofree char *printable = text ? kb_text_printable(text) : NULL;
    g_free(live_line);
    /* A line that wrapped could not be erased. */
    glong width = size.ws_col ? size.ws_col - 1 : 79;
    live_line =
        text ? g_utf8_substring(printable, 0, MIN(g_utf8_strlen(printable, -1), width)) : NULL;
    fprintf(stderr, ERASE_LINE "%s", live_line ? live_line : "");
}

bool kb_check_destination(const char *path, const char *flag, GError **error)
{
    struct stat status;
    return lstat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           kb_fail(error, KB_ERROR_INPUT, "%s is not a plain file; name one with %s", path, flag);
}

char *kb_shell_word(const char *text)
{
    return g_regex_match_simple("^[\\w./:@+=-]+$", text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0)
               ? g_strdup(text)
               : g_shell_quote(text);
}

char *kb_describe_speed(const cJSON *figures)
{
    double time_us = kb_json_number(figures, "time_us", NAN);
    double low = kb_json_number(figures, "speedup_low", NAN);
    double high = kb_json_number(figures, "speedup_high", NAN);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.2f×", kb_json_number(figures, "speedup", NAN));
    if (low < high)
        g_string_append_printf(text, " (95%%: %.3f–%.3f)", low, high);
    g_string_append_printf(text, ", %s against %s, at %.0f%% of the floor%s",
                           kb_label_time(time_us).text,
                           kb_label_time(kb_json_number(figures, "baseline_us", NAN)).text,
                           100 * kb_json_number(figures, "floor_us", NAN) / time_us,
                           kb_json_bool(figures, "memory_only_floor") ? " (memory only)" : "");
    return g_string_free(text, false);
}

/* Timings on other data are brief, so only a clear loss is called one. */
#define LOSS_ON_OTHER_DATA 0.95

static bool print_obstacle(const cJSON *figures)
{
    bool plain = cJSON_IsFalse(kb_json_get(figures, "captured"));
    if (plain)
        kb_print(
            "  both timed as plain calls, Python included, since one could not be recorded: %s",
            kb_json_string(figures, "obstacle", "cause unknown"));
    return plain;
}

static void print_python_details(const cJSON *verdict)
{
    const cJSON *cases = kb_json_get(verdict, "cases"), *each = NULL;
    g_autofree char *kernels =
        kb_describe_kernels(cJSON_GetArrayItem(cases, kb_heaviest_case(verdict)));
    if (kernels)
        kb_print("  time went to: %s", kernels);
    cJSON_ArrayForEach(each, cases) {
        if (print_obstacle(each))
            break;
    }
    const cJSON *rivals = kb_json_get(verdict, "rivals");
    cJSON_ArrayForEach(each, rivals) {
        const char *name = kb_json_string(each, "name", "");
        if (kb_json_get(each, "speedup"))
            kb_print("  against %s: %.2f× (%s)", name, kb_json_number(each, "speedup", 0),
                     kb_label_time(kb_json_number(each, "time_us", 0)).text);
        else
            kb_print("  not timed against %s: %s", name, kb_json_string(each, "message", ""));
        print_obstacle(each);
    }
    if (kb_json_get(verdict, "tf32"))
        kb_print("  TF32: %s", kb_json_string(verdict, "tf32", ""));
}

void kb_print_details(const cJSON *verdict)
{
    const cJSON *figures = NULL, *cases = kb_json_get(verdict, "cases");
    double worst = INFINITY, scratch_bytes = 0;
    cJSON_ArrayForEach(figures, cases) {
        worst = MIN(worst, kb_json_number(figures, "speedup", 0));
        scratch_bytes = MAX(scratch_bytes, kb_json_number(figures, "scratch_bytes", 0));
    }
    cJSON_ArrayForEach(figures, cases) {
        const char *knobs = kb_json_string(figures, "knobs", "");
        g_autofree char *speed = kb_describe_speed(figures);
        if (cJSON_GetArraySize(cases) > 1)
            kb_print("  %s: %s%s%s%s", kb_json_string(figures, "shape", ""), speed,
                     *knobs ? "; " : "", knobs,
                     kb_json_number(figures, "speedup", 0) == worst ? " (the worst case)" : "");
        else if (*knobs)
            kb_print("  knobs: %s", knobs);
    }
    print_python_details(verdict);
    if (scratch_bytes > 0) {
        g_autofree char *size = g_format_size((guint64)scratch_bytes);
        kb_print("  needs %s of scratch", size);
    }
    double largest_error = kb_json_number(verdict, "error", 0);
    if (largest_error > 1)
        kb_print("  its largest error is %.1f times the tolerance, on inputs where rounding moves "
                 "the reference too",
                 largest_error);
    else if (kb_verdict_is_marginal(verdict))
        kb_print("  its largest error is %.2f of the tolerance, so other inputs may fail",
                 largest_error);
    const cJSON *other = NULL, *other_data = kb_json_get(verdict, "other_data");
    cJSON_ArrayForEach(other, other_data) {
        if (other->valuedouble < LOSS_ON_OTHER_DATA)
            kb_print("  slower than the baseline on %s data: %.2f×", other->string,
                     other->valuedouble);
    }
    if (*kb_json_string(verdict, "message", ""))
        kb_print("  %s", kb_json_string(verdict, "message", ""));
}
