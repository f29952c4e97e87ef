#include "strategies/strategy.h"

#include "common/ini.h"

#include <string.h>

enum { LAST_ORDER = 1000 };

const char *const kb_audience_names[] = {"cuda", "c", "triton", "pytorch"};

void kb_strategy_free(void *data)
{
    kb_strategy *strategy = data;
    g_free(strategy->name);
    g_free(strategy->target);
    g_free(strategy->goal);
    for (int i = 0; i < KB_AUDIENCES; i++)
        g_free(strategy->advice[i]);
    g_free(strategy);
}

/* A repeated key adds a line. */
static bool add_line(char **text, const char *bullet, const char *line)
{
    g_autofree char *before = *text;
    *text = g_strconcat(before ? before : "", before ? "\n" : "", bullet, line, NULL);
    return true;
}

static bool read_setting(void *context, G_GNUC_UNUSED const char *section, const char *key,
                         const char *value, GError **error)
{
    kb_strategy *strategy = context;
    if (strcmp(key, "order") == 0)
        return kb_ini_int(key, value, 0, LAST_ORDER, &strategy->order, error);
    if (strcmp(key, "target") == 0) {
        g_free(strategy->target);
        strategy->target = g_ascii_strdown(value, -1);
        return g_strv_contains((const char *const[]){"sm", "dram", "l2", "none", NULL},
                               strategy->target) ||
               kb_fail(error, KB_ERROR_INPUT, "target must be sm, dram, l2 or none, not `%s`",
                       value);
    }
    if (strcmp(key, "goal") == 0)
        return add_line(&strategy->goal, "", value);
    for (int i = 0; i < KB_AUDIENCES; i++) {
        if (strcmp(key, kb_audience_names[i]) == 0)
            return add_line(&strategy->advice[i], "- ", value);
    }
    return kb_fail(error, KB_ERROR_INPUT,
                   "unknown key `%s`; there are target, order, goal, cuda, c, triton and pytorch",
                   key);
}

kb_strategy *kb_strategy_parse(const char *file, const char *text, GError **error)
{
    g_autoptr(kb_strategy) strategy = g_new0(kb_strategy, 1);
    g_autofree char *base = g_path_get_basename(file);
    strategy->name = g_ascii_strdown(base, (gssize)strcspn(base, "."));
    strategy->order = LAST_ORDER;
    if (!kb_ini_parse(file, text, read_setting, strategy, error))
        return NULL;
    if (strategy->target && strategy->goal)
        return g_steal_pointer(&strategy);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "%s:1: a strategy needs a target and a goal",
                file);
    return NULL;
}

int kb_strategy_compare(const void *a, const void *b)
{
    const kb_strategy *left = *(kb_strategy *const *)a, *right = *(kb_strategy *const *)b;
    return left->order != right->order ? left->order - right->order
                                       : strcmp(left->name, right->name);
}
