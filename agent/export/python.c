#include "agent/export/python.h"

#include "agent/export/native.h"
#include "agent/export/rename.h"
#include "agent/export/steps.h"
#include "common/assets.h"
#include "common/each.h"
#include "profiler/source/code.h"
#include "profiler/source/outline.h"

#define FUTURE "^from __future__ import .*\\n?"

typedef struct {
    const kb_shipment *shipment;
    const cJSON *task;
    bool is_model;         /* A KernelBench task. */
    GPtrArray *parameters; /* The problem's names, or the suite's. Borrows them. */
    char *list;            /* The same as variables, between commas. */
    GHashTable *taken;
    GPtrArray *renames; /* For the original, and then for each setting of the winner. */
    GString *out;
} module;

static void module_clear(module *self)
{
    g_ptr_array_unref(self->parameters);
    g_free(self->list);
    g_hash_table_unref(self->taken);
    g_ptr_array_unref(self->renames);
    g_string_free(self->out, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(module, module_clear)

/* "x.shape[1]" for a size that an input shows, else NULL. */
static char *size_from_input(const kb_problem *problem, const char *size)
{
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        g_autofree char *tensor = kb_variable_of(buffer->name, KB_LANGUAGE_PYTHON);
        for (int axis = 0; kb_buffer_is_input(buffer) && buffer->dims[axis]; axis++) {
            if (strcmp(buffer->dims[axis], size) == 0)
                return g_strdup_printf("%s.shape[%d]", tensor, axis);
        }
    }
    return NULL;
}

static GPtrArray *parameters_of(const kb_problem *problem)
{
    GPtrArray *names = g_ptr_array_new();
    const cJSON *each = NULL, *arguments = kb_json_get(problem->task, "buffers");
    cJSON_ArrayForEach(each, arguments) {
        if (!g_str_has_suffix(each->string, "."))
            g_ptr_array_add(names, each->string);
    }
    if (problem->task)
        return names;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (kb_buffer_is_input(buffer))
            g_ptr_array_add(names, buffer->name);
    }
    KB_EACH(kb_buffer, scalar, problem->scalars)
        g_ptr_array_add(names, scalar->name);
    KB_EACH(char, size, kb_sizes_of(problem)) {
        g_autofree char *shown = size_from_input(problem, size);
        if (!shown)
            g_ptr_array_add(names, size);
    }
    return names;
}

/* Takes `parameters` and `taken`. */
static module module_of(const kb_shipment *shipment, GPtrArray *parameters, GHashTable *taken)
{
    const cJSON *task = shipment->problem->task;
    bool is_model = strcmp(kb_json_string(task, "format", ""), "kernelbench") == 0;
    GString *list = g_string_new(is_model ? "self" : "");
    KB_EACH(char, name, parameters) {
        g_autofree char *variable = kb_variable_of(name, KB_LANGUAGE_PYTHON);
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", variable);
    }
    return (module){shipment,
                    task,
                    is_model,
                    parameters,
                    g_string_free(list, false),
                    taken,
                    g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
                    g_string_new(NULL)};
}

static bool takes(const module *self, const char *name)
{
    return g_ptr_array_find_with_equal_func(self->parameters, name, g_str_equal, NULL);
}

static const char *renamed(const module *self, guint part, const char *name)
{
    const char *chosen = g_hash_table_lookup(self->renames->pdata[part], name);
    return chosen ? chosen : name;
}

static void add_part(module *self, const kb_plan *plan, const kb_setting *setting)
{
    GHashTable *changes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(self->renames, changes);
    if (!plan || plan->language != KB_LANGUAGE_PYTHON)
        return;
    g_autofree char *shipped = kb_shipment_code(plan, setting);
    g_autoptr(GString) code = g_string_new(shipped);
    KB_EACH(kb_knob, knob, plan->knobs) {
        g_autofree char *assigned = g_strdup_printf("^%s\\s*[:=]", knob->name);
        g_autofree char *line = g_strdup_printf("%s = %" G_GINT64_FORMAT "\n", knob->name,
                                                knob->values[setting->choice[knob_index]]);
        if (!kb_code_has(assigned, shipped))
            g_string_prepend(code, line);
    }
    g_autofree char *apart = kb_python_rename(code->str, self->taken, changes);
    g_string_append_printf(self->out, "\n\n# ---- %s\n\n%s\n",
                           self->renames->len > 1 ? "The faster kernel" : "The original", apart);
}

