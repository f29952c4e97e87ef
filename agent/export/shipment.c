#include "agent/export/shipment.h"

#include "common/each.h"
#include "profiler/problem/rewrite.h"
#include "profiler/source/code.h"
#include "profiler/source/excerpt.h"

enum { CONTRACT_ALIGNMENT_BYTES = 256 };

void kb_shipment_free(kb_shipment *shipment)
{
    g_free(shipment->name);
    g_clear_pointer(&shipment->winner, kb_plan_free);
    g_clear_pointer(&shipment->original, kb_plan_free);
    g_array_unref(shipment->cases);
    g_array_unref(shipment->settings);
    g_free(shipment);
}

kb_target kb_shipment_target(const kb_shipment *shipment, const kb_shape *shape)
{
    return (kb_target){.shape = shape, .sm_count = kb_json_int(shipment->device, "sm_count", 1)};
}

static double speedup_at(const cJSON *verdict, guint index)
{
    return kb_json_number(cJSON_GetArrayItem(kb_json_get(verdict, "cases"), (int)index), "speedup",
                          0);
}

static void add_case(kb_shipment *shipment, const kb_shape *shape)
{
    kb_target target = kb_shipment_target(shipment, shape);
    kb_setting setting;
    kb_plan_choose(shipment->winner, &target, &setting, NULL);
    kb_fast_case added = {shape, 0};
    while (added.variant < shipment->settings->len &&
           memcmp(&g_array_index(shipment->settings, kb_setting, added.variant), &setting,
                  sizeof setting) != 0)
        added.variant++;
    if (added.variant == shipment->settings->len)
        g_array_append_val(shipment->settings, setting);
    g_array_append_val(shipment->cases, added);
}

/* Code sees sizes and not data, so cases that differ only in their data stand or fall together. */
static void choose_cases(kb_shipment *shipment, const cJSON *to_beat)
{
    const kb_problem *problem = shipment->problem;
    g_array_set_size(shipment->cases, 0);
    g_array_set_size(shipment->settings, 0);
    for (guint i = 0; i < problem->case_count; i++) {
        const kb_shape *shape = problem->shapes->pdata[i];
        bool wanted = true;
        for (guint j = 0; j < problem->case_count; j++) {
            if (strcmp(shape->condition, ((kb_shape *)problem->shapes->pdata[j])->condition) == 0)
                wanted &= j >= i && speedup_at(shipment->verdict, j) > speedup_at(to_beat, j);
        }
        if (wanted)
            add_case(shipment, shape);
    }
}

void kb_shipment_take_all_cases(kb_shipment *shipment)
{
    choose_cases(shipment, NULL);
}

kb_shipment *kb_shipment_new(const kb_run *run, const kb_candidate *winner, GError **error)
{
    const kb_problem *problem = run->source->problem;
    g_autoptr(kb_shipment) shipment = g_new(kb_shipment, 1);
    g_autofree char *word = kb_code_replace("[^A-Za-z0-9]+", run->source->name, "_");
    bool is_final = winner == kb_run_best(run) && run->header->final;
    *shipment = (kb_shipment){
        .problem = problem,
        .name = g_strconcat(g_ascii_isalpha(*word) ? "" : "kernel_", word, NULL),
        .verdict = is_final ? run->header->final : winner->verdict,
        .device = run->header->device,
        .cases = g_array_new(false, false, sizeof(kb_fast_case)),
        .settings = g_array_new(false, false, sizeof(kb_setting)),
        .on_gpu = kb_run_native_language(run) == KB_LANGUAGE_CUDA,
        .alignment_bytes = CONTRACT_ALIGNMENT_BYTES,
    };
    kb_target target = kb_shipment_target(shipment, problem->shapes->pdata[0]);
    if (!(shipment->winner = kb_plan_parse(problem, problem->file, winner->source,
                                           kb_run_language_of(run, winner->source), error)) ||
        !(shipment->original =
              kb_plan_parse(problem, problem->file, problem->text, problem->language, error)) ||
        !kb_plan_choose(shipment->original, &target, &shipment->original_setting, error))
        return NULL;
    if (winner->id)
        choose_cases(shipment, ((kb_candidate *)run->candidates->pdata[0])->verdict);
    return g_steal_pointer(&shipment);
}

char *kb_shipment_code(const kb_plan *plan, const kb_setting *setting)
{
    g_autofree char *source = kb_plan_source(plan, setting);
    g_autofree char *needed = kb_plan_needs(plan, source);
    g_autofree char *plain = kb_code_replace("^#line \\d+\\n|(?i)(?<=/\\*)\\W*kband\\s*:(?!:)",
                                             needed ? needed : source, "");
    return g_strstrip(kb_code_replace("\\n{4,}", plain, "\n\n\n"));
}

char *kb_shipment_heading(const kb_shipment *shipment, kb_language language)
{
    const char *comment = kb_language_comment(language);
    g_autofree char *device =
        g_strdelimit(g_strdup(kb_json_string(shipment->device, "name", "")), "\n\r\\", ' ');
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s, " KB_EXPORT_MARK ". Timed on %s.\n", comment, shipment->name,
                    device);
    KB_EACH_FAST_CASE(each, shipment)
    {
        guint index = 0;
        g_ptr_array_find(shipment->problem->shapes, each->shape, &index);
        g_string_append_printf(text, "%s   %s: %.2fx the baseline\n", comment,
                               *each->shape->label ? each->shape->label : "the one shape",
                               speedup_at(shipment->verdict, index));
    }
    return g_string_free(text, false);
}
