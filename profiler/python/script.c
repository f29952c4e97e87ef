#include "profiler/python/script.h"

#include "common/each.h"
#include "common/json.h"
#include "profiler/problem/rewrite.h"

/* Written out here, since cJSON would round a large integer and make a whole real an integer. */
static cJSON *exact_number(kb_value value)
{
    g_autofree char *text = value.kind == KB_REAL
                                ? g_strdup_printf("%.17e", value.real)
                                : g_strdup_printf("%" G_GINT64_FORMAT, value.integer);
    return cJSON_CreateRaw(text);
}

char *kb_python_unit(const kb_plan *plan, const kb_setting *setting)
{
    g_autoptr(cJSON) unit = cJSON_CreateObject();
    g_autofree char *source = kb_plan_source(plan, setting);
    cJSON_AddStringToObject(unit, "file", plan->file);
    cJSON_AddStringToObject(unit, "source", source);
    cJSON_AddStringToObject(unit, "tf32", kb_tf32_names[plan->problem->tf32]);
    cJSON *knobs = cJSON_AddObjectToObject(unit, "knobs");
    KB_EACH(kb_knob, knob, plan->knobs)
        cJSON_AddItemToObject(knobs, knob->name,
                              exact_number(kb_integer(knob->values[setting->choice[knob_index]])));
    if (plan->problem->task)
        cJSON_AddItemReferenceToObject(unit, "task", plan->problem->task);
    return kb_json_print(unit);
}

static void add_buffers(const kb_schedule *schedule, const uint64_t *addresses, cJSON *buffers)
{
    static const char *const roles[] = {"in", "out", "inout", "scratch"};
    for (guint i = 0; i < schedule->plan->problem->buffers->len + schedule->scratch->len; i++) {
        const kb_buffer *buffer = kb_schedule_buffer(schedule, (int)i);
        const kb_extent *extent = kb_schedule_extent(schedule, (int)i);
        cJSON *entry = kb_json_append_object(buffers);
        cJSON_AddStringToObject(entry, "name", buffer->name);
        cJSON_AddStringToObject(entry, "type", buffer->type->name);
        cJSON_AddStringToObject(entry, "role", roles[buffer->role]);
        cJSON_AddBoolToObject(entry, "custom", extent->custom);
        cJSON_AddItemToObject(entry, "address",
                              exact_number(kb_integer(addresses ? (int64_t)addresses[i] : 0)));
        cJSON *dims = cJSON_AddArrayToObject(entry, "dims");
        for (int axis = 0; axis < extent->rank; axis++)
            cJSON_AddItemToArray(dims, exact_number(kb_integer(extent->dims[axis])));
    }
}

static void add_values(kb_scope *scope, cJSON *values)
{
    GHashTableIter names;
    g_hash_table_iter_init(&names, scope);
    for (void *name; g_hash_table_iter_next(&names, &name, NULL);) {
        const kb_value *value = kb_scope_get(scope, name);
        if (value->kind != KB_POINTER)
            kb_json_set(values, name, exact_number(*value));
    }
}

static cJSON *describe_argument(kb_value value)
{
    if (value.kind != KB_POINTER)
        return exact_number(value);
    if (value.index < 0)
        return cJSON_CreateNull();
    cJSON *pointer = cJSON_CreateObject();
    cJSON_AddNumberToObject(pointer, "buffer", value.index);
    cJSON_AddItemToObject(pointer, "offset", exact_number(kb_integer(value.integer)));
    return pointer;
}

static cJSON *describe_step(const kb_step *step)
{
    cJSON *entry = cJSON_CreateObject();
    if (!step->function) {
        cJSON_AddNumberToObject(entry, "zero", step->zeroed);
        return entry;
    }
    cJSON_AddStringToObject(entry, "function", step->function);
    cJSON *arguments = cJSON_AddArrayToObject(entry, "arguments");
    KB_EACH(GArray, fields, step->arguments)
        cJSON_AddItemToArray(arguments, describe_argument(g_array_index(fields, kb_value, 0)));
    return entry;
}

cJSON *kb_python_script(const kb_schedule *schedule, kb_scope *scalars, const uint64_t *addresses)
{
    cJSON *script = cJSON_CreateObject();
    add_buffers(schedule, addresses, cJSON_AddArrayToObject(script, "buffers"));
    cJSON *values = cJSON_AddObjectToObject(script, "values");
    add_values(schedule->shape->scope, values);
    if (scalars)
        add_values(scalars, values);
    cJSON *steps = cJSON_AddArrayToObject(script, "steps");
    KB_EACH(kb_step, step, schedule->steps)
        cJSON_AddItemToArray(steps, describe_step(step));
    return script;
}
