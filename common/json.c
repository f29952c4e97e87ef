#include "common/json.h"

cJSON *kb_json_get(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *kb_json_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *value = cJSON_GetStringValue(kb_json_get(object, key));
    return value ? value : fallback;
}

double kb_json_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *member = kb_json_get(object, key);
    return cJSON_IsNumber(member) ? member->valuedouble : fallback;
}

int kb_json_int(const cJSON *object, const char *key, int fallback)
{
    const cJSON *member = kb_json_get(object, key);
    return cJSON_IsNumber(member) ? member->valueint : fallback;
}

bool kb_json_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(kb_json_get(object, key));
}

void kb_json_set(cJSON *object, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddItemToObject(object, key, value);
}

void kb_json_copy(cJSON *to, const cJSON *from, const char *const *keys)
{
    for (; *keys; keys++) {
        const cJSON *member = kb_json_get(from, *keys);
        if (member)
            kb_json_set(to, *keys, cJSON_Duplicate(member, true));
    }
}

cJSON *kb_json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

char *kb_json_quote(const char *text)
{
    g_autoptr(cJSON) string = cJSON_CreateString(text);
    return kb_json_print(string);
}

char *kb_json_print(const cJSON *json)
{
    return json ? cJSON_PrintUnformatted(json) : NULL;
}
