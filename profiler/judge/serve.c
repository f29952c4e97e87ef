#include "common/each.h"
#include "profiler/judge/ceilings.h"
#include "profiler/judge/evaluate.h"
#include "profiler/judge/import.h"
#include "profiler/judge/judge.h"
#include "profiler/judge/vet.h"
#include "profiler/process/confine.h"
#include "profiler/process/worker.h"

typedef struct {
    kb_machine *machine;
    cJSON *ceilings;
    kb_stage *stage;
    char *no_counters;
    int verdicts;
} judge_state;

static bool handle_hello(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    if (state->machine || kb_json_int(request->head, "version", 0) != KB_JUDGE_VERSION)
        return kb_fail(error, KB_ERROR_MACHINE, "the judge expects one hello, of version %d",
                       KB_JUDGE_VERSION);
    if (!(state->machine = kb_machine_open(kb_json_string(request->head, "device", ""), error)) ||
        !(state->ceilings = kb_ceilings_load(state->machine, error)))
        return false;
    state->machine->timer_offset_us = kb_json_number(state->ceilings, "timer_offset_us", 0);
    state->machine->copy_bytes_per_us = 1e3 * kb_json_number(state->ceilings, "memory_gb_s", 0);
    const kb_device_info *info = &state->machine->info;
    cJSON *device = cJSON_AddObjectToObject(reply->head, "result");
    cJSON_AddStringToObject(device, "name", info->name);
    cJSON_AddStringToObject(device, "driver", info->driver);
    cJSON_AddStringToObject(device, "target", info->target);
    cJSON_AddNumberToObject(device, "sm_count", info->sm_count);
    cJSON_AddNumberToObject(device, "l2_bytes", (double)info->l2_bytes);
    cJSON_AddNumberToObject(device, "shared_bytes", (double)info->shared_bytes_per_block);
    cJSON_AddBoolToObject(device, "files_confined", kb_can_confine_files());
    cJSON_AddItemReferenceToObject(device, "ceilings", state->ceilings);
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

static bool handle_open(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    if (!state->ceilings)
        return kb_fail(error, KB_ERROR_MACHINE, "the judge has had no hello");
    g_clear_pointer(&state->stage, kb_stage_free);
    const cJSON *head = request->head;
    g_autoptr(kb_problem) problem =
        kb_problem_parse(kb_json_string(head, "file", ""), kb_json_string(head, "text", ""), error);
    if (!problem || !kb_problem_read_task(problem, kb_json_get(head, "files"), error) ||
        !check_room(state->machine, problem, error))
        return false;
    g_autoptr(kb_stage) stage =
        kb_stage_new(state->machine, g_steal_pointer(&problem), kb_json_get(head, "files"));
    if (!kb_vet(stage, error))
        return false;

    const kb_device_info *info = &state->machine->info;
    const kb_build *baseline = stage->roles[KB_BASELINE]->builds->pdata[0];
    g_autofree char *key = g_strdup_printf("%s; %s; %s; judge %d", info->name, info->driver,
                                           baseline->binary->compiler, KB_JUDGE_VERSION);
    cJSON *result = cJSON_AddObjectToObject(reply->head, "result");
    cJSON_AddStringToObject(result, "key", key);
    cJSON_AddStringToObject(result, "compiler", baseline->binary->compiler);
    state->stage = g_steal_pointer(&stage);
    return true;
}

static bool handle_import(void *data, const kb_message *request, kb_message *reply, GError **error)
{
    judge_state *state = data;
    if (!state->ceilings)
        return kb_fail(error, KB_ERROR_MACHINE, "the judge has had no hello");
    g_clear_pointer(&state->stage, kb_stage_free);
    cJSON *result = kb_import(state->machine, kb_json_get(request->head, "task"), error);
    return result && cJSON_AddItemToObject(reply->head, "result", result);
}

static bool read_request(const judge_state *state, const kb_message *message, kb_request *request,
                         GError **error)
{
    *request = kb_request_read(message->head);
    return (state->stage && (guint)request->case_index < state->stage->problem->case_count) ||
           kb_fail(error, KB_ERROR_MACHINE, "the judge has no such problem or case open");
}

static bool handle_prepare(void *data, const kb_message *message, G_GNUC_UNUSED kb_message *reply,
                           GError **error)
{
    const judge_state *state = data;
    kb_request request;
    if (!read_request(state, message, &request, error))
        return false;
    /* The compiler remembers the unit; any mistake is reported when it is judged. */
    kb_program *program = kb_candidate_new(state->stage, &request, request.source, NULL, NULL);
    g_clear_pointer(&program, kb_program_free);
    return true;
}

static bool handle_judge(void *data, const kb_message *message, kb_message *reply, GError **error)
{
    judge_state *state = data;
    kb_request request;
    if (!read_request(state, message, &request, error))
        return false;
    /* A single verdict is not worth a spare runner. */
    if (state->verdicts++)
        kb_machine_replace_fallen(state->machine);
    return kb_evaluate(state->stage, state->ceilings, &request,
                       cJSON_AddObjectToObject(reply->head, "result"), error);
}

static bool handle_profile(void *data, const kb_message *message, kb_message *reply, GError **error)
{
    judge_state *state = data;
    kb_request request;
    return read_request(state, message, &request, error) &&
           kb_profile(state->stage, state->ceilings, &request, &state->no_counters,
                      cJSON_AddObjectToObject(reply->head, "result"), error);
}

void kb_judge_serve(kb_channel *channel)
{
    static const kb_handler handlers[] = {{"hello", handle_hello},
                                          {"open", handle_open},
                                          {"prepare", handle_prepare},
                                          {"judge", handle_judge},
                                          {"profile", handle_profile},
                                          {"import", handle_import},
                                          {0}};
    judge_state state = {0};
    kb_serve(channel, handlers, &state, 0);
    /* With the runners gone there is nothing to unmap one by one. */
    for (int i = 0; state.machine && i < KB_CELLS; i++)
        kb_runner_stop(state.machine->cells[i].runner);
    g_clear_pointer(&state.stage, kb_stage_free);
    g_clear_pointer(&state.machine, kb_machine_close);
    cJSON_Delete(state.ceilings);
    g_free(state.no_counters);
}
