#include "profiler/cuda/run.h"

#include "profiler/compile/elf.h"
#include "profiler/cuda/counters.h"
#include "profiler/cuda/cuda.h"
#include "profiler/cuda/driver.h"
#include "profiler/process/worker.h"
#include "profiler/runner/entries.h"

/* Cycles that the host may need to queue one command. */
enum { QUEUE_CYCLES = 16000, FLUSH_BLOCKS_PER_SM = 8 };

/* Host code may take as long as many commands to launch anything, which then goes unseen. Its first
 * call may load a library, or start one. */
enum { COMMANDS_PER_HOST_CALL = 16, COUNTED_HOST_LAUNCHES = 256, HOST_START_S = 60 };

struct kb_module {
    GBytes *cubin;
    GStrv symbols;
    uint64_t global_bytes;
    bool used;
    CUmodule loaded;
    CUfunction *functions;
    kb_entries *host; /* In place of all that, for a file whose plan calls host code. */
};

static struct {
    CUdeviceptr flush_zeros;
    uint64_t flush_count;
    CUevent starts[KB_MAX_CALLS], ends[KB_MAX_CALLS];
} runner;

static bool open_runner(int index, GBytes *support, GError **error)
{
    if (!kb_cuda_find_device(index, error) || !kb_cuda_open_context(support, error))
        return false;
    for (int i = 0; i < KB_MAX_CALLS; i++) {
        if (!CU(cuEventCreate(&runner.starts[i], 0)) || !CU(cuEventCreate(&runner.ends[i], 0)))
            return false;
    }
    size_t size_bytes = 3 * (size_t)kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    runner.flush_count = size_bytes / 16;
    return CU(cuMemAlloc(&runner.flush_zeros, size_bytes)) &&
           CU(cuMemsetD8Async(runner.flush_zeros, 0, size_bytes, NULL)) && CU(cuCtxSynchronize());
}

static bool map(kb_memory *memory, bool writable, GError **error)
{
    CUmemGenericAllocationHandle handle = 0;
    return CU(cuMemImportFromShareableHandle(&handle, GINT_TO_POINTER(memory->fd),
                                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)) &&
           kb_cuda_map(memory, handle, writable, error);
}

bool kb_kernel_ok(CUresult result, GError **error)
{
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_ECC_UNCORRECTABLE)
        return kb_cuda_check(result, "running a kernel", error);
    const char *hint = result == CUDA_ERROR_ILLEGAL_ADDRESS
                           ? " (a read or write out of bounds, or a write to an input)"
                       : result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                           ? " (too many registers for this block size; use __launch_bounds__)"
                       : result == CUDA_ERROR_INVALID_VALUE
                           ? " (check block size, shared memory and cluster size)"
                           : "";
    return result == CUDA_SUCCESS ||
           kb_fail(error, KB_ERROR_CRASH, "%s%s", kb_cuda_describe(result), hint);
}

static int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    cu.cuFuncGetAttribute(&value, attribute, function);
    return value;
}

static int dynamic_shared_limit(CUfunction function)
{
    return kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
           function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
}

static bool load_afresh(kb_module *module, GError **error)
{
    if (module->loaded && !kb_kernel_ok(cu.cuCtxSynchronize(), error))
        return false;
    g_clear_pointer(&module->loaded, cu.cuModuleUnload);
    if (!kb_kernel_ok(cu.cuModuleLoadData(&module->loaded, g_bytes_get_data(module->cubin, NULL)),
                      error))
        return false;
    for (int i = 0; module->symbols[i]; i++) {
        CUfunction *function = &module->functions[i];
        if (cu.cuModuleGetFunction(function, module->loaded, module->symbols[i]) != CUDA_SUCCESS)
            return kb_fail(error, KB_ERROR_INPUT, "a launched function is not __global__");
        cu.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              dynamic_shared_limit(*function));
        cu.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    }
    return true;
}

static uint64_t size_of_globals(GBytes *cubin)
{
    g_autoptr(GArray) sections = kb_elf_sections(cubin);
    uint64_t size_bytes = 0;
    for (guint i = 0; i < sections->len; i++) {
        const kb_section *section = &g_array_index(sections, kb_section, i);
        size_bytes += g_str_has_prefix(section->name, ".nv.global") ? section->header->sh_size : 0;
    }
    return size_bytes;
}