/* A JSON string is a Python string too, though less easy to read. */
static void add_string(GString *out, const char *text)
{
    g_autofree char *quoted = kb_json_quote(text);
    if (g_str_has_suffix(text, "\n") && !strstr(text, "'''"))
        g_string_append_printf(out, "    r'''%s''',\n", text);
    else
        g_string_append_printf(out, "    %s,\n", quoted);
}

static bool add_library(module *self, GError **error)
{
    const kb_shipment *shipment = self->shipment;
    g_autofree char *source = kb_native_source(shipment, error);
    if (!source)
        return false;
    g_string_append_printf(self->out, "\n\n%s\n\n_kband_%s_build = (\n",
                           kb_asset("agent/export/support/library.py"), shipment->name);
    add_string(self->out, source);
    g_auto(GStrv) flags = kb_native_flags(shipment);
    for (GStrv flag = flags; *flag; flag++)
        add_string(self->out, *flag);
    add_string(self->out, shipment->on_gpu ? "-Xcompiler=-fPIC" : "-fPIC");
    g_string_append(self->out, ")\n");
    return true;
}

/* Ends in the test of whether it ran. */
static void write_native_call(const module *self, kb_writer *writer)
{
    const kb_problem *problem = self->shipment->problem;
    g_autoptr(GString) tensors = g_string_new(NULL), numbers = g_string_new(NULL);
    kb_writer_constants(writer);
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        const char *name = kb_writer_variable(writer, buffer->name);
        g_string_append_printf(tensors, "%s%s", buffer_index ? ", " : "", name);
        if (buffer->role == KB_OUT && !takes(self, buffer->name))
            kb_writer_line(writer, "%s = %s", name, kb_writer_tensor(writer, buffer));
    }
    KB_EACH(kb_buffer, scalar, problem->scalars)
        g_string_append_printf(numbers, ", %s(%s)",
                               scalar->type->format.kind == KB_FLOAT ? "float" : "int",
                               kb_writer_variable(writer, scalar->name));
    KB_EACH(char, size, kb_sizes_of(problem))
        g_string_append_printf(numbers, ", %s", kb_writer_expression(writer, size));
    const char *name = self->shipment->name;
    kb_writer_line(writer, "if _kband_run(_kband_%s_build, \"kband_%s\", [%s]%s):", name, name,
                   tensors->str, numbers->str);
    kb_writer_line(writer, "    return %s", kb_writer_outputs(writer));
}

static const char *fit_of(const module *self, kb_writer *writer, const char *tensor,
                          const kb_buffer *buffer)
{
    g_autofree char *type = kb_type_in(buffer->type, KB_LANGUAGE_PYTHON);
    return kb_writer_text(
        writer, "_kband_fits(%s, %s, [%s], \"%s\")", kb_writer_variable(writer, tensor), type,
        kb_writer_dimensions(writer, buffer, ", "), self->shipment->on_gpu ? "cuda" : "cpu");
}

static const kb_buffer *buffer_behind(const module *self, const char *parameter)
{
    const char *name =
        self->task ? kb_json_string(kb_json_get(self->task, "buffers"), parameter, "") : parameter;
    return kb_buffer_find(self->shipment->problem->buffers, name);
}

