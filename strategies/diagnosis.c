#include "strategies/diagnosis.h"

#include "common/text.h"

/* Percentages of peak. Real kernels level off at about 90. */
enum { BUSY = 60, NEAR_FLOOR = 90 };

/* On an H100, kernels as fast as a plain copy kept DRAM at 84 to 93% of peak. */
enum { LIMIT_LOAD = 80, LIMIT_OF_FLOOR = 95 };

/* Below this the extra traffic is within what write-backs and counting add. */
#define WASTEFUL_TRAFFIC 1.15

bool kb_wastes_traffic(const cJSON *signature)
{
    return kb_json_number(signature, "traffic_ratio", 1) >= WASTEFUL_TRAFFIC;
}

bool kb_is_near_floor(const cJSON *verdict)
{
    const cJSON *figures = NULL, *cases = kb_json_get(verdict, "cases");
    cJSON_ArrayForEach(figures, cases) {
        if (100 * kb_json_number(figures, "floor_us", 0) <
            LIMIT_OF_FLOOR * kb_json_number(figures, "time_us", 1))
            return false;
    }
    return cJSON_GetArraySize(cases) > 0;
}

char *kb_describe_limit(const cJSON *signature)
{
    double sm = kb_json_number(signature, "sm", 0), dram = kb_json_number(signature, "dram", 0);
    if (kb_json_bool(signature, "estimated"))
        return NULL;
    if (dram >= LIMIT_LOAD && !kb_wastes_traffic(signature))
        return g_strdup_printf("DRAM at %.0f%% of peak with no traffic to spare", dram);
    return sm >= LIMIT_LOAD ? g_strdup_printf("the SMs at %.0f%% of peak", sm) : NULL;
}

static void name_bottleneck(GString *text, const cJSON *signature, double percent_of_floor)
{
    double sm = kb_json_number(signature, "sm", 0), dram = kb_json_number(signature, "dram", 0);
    double l2 = kb_json_number(signature, "l2", 0), busiest = MAX(sm, MAX(dram, l2));
    double traffic = kb_json_number(signature, "traffic_ratio", 1);
    bool estimated = kb_json_bool(signature, "estimated");
    g_string_append(text, estimated ? "Estimated from its time, without counters: " : "");
    if (percent_of_floor >= NEAR_FLOOR)
        g_string_append_printf(text, "It is bound by %s, and little is left to gain.",
                               dram >= sm ? "memory bandwidth" : "arithmetic");
    else if (busiest < BUSY && estimated)
        g_string_append(text,
                        "It is far from the limits of both memory and arithmetic, so its time "
                        "goes to latency, extra instructions or extra traffic.");
    else if (busiest < BUSY)
        g_string_append(text, "It is bound by latency: no unit is busy, so too few bytes or "
                              "instructions are in flight.");
    else if (busiest == sm)
        g_string_append(text,
                        "It is bound by instructions: arithmetic, conversions, or many narrow "
                        "loads and stores.");
    else if (busiest == l2 && l2 > dram + 10)
        g_string_append(text, "It is bound by L2: data is fetched from it again and again, or in "
                              "scattered pieces.");
    else
        g_string_append(text, "It is bound by memory bandwidth.");
    if (kb_wastes_traffic(signature))
        g_string_append_printf(text, " It moves %.1f times the bytes that the problem needs.",
                               traffic);
}

char *kb_describe_kernels(const cJSON *figures)
{
    GString *text = g_string_new(NULL);
    const cJSON *kernel = NULL, *kernels = kb_json_get(figures, "kernels");
    cJSON_ArrayForEach(kernel, kernels)
        g_string_append_printf(text, "%s%s %.0f%%", text->len ? "; " : "",
                               kb_json_string(kernel, "name", ""),
                               100 * kb_json_number(kernel, "share", 0));
    return g_string_free(text, !text->len);
}

static void name_holdings(GString *text, const cJSON *figures)
{
    int steps = kb_json_int(figures, "steps", 1), spills = kb_json_int(figures, "spill_bytes", 0);
    steps = MAX(steps, 1);
    g_autofree char *kernels = steps > 1 ? kb_describe_kernels(figures) : NULL;
    g_string_append_printf(text, "It runs in %d step%s", steps, steps == 1 ? "" : "s");
    if (kernels)
        g_string_append_printf(text, " (%s), the longest", kernels);
    if (kb_json_int(figures, "block_size", 0))
        g_string_append_printf(
            text,
            "%s with %d threads a block, %d registers, %d bytes of shared memory and %.0f%% "
            "occupancy",
            kernels ? "" : ",", kb_json_int(figures, "block_size", 0),
            kb_json_int(figures, "registers", 0), kb_json_int(figures, "shared_bytes", 0),
            100 * kb_json_number(figures, "occupancy", 0));
    if (spills)
        g_string_append_printf(text, "; each thread spills %d bytes to local memory", spills);
    if (kb_json_get(figures, "slowdown"))
        g_string_append_printf(text, "; the compiler warns that %s",
                               kb_json_string(figures, "slowdown", ""));
    if (cJSON_IsFalse(kb_json_get(figures, "captured")))
        g_string_append_printf(
            text,
            "; it or the baseline cannot be recorded as a CUDA graph (%s), so Python's time counts",
            kb_json_string(figures, "obstacle", "cause unknown"));
    const char *knobs = kb_json_string(figures, "knobs", "");
    g_string_append_printf(text, "%s%s.", *knobs ? "; knobs: " : "", knobs);
}

char *kb_diagnose(const cJSON *figures, const cJSON *signature)
{
    double time_us = kb_json_number(figures, "time_us", 1);
    double floor_us = kb_json_number(figures, "floor_us", 0), percent = 100 * floor_us / time_us;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "At %s it takes %s; the floor is %s, so it is at %.0f%% of the floor.\n",
                    kb_json_string(figures, "shape", ""), kb_label_time(time_us).text,
                    kb_label_time(floor_us).text, percent);
    name_bottleneck(text, signature, percent);
    g_string_append_c(text, '\n');
    name_holdings(text, figures);
    return g_string_free(text, false);
}

int kb_heaviest_case(const cJSON *verdict)
{
    int index = 0, heaviest = 0;
    double longest_us = 0;
    const cJSON *figures = NULL, *cases = kb_json_get(verdict, "cases");
    cJSON_ArrayForEach(figures, cases) {
        double time_us = kb_json_number(figures, "time_us", 0);
        heaviest = time_us > longest_us ? index : heaviest;
        longest_us = MAX(longest_us, time_us);
        index++;
    }
    return heaviest;
}
