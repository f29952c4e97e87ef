#include "agent/gate/gate.h"

#include "agent/export/export.h"
#include "agent/gate/trial.h"
#include "common/each.h"
#include "common/text.h"

#define RECORD "gate.json"

/* Each costs a build and all of the user's commands. */
enum { MOST_TRIED = 5 };

static int by_speed(const void *a, const void *b)
{
    double first = kb_candidate_speedup(*(kb_candidate *const *)a),
           second = kb_candidate_speedup(*(kb_candidate *const *)b);
    return (first < second) - (first > second);
}

static GPtrArray *contenders_of(const kb_run *run)
{
    GPtrArray *contenders = g_ptr_array_new();
    kb_candidate *best = kb_run_best(run);
    if (!best || !best->id)
        return contenders;
    double start = kb_candidate_speedup(run->candidates->pdata[0]);
    KB_EACH(kb_candidate, candidate, run->candidates) {
        if (candidate != best && kb_json_number(candidate->verdict, "speedup_low", 0) > start)
            g_ptr_array_add(contenders, candidate);
    }
    g_ptr_array_sort(contenders, by_speed);
    g_ptr_array_insert(contenders, 0, best);
    g_ptr_array_set_size(contenders, (int)MIN(contenders->len, MOST_TRIED));
    return contenders;
}

/* The judge goes first, since it is quick and confined. */
static bool try_shipment(kb_gate *gate, kb_shipment *shipment, kb_judge *judge, cJSON *result,
                         GError **error)
{
    g_autoptr(kb_export) export = kb_export_find_alignment(shipment, judge, error)
                                      ? kb_export_new(shipment, "patch", error)
                                      : NULL;
    g_autoptr(cJSON) verdict =
        export ? kb_export_judge(export, shipment->problem, judge, error) : NULL;
    if (!verdict)
        return false;
    if (!kb_verdict_is_ok(verdict)) {
        g_autofree char *cause = g_strconcat(
            "the judge rejects the patch: ", kb_json_string(verdict, "message", ""), NULL);
        cJSON_AddStringToObject(result, "cause", cause);
        return cJSON_AddFalseToObject(result, "success");
    }
    if (!kb_gate_try(gate, export->patch, result, error))
        return false;
    return !kb_json_bool(result, "success") || kb_gate_check_reach(gate, shipment, error);
}

static bool save(const kb_run *run, const cJSON *record, GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, RECORD, NULL),
                    *text = kb_json_print(record);
    return kb_text_write(path, text, error);
}

kb_problem *kb_gate_problem(const kb_run *run, GError **error)
{
    const kb_problem *kept = run->source->problem;
    g_autofree char *path = g_build_filename(kept->project->home, run->header->problem_file, NULL);
    g_autofree char *text = kept->task ? NULL : kb_text_read(path, NULL);
    kb_problem *problem = kb_problem_parse(path, text ? text : kept->text, error);
    if (problem) {
        g_free(problem->project->home);
        problem->project->home = g_strdup(kept->project->home);
    }
    return problem;
}

static char *key_of(const kb_run *run, const kb_problem *gated)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%u kernels", run->candidates->len);
    KB_EACH(kb_gate_line, line, gated->gate)
        g_string_append_printf(key, "\n%s", line->directive->text);
    return g_string_free(key, false);
}

cJSON *kb_gate_run(const kb_run *run, const kb_problem *gated, kb_judge *judge,
                   GCancellable *cancel, void (*note)(const char *format, ...), GError **error)
{
    g_autoptr(cJSON) record = cJSON_CreateObject();
    g_autofree char *key = key_of(run, gated);
    cJSON_AddStringToObject(record, "key", key);
    cJSON_AddFalseToObject(record, "success");
    cJSON *tried = cJSON_AddArrayToObject(record, "tried");
    g_autoptr(GPtrArray) contenders = contenders_of(run);
    g_autoptr(kb_gate) gate = NULL;
    if (contenders->len) {
        note("%s: running the gate's commands with the original", run->source->name);
        if (!(gate = kb_gate_open(gated, cancel, error)))
            return NULL;
    }
    KB_EACH(kb_candidate, candidate, contenders) {
        note("%s: running them with kernel %d", run->source->name, candidate->id);
        cJSON *result = kb_json_append_object(tried);
        cJSON_AddNumberToObject(result, "candidate", candidate->id);
        cJSON_AddNumberToObject(result, "kernel_speedup", kb_candidate_speedup(candidate));
        g_autoptr(kb_shipment) shipment = kb_shipment_new(run, candidate, error);
        if (!shipment || !try_shipment(gate, shipment, judge, result, error))
            return NULL;
        if (!kb_json_bool(result, "success"))
            continue;
        kb_json_copy(record, result, (const char *const[]){"success", "candidate", NULL});
        break;
    }
    return save(run, record, error) ? g_steal_pointer(&record) : NULL;
}

cJSON *kb_gate_recall(const kb_run *run, const kb_problem *gated)
{
    g_autofree char *path = g_build_filename(run->folder, RECORD, NULL),
                    *text = kb_text_read(path, NULL);
    g_autoptr(cJSON) record = cJSON_Parse(text);
    g_autofree char *key = key_of(run, gated);
    bool stands = strcmp(kb_json_string(record, "key", ""), key) == 0 &&
                  (guint)kb_json_int(record, "candidate", -1) < run->candidates->len;
    return stands ? g_steal_pointer(&record) : NULL;
}