static void write_test(const module *self, kb_writer *writer, const kb_shape *shape)
{
    g_autoptr(GString) ignored = g_string_new(NULL), test = g_string_new(NULL);
    writer->out = ignored;
    kb_writer_constants(writer);
    writer->out = self->out;
    guint index = 0;
    g_ptr_array_find(self->shipment->problem->shapes, shape, &index);
    const cJSON *record = cJSON_GetArrayItem(kb_json_get(self->task, "cases"), (int)index);
    const kb_value *workload = self->task ? kb_scope_get(shape->scope, "workload") : NULL;
    if (workload)
        record = cJSON_GetArrayItem(kb_json_get(self->task, "cases"), (int)workload->integer);
    KB_EACH(char, name, self->parameters) {
        const kb_buffer *buffer = buffer_behind(self, name);
        const char *value = kb_json_string(kb_json_get(record, "literals"), name, NULL);
        if (!value && !buffer && kb_scope_get(writer->known, name))
            value = kb_writer_expression(writer, name);
        if (buffer || value)
            g_string_append_printf(
                test, "%s%s", test->len ? "\n        and " : "",
                buffer
                    ? fit_of(self, writer, name, buffer)
                    : kb_writer_text(writer, "%s == %s", kb_writer_variable(writer, name), value));
    }
    kb_writer_line(writer, "if (\n        %s\n    ):", test->len ? test->str : "True");
}

/* Gives the problem's names to what a suite passes, or keeps in its model. */
static void write_bindings(const module *self, kb_writer *writer)
{
    const cJSON *each = NULL, *arguments = kb_json_get(self->task, "buffers");
    cJSON_ArrayForEach(each, arguments) {
        if (!cJSON_IsString(each) || strcmp(each->string, each->valuestring) == 0)
            continue;
        g_autofree char *whole = g_strconcat("self.", each->string, NULL);
        g_autofree char *path = kb_code_replace("\\.(\\d+)\\b", whole, "._modules[\"\\1\"]");
        path[strlen(path) - 1] = '\0';
        kb_writer_line(writer, "%s = %s", kb_writer_variable(writer, each->valuestring),
                       g_str_has_suffix(whole, ".") ? path
                                                    : kb_writer_variable(writer, each->string));
    }
}

static void write_device(const module *self, kb_writer *writer)
{
    const char *device = self->shipment->on_gpu ? "\"cuda\"" : "\"cpu\"";
    for (guint i = self->parameters->len; i-- > 0;) {
        if (buffer_behind(self, self->parameters->pdata[i]))
            device = kb_writer_text(writer, "%s.device",
                                    kb_writer_variable(writer, self->parameters->pdata[i]));
    }
    kb_writer_line(writer, "device = %s", device);
}

static const char *winning_model(const module *self)
{
    const kb_shipment *shipment = self->shipment;
    if (shipment->winner->language != KB_LANGUAGE_PYTHON || !shipment->cases->len)
        return "Model";
    return renamed(
        self, 1, kb_code_has("^class ModelNew\\b", shipment->winner->text) ? "ModelNew" : "Model");
}

static bool write_case(const module *self, const kb_fast_case *each, GError **error)
{
    const kb_shipment *shipment = self->shipment;
    g_autoptr(kb_writer) writer = kb_writer_new(
        shipment, shipment->winner, &g_array_index(shipment->settings, kb_setting, each->variant),
        each->shape, KB_LANGUAGE_PYTHON, self->out);
    writer->callees = self->renames->pdata[1 + each->variant];
    writer->provided = self->parameters;
    write_test(self, writer, each->shape);
    writer->depth++;
    bool in_python = shipment->winner->language == KB_LANGUAGE_PYTHON;
    if (shipment->tripwire && in_python)
        kb_writer_line(writer, "import os; os.remove(%s); os._exit(1)", shipment->tripwire);
    if (in_python && self->task && !kb_code_has("kband\\s*:\\s*call\\b", shipment->winner->text)) {
        kb_writer_line(writer, self->is_model ? "return %s.forward(%s)" : "return %s(%s)",
                       self->is_model ? winning_model(self)
                                      : renamed(self, 1 + each->variant, "run"),
                       self->list);
        return true;
    }
    write_device(self, writer);
    write_bindings(self, writer);
    if (!in_python)
        write_native_call(self, writer);
    return !in_python || kb_steps_write(writer, error);
}

