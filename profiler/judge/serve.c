#include "common/each.h"
#include "profiler/judge/ceilings.h"
#include "profiler/judge/digest.h"
#include "profiler/judge/evaluate.h"
#include "profiler/judge/import.h"
#include "profiler/judge/judge.h"
#include "profiler/judge/vet.h"
#include "profiler/process/confine.h"
#include "profiler/process/heartbeat.h"
#include "profiler/process/worker.h"

/* As many as there may be runs at work. Only the current one has buffers. */
enum { KEPT_PROBLEMS = 64 };

typedef struct {
    char *identity;
    kb_stage *stage;
} vetted_problem;

typedef struct {
    kb_machine *machine;
    cJSON *ceilings;
    GQueue vetted;   /* The last to be opened is first. */
    kb_stage *stage; /* The current problem's. */
    gint64 reported_us;
    char *no_counters;
    int verdicts;
} judge_state;

static bool handle_hello(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    if (state->machine || kb_json_int(request->head, "version", 0) != KB_JUDGE_VERSION)
        return kb_fail(error, KB_ERROR_MACHINE,
                       "the judge expects one hello, of version %d; use one version of kband",
                       KB_JUDGE_VERSION);
    if (!(state->machine = kb_machine_open(kb_json_string(request->head, "device", ""), error)) ||
        !(state->ceilings = kb_ceilings_load(state->machine, error)))
        return false;
    kb_nursery_choose(state->machine->nursery, kb_json_string(request->head, "python", "python3"));
    state->machine->timer_offset_us = kb_json_number(state->ceilings, "timer_offset_us", 0);
    state->machine->copy_bytes_per_us = 1e3 * kb_json_number(state->ceilings, "memory_gb_s", 0);
    const kb_device_info *info = &state->machine->info;
    cJSON *device = cJSON_AddObjectToObject(reply->head, "result");
    cJSON_AddStringToObject(device, "name", info->name);
    cJSON_AddStringToObject(device, "driver", info->driver);
    cJSON_AddStringToObject(device, "target", info->target);
    cJSON_AddNumberToObject(device, "sm_count", info->sm_count);
    cJSON_AddNumberToObject(device, "gpu_count", info->gpu_count);
    cJSON_AddNumberToObject(device, "l2_bytes", (double)info->l2_bytes);
    cJSON_AddNumberToObject(device, "shared_bytes", (double)info->shared_bytes_per_block);
    cJSON_AddBoolToObject(device, "files_confined", kb_can_confine_files());
    cJSON_AddItemReferenceToObject(device, "ceilings", state->ceilings);
    state->reported_us = state->machine->held_us;
    return true;
}

static bool check_room(const kb_machine *machine, const kb_problem *problem, GError **error)
{
    double bytes = 0;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        uint64_t largest = 0;
        KB_EACH(kb_shape, shape, problem->shapes)
            largest = MAX(largest, shape->extents[buffer_index].size_bytes);
        bytes += (double)largest * (1 + kb_buffer_is_output(buffer) + (buffer->role == KB_INOUT));
    }
    return bytes < 0.9 * (double)machine->info.memory_bytes ||
           kb_fail(error, KB_ERROR_INPUT,
                   "%s:%d: the buffers and their expected values need %.1f GB, and %s has %.1f GB",
                   problem->file, ((kb_shape *)problem->shapes->pdata[0])->directive->line,
                   bytes / 1e9, machine->info.name, (double)machine->info.memory_bytes / 1e9);
}

static bool report_device_time(judge_state *state, kb_message *reply)
{
    cJSON_AddNumberToObject(reply->head, "device_s",
                            (double)(state->machine->held_us - state->reported_us) / 1e6);
    state->reported_us = state->machine->held_us;
    return true;
}

static void forget(void *data)
{
    vetted_problem *problem = data;
    kb_stage_free(problem->stage);
    g_free(problem->identity);
    g_free(problem);
}