/* Host code stays loaded, since CUDA's runtime cannot be unloaded safely. */
static void unload(kb_module *module)
{
    g_clear_pointer(&module->loaded, cu.cuModuleUnload);
    g_bytes_unref(module->cubin);
    g_strfreev(module->symbols);
    g_free(module->functions);
    g_free(module);
}

static kb_module *load(GBytes *cubin, const cJSON *functions, GError **error)
{
    if (kb_json_bool(functions->child, "host")) {
        kb_module module = {.host = kb_entries_load(cubin, functions, error)};
        return module.host ? g_memdup2(&module, sizeof module) : NULL;
    }
    g_autoptr(GStrvBuilder) symbols = g_strv_builder_new();
    const cJSON *function = NULL;
    cJSON_ArrayForEach(function, functions)
        g_strv_builder_add(symbols, kb_json_string(function, "symbol", ""));
    kb_module *module = g_new0(kb_module, 1);
    module->cubin = g_bytes_ref(cubin);
    module->symbols = g_strv_builder_end(symbols);
    module->global_bytes = size_of_globals(cubin);
    module->functions = g_new0(CUfunction, g_strv_length(module->symbols));
    if (!load_afresh(module, error))
        g_clear_pointer(&module, unload);
    return module;
}

static bool call_host(const kb_module *module, const kb_command *command, GError **error)
{
    const char *failure = kb_entries_call(module->host, command);
    return !failure || (kb_kernel_ok(cu.cuCtxSynchronize(), error) &&
                        kb_fail(error, KB_ERROR_CRASH, "the call on line %d failed: %s",
                                command->line, failure));
}

static bool launch(const kb_module *module, const kb_command *command, GError **error)
{
    if (module->host)
        return call_host(module, command, error);
    CUfunction function = module->functions[command->function];
    void *arguments[KB_MAX_ARGUMENTS];
    for (int i = 0; i < command->parameter_count; i++)
        arguments[i] = (char *)command->parameters + command->offsets[i];
    const unsigned *grid = command->grid, *block = command->block;
    CUresult result =
        command->cooperative
            ? cu.cuLaunchCooperativeKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                           block[2], command->shared_bytes, NULL, arguments)
            : cu.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                command->shared_bytes, NULL, arguments, NULL);
    if (result == CUDA_SUCCESS)
        return true;
    if ((int)command->shared_bytes > dynamic_shared_limit(function) &&
        result == CUDA_ERROR_INVALID_VALUE)
        return kb_fail(error, KB_ERROR_CRASH,
                       "the launch on line %d asks for more shared memory than the %d bytes left "
                       "to a block",
                       command->line, dynamic_shared_limit(function));
    /* An earlier kernel's fault surfaces here too, and is not this line's. */
    if (kb_kernel_ok(cu.cuCtxSynchronize(), error) && !kb_kernel_ok(result, error))
        g_prefix_error(error, "the launch on line %d failed: ", command->line);
    return false;
}

bool kb_cuda_write_memory(const kb_command *commands, size_t count, GError **error)
{
    CUresult result = CUDA_SUCCESS;
    for (const kb_command *command = commands; !result && command < commands + count; command++) {
        if (command->kind == KB_COMMAND_SET)
            result = cu.cuMemsetD8Async(command->address, command->byte, command->size_bytes, NULL);
        else if (command->kind == KB_COMMAND_COPY)
            result =
                cu.cuMemcpyDtoDAsync(command->address, command->source, command->size_bytes, NULL);
    }
    return kb_kernel_ok(result, error);
}

/* Lasts as long as the host may need to queue this many commands. */
static bool flush_cache(int commands_to_queue, GError **error)
{
    long long cycles = QUEUE_CYCLES * (commands_to_queue + 2LL);
    int blocks = FLUSH_BLOCKS_PER_SM * kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    void *arguments[] = {&runner.flush_zeros, &runner.flush_count, &cycles};
    return kb_cuda_launch_support("flush", blocks, arguments, NULL) ||
           (kb_kernel_ok(cu.cuCtxSynchronize(), error) &&
            kb_fail(error, KB_ERROR_MACHINE, "cannot flush the GPU's cache"));
}

