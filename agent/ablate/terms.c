#include "agent/ablate/terms.h"

#include <math.h>

static const struct term {
    const char *name;
    kb_option option;
    enum { WORD, NUMBER, BUDGET, CAP } kind;
    bool applied_later; /* It is given to a run each time that the run goes on. */
} rows[] = {{"model", KB_OPTION_MODEL, WORD, false},
            {"effort", KB_OPTION_EFFORT, WORD, false},
            {"max-tokens", KB_OPTION_MAX_TOKENS, NUMBER, false},
            {"width", KB_OPTION_WIDTH, NUMBER, false},
            {"language", KB_OPTION_LANGUAGE, WORD, false},
            {"tf32", KB_OPTION_TF32, WORD, false},
            {"hint", KB_OPTION_HINT, WORD, true},
            {"budget", KB_OPTION_BUDGET, BUDGET, true},
            {"max-cost", KB_OPTION_MAX_COST, CAP, true},
            {"max-time", KB_OPTION_MAX_TIME, CAP, true}};

cJSON *kb_terms_new(const kb_options *options, int width)
{
    cJSON *terms = cJSON_CreateObject();
    g_autofree char *width_text = g_strdup_printf("%d", width);
    cJSON_AddStringToObject(terms, "width", width_text);
    for (const struct term *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        if (options->values[row->option])
            kb_json_set(terms, row->name, cJSON_CreateString(options->values[row->option]));
    }
    return terms;
}

kb_options kb_terms_apply(const cJSON *terms, const kb_options *options)
{
    kb_options applied = *options;
    for (const struct term *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        applied.values[row->option] = cJSON_GetStringValue(kb_json_get(terms, row->name));
        applied.from_flag[row->option] = row->applied_later && applied.values[row->option];
    }
    return applied;
}

static double amount_of(const struct term *row, const kb_options *options)
{
    return row->kind == CAP ? kb_option_number(options, row->option, INFINITY)
                            : kb_option_int(options, row->option, 0);
}

bool kb_terms_amend(cJSON *terms, const kb_options *options, GError **error)
{
    for (const struct term *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        if (!options->from_flag[row->option])
            continue;
        kb_options before = kb_terms_apply(terms, options);
        const char *old = before.values[row->option], *new = options->values[row->option];
        bool may_rise = row->kind >= BUDGET;
        bool fits = row->kind == WORD ? g_strcmp0(old, new) == 0
                    : may_rise        ? amount_of(row, options) >= amount_of(row, &before)
                                      : amount_of(row, options) == amount_of(row, &before);
        if (!fits)
            return kb_fail(error, KB_ERROR_INPUT,
                           "its runs have %s--%s%s%s, so runs with --%s %s would not compare%s",
                           old ? "" : "no ", row->name, old ? " " : "", old ? old : "", row->name,
                           new, may_rise ? " (it can only be raised)" : "");
        kb_json_set(terms, row->name, cJSON_CreateString(new));
    }
    return true;
}