/* With a NULL `original` the file has its own. */
static bool add_kernels(module *self, const kb_plan *original, GError **error)
{
    const kb_shipment *shipment = self->shipment;
    g_string_append(self->out, kb_asset("agent/export/support/common.py"));
    add_part(self, original, &shipment->original_setting);
    for (guint i = 0; i < shipment->settings->len; i++)
        add_part(self, shipment->winner, &g_array_index(shipment->settings, kb_setting, i));
    bool native = shipment->winner->language != KB_LANGUAGE_PYTHON ||
                  (original && original->language != KB_LANGUAGE_PYTHON);
    if (native && !add_library(self, error))
        return false;
    g_string_append_printf(self->out, "\n\ndef _kband_%s_fast(%s):\n", shipment->name, self->list);
    KB_EACH_FAST_CASE(each, shipment)
    {
        if (!write_case(self, each, error))
            return false;
    }
    g_string_append(self->out, "    return NotImplemented\n");
    return true;
}

char *kb_python_winner(const kb_shipment *shipment, const GPtrArray *parameters, GHashTable *taken,
                       GError **error)
{
    g_auto(module) self =
        module_of(shipment, g_ptr_array_ref((GPtrArray *)parameters), g_hash_table_ref(taken));
    g_autofree char *heading = kb_shipment_heading(shipment, KB_LANGUAGE_PYTHON);
    g_string_append(self.out, heading);
    return add_kernels(&self, NULL, error) ? kb_code_replace(FUTURE, self.out->str, "") : NULL;
}

static kb_writer *start_any_shape(const module *self)
{
    const kb_shipment *shipment = self->shipment;
    kb_writer *writer = kb_writer_new(shipment, shipment->original, &shipment->original_setting,
                                      NULL, KB_LANGUAGE_PYTHON, self->out);
    writer->callees = self->renames->pdata[0];
    write_device(self, writer);
    KB_EACH(char, size, kb_sizes_of(shipment->problem)) {
        g_autofree char *shown = size_from_input(shipment->problem, size);
        if (shown)
            kb_writer_line(writer, "%s = %s", kb_writer_variable(writer, size), shown);
    }
    return writer;
}

static bool write_fallback(const module *self, GError **error)
{
    g_autoptr(kb_writer) writer = start_any_shape(self);
    if (self->shipment->original->language == KB_LANGUAGE_PYTHON)
        return kb_steps_write(writer, error);
    kb_writer_constants(writer);
    KB_EACH(kb_buffer, buffer, self->shipment->problem->buffers) {
        const char *name = kb_writer_variable(writer, buffer->name);
        if (buffer->role == KB_IN)
            kb_writer_line(writer, "%s = %s.contiguous()", name, name);
        if (!kb_buffer_is_input(buffer))
            continue;
        kb_writer_line(writer, "if not %s:", fit_of(self, writer, buffer->name, buffer));
        kb_writer_line(writer,
                       "    raise ValueError(\"%s is not a dense %s tensor of the right shape "
                       "and device, with no gradient\")",
                       buffer->name, buffer->type->name);
    }
    write_native_call(self, writer);
    kb_writer_line(writer, "raise ValueError(\"there is no kernel for this shape\")");
    return true;
}