bool kb_cuda_prepare(const kb_job *job, int commands_to_queue, GError **error)
{
    /* The first call after another process had the GPU reads up to 2 µs long, unless some work has
     * been waited for since. Among several calls the median drops it. */
    if (job->cold && job->calls == 1 && !flush_cache(0, error))
        return false;
    /* Lines that a kernel loaded with evict_last would outlast the flush. Older GPUs refuse the
     * reset, and have no such lines. */
    if (job->cold && !kb_kernel_ok(cu.cuCtxSynchronize(), error))
        return false;
    if (job->cold)
        cu.cuCtxResetPersistingL2Cache();
    return kb_cuda_write_memory(job->commands, (size_t)job->setup_count, error) &&
           (!job->cold || flush_cache(commands_to_queue, error));
}

static bool prepare_call(kb_module *module, const kb_job *job, GError **error)
{
    /* Loading again is the one way to reset every global, named or not. */
    if (module->global_bytes && module->used && !load_afresh(module, error))
        return false;
    module->used = true;
    int commands = job->command_count - job->setup_count;
    return kb_cuda_prepare(job, commands * (module->host ? COMMANDS_PER_HOST_CALL : 1), error);
}

static bool launch_call(kb_module *module, const kb_job *job, GError **error)
{
    for (const kb_command *command = job->commands + job->setup_count;
         command < job->commands + job->command_count; command++) {
        if (!(command->kind == KB_COMMAND_LAUNCH ? launch(module, command, error)
                                                 : kb_cuda_write_memory(command, 1, error)))
            return false;
    }
    return true;
}

void kb_cuda_note_launch(CUfunction function, int block_size, unsigned shared_bytes, bool leading,
                         kb_resources *resources)
{
    int spill_bytes = function_attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        resident = 0;
    resources->spill_bytes = MAX(resources->spill_bytes, spill_bytes);
    if (!leading)
        return;
    cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(&resident, function, block_size, shared_bytes);
    resources->registers = function_attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
    resources->shared_bytes =
        function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + (int)shared_bytes;
    resources->block_size = block_size;
    resources->occupancy = (double)resident * block_size /
                           kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
}

static kb_resources resources_of(const kb_module *module, const kb_job *job)
{
    kb_resources resources = {.peak_bytes = (double)module->global_bytes};
    double most_threads = 0;
    for (const kb_command *step = job->commands; step < job->commands + job->command_count;
         step++) {
        resources.peak_bytes += step->kind == KB_COMMAND_USE ? (double)step->size_bytes : 0;
        if (step->kind != KB_COMMAND_LAUNCH || module->host)
            continue;
        int block_size = (int)(step->block[0] * step->block[1] * step->block[2]);
        double threads = (double)block_size * step->grid[0] * step->grid[1] * step->grid[2];
        kb_cuda_note_launch(module->functions[step->function], block_size, step->shared_bytes,
                            threads > most_threads, &resources);
        most_threads = MAX(most_threads, threads);
    }
    return resources;
}

/* A kernel cannot be interrupted, so a late one takes this process with it. */
static bool run(kb_module *module, const kb_job *job, kb_outcome *outcome, GError **error)
{
    double start_s = module->host ? HOST_START_S : 0;
    kb_die_after(ITIMER_REAL, start_s + job->grace_s + job->calls * job->per_call_s);
    bool ran = true;
    for (int i = 0; ran && i < job->calls; i++) {
        ran = prepare_call(module, job, error) &&
              kb_kernel_ok(cu.cuEventRecord(runner.starts[i], NULL), error) &&
              launch_call(module, job, error) &&
              kb_kernel_ok(cu.cuEventRecord(runner.ends[i], NULL), error);
    }
    ran = ran && kb_kernel_ok(cu.cuCtxSynchronize(), error);
    kb_die_after(ITIMER_REAL, 0);
    for (int i = 0; ran && i < job->calls; i++) {
        float time_ms = 0;
        ran = CU(cuEventElapsedTime(&time_ms, runner.starts[i], runner.ends[i]));
        outcome->times_us[i] = time_ms * 1e3;
    }
    outcome->resources = resources_of(module, job);
    return ran;
}

static bool count(kb_module *module, const kb_job *job, kb_counters *counters, GError **error)
{
    int launches = module->host ? COUNTED_HOST_LAUNCHES : job->command_count - job->setup_count;
    return kb_cuda_read_counters(prepare_call, launch_call, module, job, launches, counters, error);
}

const kb_runner_ops kb_cuda_runner = {
    .open = open_runner,
    .toolkit = kb_cuda_toolkit,
    .map = map,
    .unmap = kb_cuda_unmap,
    .load = load,
    .unload = unload,
    .run = run,
    .count = count,
    .rest = kb_cuda_release_counters,
};
