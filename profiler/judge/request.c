#include "profiler/judge/request.h"

void kb_request_write(const kb_request *request, cJSON *head)
{
    cJSON_AddStringToObject(head, "file", request->file);
    cJSON_AddStringToObject(head, "source", request->source);
    if (request->rival)
        cJSON_AddStringToObject(head, "rival", request->rival);
    cJSON_AddBoolToObject(head, "one_case", request->one_case);
    cJSON_AddNumberToObject(head, "case", request->case_index);
    cJSON_AddBoolToObject(head, "own", request->own);
    cJSON_AddBoolToObject(head, "thorough", request->thorough);
    if (request->seed)
        cJSON_AddStringToObject(head, "seed", request->seed);
}

kb_request kb_request_read(const cJSON *head)
{
    return (kb_request){.file = kb_json_string(head, "file", ""),
                        .source = kb_json_string(head, "source", ""),
                        .rival = kb_json_string(head, "rival", NULL),
                        .one_case = kb_json_bool(head, "one_case"),
                        .case_index = kb_json_int(head, "case", 0),
                        .own = kb_json_bool(head, "own"),
                        .thorough = kb_json_bool(head, "thorough"),
                        .seed = kb_json_string(head, "seed", NULL)};
}
