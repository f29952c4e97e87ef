#include "agent/init/outlook.h"

#include "agent/cli/output.h"
#include "agent/cli/settings.h"
#include "agent/model/prices.h"
#include "agent/search/prompt.h"
#include "common/text.h"
#include "profiler/source/excerpt.h"

#include <math.h>

/* Code takes more tokens than prose. A reply holds reasoning and a longer kernel. */
enum { BYTES_A_TOKEN = 3, REPLY_TOKENS = 6000 };

/* Some five launches on a GPU, and ten times the timer's allowance on a CPU. A GPU copies
 * SMALL_GPU_BYTES in less than a launch takes. */
enum { SMALL_GPU_US = 10, SMALL_CPU_US = 30, SMALL_GPU_BYTES = 4 << 20 };

/* Of the first request, by the search's own templates; negative on failure. */
static double prompt_bytes(const kb_options *options, const kb_source *source, const cJSON *device,
                           GError **error)
{
    const kb_problem *problem = source->problem;
    g_autoptr(GHashTable) method = kb_method_gather(options->values[KB_OPTION_POLICY], error);
    g_autoptr(kb_policy) policy = method ? kb_policy_parse(method, error) : NULL;
    g_autoptr(kb_plan) plan =
        policy ? kb_plan_parse(problem, problem->file, problem->text, problem->language, error)
               : NULL;
    if (!plan)
        return -1;
    g_autofree char *kernel = kb_plan_excerpt(plan);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    kb_run run = {.header = &(kb_header){0},
                  .source = (kb_source *)source,
                  .method = method,
                  .policy = policy,
                  .candidates = none,
                  .attempts = none};
    g_autofree char *instructions = kb_prompt_instructions(&run, device);
    const char *request = g_hash_table_lookup(method, "prompts/rewrite.md");
    return (double)(strlen(instructions) + strlen(kernel) + (request ? strlen(request) : 0));
}

bool kb_outlook(const kb_options *options, const kb_source *source, const cJSON *device,
                const cJSON *verdict, cJSON *result, GError **error)
{
    const char *model = options->values[KB_OPTION_MODEL];
    double tokens = ceil(prompt_bytes(options, source, device, error) / BYTES_A_TOKEN);
    kb_price price = {NAN, NAN, NAN, NAN};
    if (tokens <= 0 || (kb_is_asked(model) && !kb_price_find(model, &price, error)))
        return false;
    int budget = kb_option_int(options, KB_OPTION_BUDGET, 0);
    double time_us = kb_json_number(verdict, "time_us", NAN);
    kb_json_copy(
        result, verdict,
        (const char *const[]){"time_us", "floor_us", "memory_only_floor", "under_floor", NULL});
    cJSON_AddNumberToObject(result, "noise",
                            (kb_json_number(verdict, "speedup_high", NAN) -
                             kb_json_number(verdict, "speedup_low", NAN)) /
                                2);
    cJSON_AddNumberToObject(result, "room", time_us / kb_json_number(verdict, "floor_us", NAN));
    cJSON_AddStringToObject(result, "model", model);
    cJSON_AddNumberToObject(result, "budget", budget);
    cJSON_AddNumberToObject(result, "prompt_tokens", tokens);
    cJSON_AddNumberToObject(result, "reply_tokens", REPLY_TOKENS);
    cJSON_AddNumberToObject(result, "run_cost_usd",
                            budget * (tokens * price.input + REPLY_TOKENS * price.output) / 1e6);
    return true;
}

void kb_print_outlook(const cJSON *result)
{
    double room = kb_json_number(result, "room", NAN),
           cost_usd = kb_json_number(result, "run_cost_usd", NAN);
    const char *model = kb_json_string(result, "model", "");
    kb_print("time:  %s, with ±%.1f%% of noise",
             kb_label_time(kb_json_number(result, "time_us", NAN)).text,
             100 * kb_json_number(result, "noise", NAN));
    kb_print(
        "room:  %.2f× the floor of %s%s", room,
        kb_label_time(kb_json_number(result, "floor_us", NAN)).text,
        kb_json_bool(result, "under_floor")
            ? " (too high if the kernel uses only part of a buffer; a `bytes` line corrects it)"
        : kb_json_bool(result, "memory_only_floor")
            ? " (memory only; a `flops` line counts arithmetic too)"
            : "");
    g_autofree char *cost =
        !isnan(cost_usd)             ? g_strdup_printf("about $%.2f with %s", cost_usd, model)
        : strcmp(model, "none") == 0 ? g_strdup("give --model for a figure in dollars")
                                     : g_strdup_printf("no price is known for %s", model);
    kb_print("cost:  %s; %d requests of about %d tokens, assuming replies of %d and no caching",
             cost, kb_json_int(result, "budget", 0), kb_json_int(result, "prompt_tokens", 0),
             kb_json_int(result, "reply_tokens", 0));
}

char *kb_why_too_small(const kb_problem *problem, bool on_gpu, const cJSON *verdict)
{
    const kb_shape *shape = problem->shapes->pdata[0];
    double time_us = kb_json_number(verdict, "time_us", NAN);
    if (verdict ? !(time_us < (on_gpu ? SMALL_GPU_US : SMALL_CPU_US))
                : !on_gpu || shape->bytes >= SMALL_GPU_BYTES)
        return NULL;
    g_autofree char *size = g_format_size((guint64)shape->bytes);
    return g_strdup_printf("%s %s %s, so the cost of a %s may be most of what is measured; put the "
                           "sizes that you really use in the `case` line",
                           shape->label, verdict ? "takes only" : "touches only",
                           verdict ? kb_label_time(time_us).text : size,
                           on_gpu ? "launch" : "call");
}
