#include "profiler/cuda/signature.h"
#include "common/json.h"

char *kb_signature_declare(GString *source, const cJSON *function, int index)
{
    g_string_append_printf(
        source, "#line %d\nusing kband_signature_%d = kband_parameters::signature<decltype(&%s)",
        kb_json_int(function, "line", 1), index, kb_json_string(function, "name", ""));
    const cJSON *kinds = NULL, *arguments = kb_json_get(function, "arguments");
    cJSON_ArrayForEach(kinds, arguments) {
        g_string_append(source, ", kband_parameters::numbers<");
        for (int place = 0; kinds->valuestring[place] && kinds->valuestring[0] != 'm'; place++)
            g_string_append_printf(source, "%s%d", place ? ", " : "", place);
        g_string_append_c(source, '>');
    }
    g_string_append(source, ">::type;\n");
    return g_strdup_printf("kband_parameters::spell<kband_signature_%d>", index);
}

/* Reads a spelling's mangled numbers: "Lin8E" is -8 and "Li112E" is 112. A list that repeats an
 * earlier one would be abbreviated, which is why the spelling is a single list. */
static void read_parameters(const char *mangled, cJSON *parameters)
{
    cJSON *parameter = NULL;
    for (const char *at = mangled; (at = strstr(at, "Li"));) {
        at += 2;
        if (*at == 'n') {
            cJSON_AddItemToArray(parameters, parameter = cJSON_CreateObject());
            cJSON_AddNumberToObject(parameter, "size", (double)g_ascii_strtoll(at + 1, NULL, 10));
        } else if (parameter) {
            g_autofree char *fields =
                g_strdup_printf("%s%c", kb_json_string(parameter, "fields", ""),
                                (int)g_ascii_strtoll(at, NULL, 10));
            kb_json_set(parameter, "fields", cJSON_CreateString(fields));
        }
    }
}

void kb_signature_read(const char *symbol, const char *spelling, cJSON *functions)
{
    cJSON *function = kb_json_append_object(functions);
    cJSON_AddStringToObject(function, "symbol", symbol);
    read_parameters(spelling, cJSON_AddArrayToObject(function, "parameters"));
}