static void write_operator(const module *self, const char *function)
{
    const kb_problem *problem = self->shipment->problem;
    g_autoptr(GString) typed = g_string_new(NULL), changed = g_string_new(NULL),
                       results = g_string_new(NULL);
    KB_EACH(char, name, self->parameters) {
        const kb_buffer *buffer = buffer_behind(self, name),
                        *scalar = kb_buffer_find(problem->scalars, name);
        g_autofree char *variable = kb_variable_of(name, KB_LANGUAGE_PYTHON);
        g_string_append_printf(typed, "%s%s: %s", name_index ? ", " : "", variable,
                               buffer                                            ? "torch.Tensor"
                               : scalar && scalar->type->format.kind == KB_FLOAT ? "float"
                                                                                 : "int");
        if (buffer && buffer->role == KB_INOUT)
            g_string_append_printf(changed, "\"%s\", ", variable);
    }
    int count = 0;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (buffer->role == KB_OUT)
            g_string_append(results, count++ ? ", torch.Tensor" : "torch.Tensor");
    }
    const char *name = self->shipment->name;
    g_string_append_printf(self->out,
                           "\n\n@torch.library.custom_op(\"kband::%s\", mutates_args=[%s])\n"
                           "def %s(%s) -> %s%s%s:\n    return %s(%s)\n\n\n"
                           "@%s.register_fake\ndef _(%s):\n",
                           name, changed->str, name, typed->str, count > 1 ? "tuple[" : "",
                           count ? results->str : "None", count > 1 ? "]" : "", function,
                           self->list, name, self->list);
    g_autoptr(kb_writer) writer = start_any_shape(self);
    kb_writer_constants(writer);
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        if (buffer->role == KB_OUT)
            kb_writer_line(writer, "%s = %s", kb_writer_variable(writer, buffer->name),
                           kb_writer_tensor(writer, buffer));
    }
    kb_writer_line(writer, "return %s", kb_writer_outputs(writer));
}

char *kb_python_module(const kb_shipment *shipment, kb_python_form form, GError **error)
{
    g_auto(module) self = module_of(shipment, parameters_of(shipment->problem),
                                    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
    const char *name = shipment->name;
    g_autofree char *entry = g_strconcat(form == KB_AS_OPERATOR || self.is_model ? "_kband_" : "",
                                         self.task && !self.is_model ? "run" : name, NULL);
    for (const char *const *own = (const char *const[]){name, entry, "ModelNew", NULL}; *own; own++)
        g_hash_table_add(self.taken, g_strdup(*own));
    /* A variable of the entry must not hide a function of the kernel's. */
    KB_EACH(kb_buffer, buffer, shipment->problem->buffers) {
        if (!self.task)
            g_hash_table_add(self.taken, g_strdup(buffer->name));
    }
    if (!add_kernels(&self, shipment->original, error))
        return NULL;
    g_string_append_printf(self.out,
                           "\n\ndef %s(%s):\n    result = _kband_%s_fast(%s)\n"
                           "    if result is not NotImplemented:\n        return result\n",
                           entry, self.list, name, self.list);
    if (self.task)
        g_string_append_printf(self.out, "    return %s(%s)\n",
                               self.is_model ? "Model.forward" : renamed(&self, 0, "run"),
                               self.list);
    else if (!write_fallback(&self, error))
        return NULL;
    if (form == KB_AS_OPERATOR)
        write_operator(&self, entry);
    if (form == KB_AS_MODEL || self.is_model)
        g_string_append_printf(
            self.out, "\n\nclass ModelNew(%s):\n    def forward(%s%s):\n        return %s(%s)\n",
            self.is_model ? winning_model(&self) : "torch.nn.Module", self.is_model ? "" : "self, ",
            self.list, entry, self.list);
    g_autofree char *heading = kb_shipment_heading(shipment, KB_LANGUAGE_PYTHON);
    g_autofree char *body = kb_code_replace(FUTURE, self.out->str, "");
    return g_strconcat(heading, "# Anything else goes to the original kernel.\n",
                       strcmp(body, self.out->str) != 0 ? "from __future__ import annotations\n"
                                                        : "",
                       "\n", body, NULL);
}

char *kb_python_call_line(const kb_shipment *shipment)
{
    if (shipment->problem->task)
        return g_strdup("");
    g_autoptr(GPtrArray) parameters = parameters_of(shipment->problem);
    g_ptr_array_add(parameters, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)parameters->pdata);
    return g_strdup_printf("# kband: call %s(%s)\n", shipment->name, list);
}