/* All that was said of the problem but its folder, so that a run's copy is the same problem. */
static char *identity_of(const cJSON *head)
{
    g_autoptr(cJSON) described = cJSON_Duplicate(head, true);
    g_autofree char *name = g_path_get_basename(kb_json_string(head, "file", ""));
    kb_json_set(described, "file", cJSON_CreateString(name));
    cJSON_DeleteItemFromObject(described, "id");
    g_autofree char *text = kb_json_print(described);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static vetted_problem *find_vetted(const judge_state *state, const char *identity)
{
    for (const GList *link = state->vetted.head; link; link = link->next) {
        if (strcmp(((vetted_problem *)link->data)->identity, identity) == 0)
            return link->data;
    }
    return NULL;
}

static kb_problem *read_problem(const judge_state *state, const cJSON *head, GError **error)
{
    if (state->ceilings)
        return kb_problem_parse(kb_json_string(head, "file", ""), kb_json_string(head, "text", ""),
                                error);
    g_set_error(error, KB_ERROR, KB_ERROR_MACHINE, "the judge has had no hello");
    return NULL;
}

static kb_stage *vet(const judge_state *state, const cJSON *head, GError **error)
{
    g_autoptr(kb_problem) problem = read_problem(state, head, error);
    if (!problem || !kb_problem_read_files(problem, kb_json_get(head, "files"), error) ||
        !kb_digests_check(kb_json_get(head, "digests"), error) ||
        !check_room(state->machine, problem, error))
        return NULL;
    g_autoptr(kb_stage) stage =
        kb_stage_new(state->machine, g_steal_pointer(&problem), kb_json_get(head, "files"));
    return kb_vet(stage, error) ? g_steal_pointer(&stage) : NULL;
}

static bool handle_open(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    g_autofree char *identity = identity_of(request->head);
    vetted_problem *known = find_vetted(state, identity);
    if (!known || known->stage != state->stage)
        g_clear_pointer(&state->stage, kb_stage_unload);
    if (!(state->stage = known ? known->stage : vet(state, request->head, error)))
        return false;
    if (!g_queue_remove(&state->vetted, known)) {
        known = g_new(vetted_problem, 1);
        *known = (vetted_problem){g_strdup(identity), state->stage};
    }
    g_queue_push_head(&state->vetted, known);
    if (state->vetted.length > KEPT_PROBLEMS)
        forget(g_queue_pop_tail(&state->vetted));

    const kb_device_info *info = &state->machine->info;
    const kb_build *baseline = state->stage->roles[KB_BASELINE]->builds->pdata[0];
    g_autofree char *key = g_strdup_printf("%s; %s; %s; judge %d", info->name, info->driver,
                                           baseline->binary->compiler, KB_JUDGE_VERSION);
    cJSON *result = cJSON_AddObjectToObject(reply->head, "result");
    cJSON_AddStringToObject(result, "key", key);
    cJSON_AddStringToObject(result, "compiler", baseline->binary->compiler);
    cJSON_AddStringToObject(result, "problem", identity);
    return report_device_time(state, reply);
}

static bool handle_import(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    if (!state->ceilings)
        return kb_fail(error, KB_ERROR_MACHINE, "the judge has had no hello");
    if (state->stage)
        kb_stage_unload(state->stage);
    cJSON *result = kb_import(state->machine, kb_json_get(request->head, "task"), error);
    return result && cJSON_AddItemToObject(reply->head, "result", result);
}

/* Starts compiling the own kernel of a problem that will be opened soon. */
static bool handle_foresee(void *data, const kb_message *request, G_GNUC_UNUSED kb_message *reply,
                           GError **error)
{
    const judge_state *state = data;
    g_autoptr(kb_problem) problem = read_problem(state, request->head, error);
    g_autoptr(kb_program) program =
        problem && kb_problem_read_files(problem, kb_json_get(request->head, "files"), error)
            ? kb_program_new(state->machine, KB_TRUSTED, problem, problem->file, problem->text,
                             problem->shapes, NULL, error)
            : NULL;
    return program != NULL;
}

static bool read_request(const kb_stage *stage, const kb_message *message, kb_request *request,
                         GError **error)
{
    *request = kb_request_read(message->head);
    return (stage && (guint)request->case_index < stage->problem->case_count) ||
           kb_fail(error, KB_ERROR_MACHINE, "the judge has no such problem or case open");
}

static bool handle_prepare(void *data, const kb_message *message, G_GNUC_UNUSED kb_message *reply,
                           GError **error)
{
    const vetted_problem *known = find_vetted(data, kb_json_string(message->head, "problem", ""));
    kb_stage *stage = known ? known->stage : NULL;
    kb_request request;
    if (!read_request(stage, message, &request, error))
        return false;
    /* The compiler remembers the unit; any mistake is reported when it is judged. */
    g_autoptr(kb_program) program = kb_candidate_new(stage, &request, request.source, NULL, NULL);
    kb_program_compile_ahead(program);
    return true;
}

static bool handle_judge(void *data, const kb_message *message, kb_message *reply, GError **error)
{
    judge_state *state = data;
    kb_request request;
    if (!read_request(state->stage, message, &request, error))
        return false;
    /* A single verdict is not worth a spare runner. */
    kb_language language;
    if (state->verdicts++ && kb_language_of(request.file, &language, NULL))
        kb_machine_replace_fallen(state->machine, language);
    return kb_evaluate(state->stage, state->ceilings, &request,
                       cJSON_AddObjectToObject(reply->head, "result"), error) &&
           report_device_time(state, reply);
}

static bool handle_profile(void *data, const kb_message *message, kb_message *reply, GError **error)
{
    judge_state *state = data;
    kb_request request;
    return read_request(state->stage, message, &request, error) &&
           kb_profile(state->stage, state->ceilings, &request, &state->no_counters,
                      cJSON_AddObjectToObject(reply->head, "result"), error) &&
           report_device_time(state, reply);
}

void kb_judge_serve(kb_channel *channel)
{
    static const kb_handler handlers[] = {{"hello", handle_hello},     {"open", handle_open},
                                          {"prepare", handle_prepare}, {"judge", handle_judge},
                                          {"profile", handle_profile}, {"import", handle_import},
                                          {"foresee", handle_foresee}, {0}};
    judge_state state = {0};
    kb_heartbeat *heartbeat = kb_heartbeat_start(channel);
    kb_serve(channel, handlers, &state, 0);
    kb_heartbeat_stop(heartbeat);
    /* With the runners gone there is nothing to unmap one by one. */
    for (int i = 0; state.machine && i < KB_CELLS; i++)
        kb_runner_stop(state.machine->cells[i].runner);
    g_queue_clear_full(&state.vetted, forget);
    g_clear_pointer(&state.machine, kb_machine_close);
    cJSON_Delete(state.ceilings);
    g_free(state.no_counters);
}
