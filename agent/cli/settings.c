#include "agent/cli/settings.h"

#include <glib/gstdio.h>
#include <math.h>

static double cap_of(const kb_options *options, kb_option option, bool flags_only)
{
    return flags_only && !options->from_flag[option] ? NAN : kb_option_number(options, option, NAN);
}

kb_caps kb_option_caps(const kb_options *options, bool flags_only)
{
    return (kb_caps){cap_of(options, KB_OPTION_MAX_COST, flags_only),
                     cap_of(options, KB_OPTION_MAX_TIME, flags_only)};
}

static void take_flag(const kb_options *options, kb_option option, char **field)
{
    if (!options->from_flag[option])
        return;
    g_free(*field);
    *field = g_strdup(options->values[option]);
}

/* A settings file's hint is only for a run that has yet to start. */
static bool apply_hint(const kb_options *options, kb_run *run, GError **error)
{
    const char *hint = options->values[KB_OPTION_HINT];
    bool applies = options->from_flag[KB_OPTION_HINT] || (!run->candidates->len && !run->hint);
    return !hint || !applies || kb_run_set_hint(run, hint, error);
}

/* Whoever raises the budget of a run that stopped at the limit wants it spent. */
static bool overrule_stop(kb_run *run, GError **error)
{
    run->policy->patience = 0;
    return kb_method_amend(run->method, run->folder, "patience", "0", error);
}

bool kb_apply_flags(const kb_options *options, kb_run *run, GError **error)
{
    kb_header *header = run->header;
    int budget_before = header->budget;
    take_flag(options, KB_OPTION_MODEL, &header->model);
    take_flag(options, KB_OPTION_EFFORT, &header->effort);
    const struct {
        kb_option option;
        int *field;
    } numbers[] = {{KB_OPTION_BUDGET, &header->budget},
                   {KB_OPTION_WIDTH, &header->width},
                   {KB_OPTION_MAX_TOKENS, &header->max_tokens}};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (options->from_flag[numbers[i].option])
            *numbers[i].field = kb_option_int(options, numbers[i].option, 0);
    }
    kb_account_set_caps(run->account, kb_option_caps(options, true));
    g_autofree char *cancel_path = kb_run_cancel_path(run->folder);
    g_unlink(cancel_path);
    int used = kb_run_totals(run).steps;
    if (header->budget < used)
        return kb_fail(error, KB_ERROR_INPUT,
                       "%s has used %d steps; --budget is the new total, so give more", run->folder,
                       used);
    bool overruled = kb_run_why_stopped(run) && header->budget > budget_before;
    return apply_hint(options, run, error) && (!overruled || overrule_stop(run, error));
}

bool kb_is_asked(const char *model)
{
    return !g_strv_contains((const char *const[]){"files", "none", NULL}, model);
}

kb_model_settings kb_model_settings_for(const kb_header *header, const char *command, kb_caps caps,
                                        kb_account *queue)
{
    return (kb_model_settings){.name = header->model,
                               .command = command,
                               .effort = header->effort,
                               .max_tokens = header->max_tokens,
                               .capped =
                                   isfinite(caps.cost_usd) ||
                                   (queue && isfinite(kb_account_balance(queue).caps.cost_usd)),
                               .unattended = queue != NULL};
}
