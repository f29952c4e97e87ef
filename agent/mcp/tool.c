#include "agent/mcp/tool.h"

#include "agent/mcp/rpc.h"

static const kb_tool *const tools[] = {&kb_tool_judge,        &kb_tool_profile, &kb_tool_start,
                                       &kb_tool_next_request, &kb_tool_reply,   &kb_tool_status};

static const char *const type_names[] = {
    [KB_TEXT] = "string", [KB_WHOLE] = "integer", [KB_SWITCH] = "boolean"};

const kb_tool *kb_tool_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        if (strcmp(tools[i]->name, name) == 0)
            return tools[i];
    }
    return NULL;
}

static void describe_input(const kb_tool *tool, cJSON *schema)
{
    cJSON_AddStringToObject(schema, "type", "object");
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    cJSON_AddFalseToObject(schema, "additionalProperties");
    for (const kb_parameter *each = tool->parameters; each->name; each++) {
        cJSON *property = cJSON_AddObjectToObject(properties, each->name);
        cJSON_AddStringToObject(property, "type", type_names[each->type]);
        cJSON_AddStringToObject(property, "description", each->description);
        if (each->use == KB_REQUIRED)
            cJSON_AddItemToArray(required, cJSON_CreateString(each->name));
    }
}

cJSON *kb_tools_describe(void)
{
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        cJSON *entry = kb_json_append_object(list);
        cJSON_AddStringToObject(entry, "name", tools[i]->name);
        cJSON_AddStringToObject(entry, "description", tools[i]->description);
        describe_input(tools[i], cJSON_AddObjectToObject(entry, "inputSchema"));
        cJSON *hints = cJSON_AddObjectToObject(entry, "annotations");
        cJSON_AddBoolToObject(hints, "readOnlyHint", tools[i]->read_only);
        cJSON_AddFalseToObject(hints, "destructiveHint");
        cJSON_AddFalseToObject(hints, "openWorldHint");
    }
    return list;
}

static bool check_names(const kb_tool *tool, const cJSON *arguments, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const kb_parameter *each = tool->parameters; each->name; each++)
        g_strv_builder_add(builder, each->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *list = g_strjoinv(", ", names);
    const cJSON *given = NULL;
    cJSON_ArrayForEach(given, arguments) {
        if (!g_strv_contains((const char *const *)names, given->string))
            return kb_fail(error, KB_ERROR_INPUT, "`%s` has no argument `%s`; it has %s",
                           tool->name, given->string, list);
    }
    return true;
}

/* As it would be typed; NULL if it is of another type. */
static char *text_of(const kb_parameter *parameter, const cJSON *value)
{
    if (parameter->type == KB_TEXT)
        return g_strdup(cJSON_GetStringValue(value));
    if (parameter->type == KB_WHOLE)
        return cJSON_IsNumber(value) ? kb_rpc_token(value) : NULL;
    return cJSON_IsBool(value) ? g_strdup("") : NULL;
}

static GStrv read_arguments(const kb_tool *tool, const cJSON *arguments, GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    g_strv_builder_add(flags, tool->name);
    for (const kb_parameter *each = tool->parameters; each->name; each++) {
        const cJSON *value = kb_json_get(arguments, each->name);
        /* Some clients send null for what their model left out. */
        bool is_given = value && !cJSON_IsNull(value);
        g_autofree char *text = is_given ? text_of(each, value) : NULL;
        if (!text && (is_given || each->use == KB_REQUIRED)) {
            g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "`%s` needs `%s` as %s %s", tool->name,
                        each->name, each->type == KB_WHOLE ? "an" : "a", type_names[each->type]);
            return NULL;
        }
        g_autofree char *flag =
            g_strconcat("--", each->name, each->type == KB_SWITCH ? NULL : "=", text, NULL);
        if (text && each->use == KB_AS_FLAG && !cJSON_IsFalse(value))
            g_strv_builder_add(flags, flag);
    }
    return g_strv_builder_end(flags);
}

cJSON *kb_tool_run(const kb_tool *tool, kb_call call, GError **error)
{
    g_auto(GStrv) flags = check_names(tool, call.arguments, error)
                              ? read_arguments(tool, call.arguments, error)
                              : NULL;
    g_autoptr(kb_options) own =
        flags ? kb_options_parse(flags, G_MAXUINT64, &(kb_help){0}, error) : NULL;
    if (!own)
        return NULL;
    /* The server's flags are only its defaults, which must not change a run that is resumed. */
    kb_options options = *call.options;
    for (kb_option i = 0; i < KB_OPTIONS; i++) {
        options.from_flag[i] = own->from_flag[i];
        options.values[i] = own->from_flag[i] ? own->values[i] : options.values[i];
    }
    options.values[KB_OPTION_JSON] = "on";
    call.options = &options;
    return tool->run(&call, error);
}

void kb_tool_conclude(cJSON *result, cJSON *outcome, const char *cause)
{
    g_autofree char *json = kb_json_print(outcome);
    cJSON *text = cJSON_CreateObject();
    cJSON_AddStringToObject(text, "type", "text");
    cJSON_AddStringToObject(text, "text", json ? json : cause);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "content"), text);
    cJSON_AddBoolToObject(result, "isError", !outcome);
    if (outcome)
        cJSON_AddItemToObject(result, "structuredContent", outcome);
}

bool kb_call_command(kb_call *call, bool (*command)(kb_session *session, GError **error),
                     const char *const *operands, int worst_status, GError **error)
{
    kb_session *session = call->session;
    const kb_options *before = session->options;
    kb_options options = *call->options;
    options.operands = (GStrv)operands;
    session->options = &options;
    session->status = 0;
    bool ran = command(session, error);
    session->options = before;
    return ran && session->status <= worst_status;
}
