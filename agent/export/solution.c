#include "agent/export/solution.h"

#include "agent/export/native.h"
#include "agent/export/python.h"
#include "agent/export/writer.h"
#include "common/each.h"
#include "profiler/source/code.h"

static void write_sizes(const kb_extent *extent, GString *out)
{
    g_string_append(out, "std::vector<int64_t>{");
    for (int axis = 0; axis < extent->rank; axis++)
        g_string_append_printf(out, "%s%" G_GINT64_FORMAT, axis ? ", " : "", extent->dims[axis]);
    g_string_append_c(out, '}');
}

static void write_case(const kb_shipment *shipment, const kb_shape *shape, GString *out)
{
    const kb_problem *problem = shipment->problem;
    g_string_append(out, "    if (true");
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        g_string_append_printf(out, "\n        && fits(%s_, ", buffer->name);
        write_sizes(&shape->extents[buffer_index], out);
        g_string_append_c(out, ')');
    }
    const cJSON *argument = NULL, *arguments = kb_json_get(problem->task, "buffers");
    cJSON_ArrayForEach(argument, arguments) {
        const kb_value *value = kb_scope_get(shape->scope, argument->string);
        if (!value || value->kind > KB_REAL || kb_buffer_find(problem->scalars, argument->string))
            continue;
        g_autofree char *literal = kb_literal_of(*value);
        g_string_append_printf(out, " && %s_ == %s", argument->string, literal);
    }
    g_string_append_printf(out, ") {\n        C10_CUDA_CHECK(kband_%s(", shipment->name);
    KB_EACH(kb_buffer, buffer, problem->buffers)
        g_string_append_printf(out, "%s_.data_ptr(), ", buffer->name);
    KB_EACH(kb_buffer, scalar, problem->scalars)
        g_string_append_printf(out, "%s_, ", scalar->name);
    KB_EACH(char, size, kb_sizes_of(problem))
        g_string_append_printf(out, "%" G_GINT64_FORMAT ", ",
                               kb_scope_get(shape->scope, size)->integer);
    g_string_append(out, "at::cuda::getCurrentCUDAStream()));\n        return;\n    }\n");
}

/* It takes its outputs after its inputs, as the suite's solutions do by default. */
static char *binding_of(const kb_shipment *shipment)
{
    const cJSON *task = shipment->problem->task, *each = NULL;
    g_autofree char *typed = kb_native_parameters(shipment);
    g_autofree char *untyped = kb_code_replace("\\w+ \\*", typed, "void *");
    GString *out = g_string_new(NULL);
    g_string_printf(
        out,
        "#include <ATen/cuda/CUDAContext.h>\n#include <c10/cuda/CUDAException.h>\n"
        "#include <torch/extension.h>\n\nextern \"C\" cudaError_t kband_%s(%s);\n\n"
        "static bool fits(const torch::Tensor &tensor, const std::vector<int64_t> &sizes)\n"
        "{\n    return tensor.is_contiguous() && tensor.sizes().equals(sizes);\n}\n\n"
        "void run(",
        shipment->name, untyped);
    const cJSON *arguments = kb_json_get(task, "buffers"), *results = kb_json_get(task, "results");
    cJSON_ArrayForEach(each, arguments)
        g_string_append_printf(out, "%s %s_, ", cJSON_IsString(each) ? "torch::Tensor" : "double",
                               cJSON_IsString(each) ? each->valuestring : each->string);
    int unnamed = 0;
    cJSON_ArrayForEach(each, results) {
        if (cJSON_IsString(each))
            g_string_append_printf(out, "torch::Tensor %s_, ", each->valuestring);
        else
            g_string_append_printf(out, "torch::Tensor unused%d, ", unnamed++);
    }
    g_string_append(g_string_truncate(out, out->len - strlen(", ")), ")\n{\n");
    KB_EACH_FAST_CASE(fast, shipment)
    write_case(shipment, fast->shape, out);
    g_string_append(out,
                    "    TORCH_CHECK(false, \"the kernel was not checked at this shape\");\n}\n\n"
                    "PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)\n{\n"
                    "    module.def(\"run\", &run);\n}\n");
    return g_string_free(out, false);
}

static void add_source(cJSON *solution, const char *path, const char *content)
{
    cJSON *source = kb_json_append_object(kb_json_get(solution, "sources"));
    cJSON_AddStringToObject(source, "path", path);
    cJSON_AddStringToObject(source, "content", content);
}

static void add_list(cJSON *object, const char *key, const char *const *words)
{
    cJSON_AddItemToObject(object, key,
                          cJSON_CreateStringArray(words, (int)g_strv_length((char **)words)));
}

char *kb_solution_json(kb_shipment *shipment, GError **error)
{
    bool cuda = shipment->winner->language == KB_LANGUAGE_CUDA;
    if (cuda)
        kb_shipment_take_all_cases(shipment);
    g_autofree char *code = cuda ? kb_native_source(shipment, error)
                                 : kb_python_module(shipment, KB_AS_FUNCTION, error);
    if (!code)
        return NULL;
    const cJSON *first = cJSON_GetArrayItem(kb_json_get(shipment->problem->task, "cases"), 0);
    g_autofree char *name = g_strconcat("kband_", shipment->name, NULL);
    g_autoptr(cJSON) solution = cJSON_CreateObject();
    cJSON_AddStringToObject(solution, "name", name);
    cJSON_AddStringToObject(solution, "definition",
                            kb_json_string(kb_json_get(first, "trace"), "definition", ""));
    cJSON_AddStringToObject(solution, "author", "kband");
    cJSON *spec = cJSON_AddObjectToObject(solution, "spec");
    const char *language = cuda ? "cuda_cpp" : strstr(code, "triton.jit") ? "triton" : "pytorch";
    add_list(spec, "languages", (const char *const[]){language, NULL});
    add_list(spec, "target_hardware", (const char *const[]){"LOCAL", NULL});
    cJSON_AddStringToObject(spec, "entry_point", cuda ? "main.cpp::run" : "main.py::run");
    cJSON_AddArrayToObject(spec, "dependencies");
    cJSON_AddBoolToObject(spec, "destination_passing_style", cuda);
    cJSON_AddArrayToObject(solution, "sources");
    add_source(solution, cuda ? "kernel.cu" : "main.py", code);
    if (cuda) {
        g_autofree char *binding = binding_of(shipment);
        add_source(solution, "main.cpp", binding);
        cJSON_AddStringToObject(spec, "binding", "torch");
        /* PyTorch turns off the conversions and operators of 16-bit types. */
        g_auto(GStrv) own = kb_native_flags(shipment);
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_addv(builder, (const char **)own);
        g_strv_builder_add_many(builder, "-U__CUDA_NO_HALF_OPERATORS__",
                                "-U__CUDA_NO_HALF2_OPERATORS__", "-U__CUDA_NO_HALF_CONVERSIONS__",
                                "-U__CUDA_NO_BFLOAT16_CONVERSIONS__", NULL);
        g_auto(GStrv) flags = g_strv_builder_end(builder);
        add_list(cJSON_AddObjectToObject(spec, "compile_options"), "cuda_cflags",
                 (const char *const *)flags);
    }
    char *printed = cJSON_Print(solution), *text = g_strconcat(printed, "\n", NULL);
    cJSON_free(printed);
    return text;
}
