#include "agent/model/dialect.h"

static void add_setting(cJSON *parent, const char *group, const char *key, const char *value)
{
    cJSON_AddStringToObject(cJSON_AddObjectToObject(parent, group), key, value);
}

static void complete_request(cJSON *request, const char *system, const char *effort)
{
    if (system) {
        cJSON *block = cJSON_CreateObject();
        cJSON_AddStringToObject(block, "type", "text");
        cJSON_AddStringToObject(block, "text", system);
        add_setting(block, "cache_control", "type", "ephemeral");
        cJSON_AddItemToArray(cJSON_AddArrayToObject(request, "system"), block);
    }
    if (effort) {
        add_setting(request, "thinking", "type", "adaptive");
        add_setting(request, "output_config", "effort", effort);
    }
}

/* Counts are cumulative, and an event may leave some out. */
static void update_count(double *count, const cJSON *counts, const char *key)
{
    *count = kb_json_number(counts, key, *count);
}

static void read_event(kb_answer *answer, const cJSON *event)
{
    const cJSON *delta = kb_json_get(event, "delta");
    kb_answer_add_content(answer, kb_json_get(event, "content"));
    kb_answer_add_content(answer, kb_json_get(event, "content_block"));
    kb_answer_add_content(answer, delta);
    kb_answer_set_ending(answer, kb_json_string(delta ? delta : event, "stop_reason", NULL));
    if (g_str_equal(kb_json_string(event, "type", ""), "message_stop"))
        answer->finished = answer->closed = true;

    const cJSON *start = kb_json_get(event, "message");
    const cJSON *counts = kb_json_get(start ? start : event, "usage");
    update_count(&answer->usage.input_tokens, counts, "input_tokens");
    update_count(&answer->usage.cache_read_tokens, counts, "cache_read_input_tokens");
    update_count(&answer->usage.cache_write_tokens, counts, "cache_creation_input_tokens");
    update_count(&answer->usage.output_tokens, counts, "output_tokens");
    update_count(&answer->usage.billed_usd, counts, "cost");
}

const kb_dialect kb_dialect_messages = {
    .key_header = "x-api-key: ",
    .fixed_header = "anthropic-version: 2023-06-01",
    .default_max_tokens = KB_USUAL_MAX_TOKENS,
    .complete_request = complete_request,
    .read_event = read_event,
};
