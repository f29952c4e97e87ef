#include "agent/cli/trace.h"

#include <string.h>

static const char *status_of(const cJSON *verdict)
{
    static const struct {
        const char *verdict, *message, *status;
    } rows[] = {{"ok", "", "PASSED"},
                {"wrong", "it returns the wrong shape", "INCORRECT_SHAPE"},
                {"wrong", "it must return", "INCORRECT_SHAPE"},
                {"wrong", "it returns torch.", "INCORRECT_DTYPE"},
                {"wrong", "it ", "RUNTIME_ERROR"},
                {"wrong", "", "INCORRECT_NUMERICAL"},
                {"crash", "", "RUNTIME_ERROR"},
                {"timeout", "", "TIMEOUT"}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (strcmp(rows[i].verdict, kb_json_string(verdict, "verdict", "")) == 0 &&
            g_str_has_prefix(kb_json_string(verdict, "message", ""), rows[i].message))
            return rows[i].status;
    }
    return "COMPILE_ERROR";
}

static cJSON *evaluation_of(const cJSON *verdict, const cJSON *figures, const cJSON *device)
{
    cJSON *evaluation = cJSON_CreateObject();
    const char *status = status_of(verdict);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *timestamp = g_date_time_format_iso8601(now);
    cJSON_AddStringToObject(evaluation, "status", status);
    cJSON_AddStringToObject(evaluation, "timestamp", timestamp);
    cJSON_AddStringToObject(evaluation, "log", kb_json_string(verdict, "message", ""));
    cJSON *environment = cJSON_AddObjectToObject(evaluation, "environment");
    cJSON_AddStringToObject(environment, "hardware", kb_json_string(device, "name", ""));
    cJSON_AddStringToObject(cJSON_AddObjectToObject(environment, "libs"), "kband", KB_VERSION);
    if (figures || strcmp(status, "INCORRECT_NUMERICAL") == 0) {
        const cJSON *errors = figures ? figures : verdict;
        cJSON *correctness = cJSON_AddObjectToObject(evaluation, "correctness");
        cJSON_AddNumberToObject(correctness, "max_absolute_error",
                                kb_json_number(errors, "absolute_error", 0));
        cJSON_AddNumberToObject(correctness, "max_relative_error",
                                kb_json_number(errors, "relative_error", 0));
    }
    if (figures) {
        cJSON *performance = cJSON_AddObjectToObject(evaluation, "performance");
        cJSON_AddNumberToObject(performance, "latency_ms",
                                kb_json_number(figures, "time_us", 0) / 1e3);
        cJSON_AddNumberToObject(performance, "reference_latency_ms",
                                kb_json_number(figures, "baseline_us", 0) / 1e3);
        cJSON_AddNumberToObject(performance, "speedup_factor",
                                kb_json_number(figures, "speedup", 0));
    }
    return evaluation;
}

void kb_trace_append(GString *lines, const cJSON *task, const cJSON *device, const char *solution,
                     const cJSON *verdict)
{
    int index = 0;
    const cJSON *each = NULL, *cases = kb_json_get(task, "cases");
    cJSON_ArrayForEach(each, cases) {
        g_autoptr(cJSON) trace = cJSON_Duplicate(kb_json_get(each, "trace"), true);
        const cJSON *figures = cJSON_GetArrayItem(kb_json_get(verdict, "cases"), index++);
        cJSON_AddStringToObject(trace, "solution", solution);
        cJSON_AddItemToObject(trace, "evaluation", evaluation_of(verdict, figures, device));
        g_autofree char *line = kb_json_print(trace);
        g_string_append_printf(lines, "%s\n", line);
    }
}
