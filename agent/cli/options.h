#pragma once

#include "common/error.h"

typedef enum {
    KB_OPTION_BUDGET,
    KB_OPTION_MODEL,
    KB_OPTION_COMMAND,
    KB_OPTION_EFFORT,
    KB_OPTION_MAX_TOKENS,
    KB_OPTION_WIDTH,
    KB_OPTION_POLICY,
    KB_OPTION_SEED,
    KB_OPTION_OUT,
    KB_OPTION_MAX_COST,
    KB_OPTION_MAX_TIME,
    KB_OPTION_RUNS,
    KB_OPTION_DEVICE,
    KB_OPTION_LANGUAGE,
    KB_OPTION_PYTHON,
    KB_OPTION_TF32,
    KB_OPTION_TRACE,
    KB_OPTION_EACH,
    KB_OPTION_LAUNCHER,
    KB_OPTION_JUDGES,
    KB_OPTION_JUDGE_TIMEOUT,
    KB_OPTION_ON_END,
    KB_OPTION_DETACH,
    KB_OPTION_UNTIL_EMPTY,
    KB_OPTION_STOP,
    KB_OPTION_WATCH,
    KB_OPTION_STEP,
    KB_OPTION_TUNE,
    KB_OPTION_THOROUGH,
    KB_OPTION_REPLAY,
    KB_OPTION_HINT,
    KB_OPTION_ADD,
    KB_OPTION_POLICIES,
    KB_OPTION_SEEDS,
    KB_OPTION_VARY,
    KB_OPTION_CSV,
    KB_OPTION_PAGE,
    KB_OPTION_KERNEL,
    KB_OPTION_LINE,
    KB_OPTION_IN_PLACE,
    KB_OPTION_FORMAT,
    KB_OPTION_JSON,
    KB_OPTIONS,
} kb_option;

#define KB_TAKES(option) ((guint64)1 << KB_OPTION_##option)
G_STATIC_ASSERT(KB_OPTIONS <= 64);

/* Checked values, NULL where nothing sets one. A switch that is on is "on", and else NULL. */
typedef struct {
    char *values[KB_OPTIONS];
    bool from_flag[KB_OPTIONS];
    GStrv operands;
} kb_options;

/* For `--help`. */
typedef struct {
    const char *operands, *summary, *examples;
} kb_help;

typedef struct {
    const char *name, *placeholder; /* A switch has no placeholder. */
    const char *help;
    bool is_choice; /* The placeholder lists its values, between bars. */
} kb_option_text;

kb_option_text kb_option_about(kb_option option);

/* Reads the built-in defaults, the user's kband.ini, this folder's, KBAND_* variables and then the
 * flags in `taken`. `arguments` starts with the command's name. Exits after `--help`. */
kb_options *kb_options_parse(char **arguments, guint64 taken, const kb_help *usage, GError **error);
void kb_options_free(kb_options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_options, kb_options_free)

int kb_option_int(const kb_options *options, kb_option option, int fallback);

/* Dollars or seconds; INFINITY for `none`. */
double kb_option_number(const kb_options *options, kb_option option, double fallback);
