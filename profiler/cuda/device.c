#include "profiler/cuda/cuda.h"
#include "profiler/cuda/device/support.h"
#include "profiler/cuda/driver.h"

#include <unistd.h>

enum { MOST_BLOCKS = 2048 };

static CUdeviceptr partial_tallies;

static CUmemAllocationProp shareable(void)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = cu.device}};
}

static bool identify(int index, kb_device_info *info, GError **error)
{
    *info = (kb_device_info){0};
    CUuuid uuid;
    int driver = 0;
    size_t memory_bytes = 0;
    if (!kb_cuda_find_device(index, error) ||
        !CU(cuDeviceGetName(info->name, sizeof info->name, cu.device)) ||
        !CU(cuDeviceGetUuid(&uuid, cu.device)) || !CU(cuDriverGetVersion(&driver)) ||
        !CU(cuDeviceGetCount(&info->gpu_count)) || !CU(cuDeviceTotalMem(&memory_bytes, cu.device)))
        return false;
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        g_snprintf(info->id + 2 * i, 3, "%02x", (unsigned char)uuid.bytes[i]);
    g_snprintf(info->driver, sizeof info->driver, "CUDA %d.%d", driver / 1000, driver % 1000 / 10);
    int major = kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    /* From Hopper on, the newest instructions need the target of that one architecture. */
    g_snprintf(info->target, sizeof info->target, "sm_%d%d%s", major,
               kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
               major >= 9 ? "a" : "");
    info->sm_count = kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    info->l2_bytes = kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    info->shared_bytes_per_block =
        kb_cuda_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    info->memory_bytes = (int64_t)memory_bytes;
    CUmemAllocationProp properties = shareable();
    return CU(cuMemGetAllocationGranularity(&info->granule_bytes, &properties,
                                            CU_MEM_ALLOC_GRANULARITY_MINIMUM));
}

static bool open_device(GBytes *support, GError **error)
{
    return kb_cuda_open_context(support, error) &&
           CU(cuMemAlloc(&partial_tallies, MOST_BLOCKS * sizeof(kb_tally)));
}

static bool allocate(kb_memory *memory, GError **error)
{
    CUmemAllocationProp properties = shareable();
    CUmemGenericAllocationHandle handle = 0;
    if (!CU(cuMemCreate(&handle, memory->size_bytes, &properties, 0)))
        return false;
    if (!CU(cuMemExportToShareableHandle(&memory->fd, handle, properties.requestedHandleTypes,
                                         0))) {
        cu.cuMemRelease(handle);
        return false;
    }
    bool mapped = kb_cuda_map(memory, handle, true, error);
    if (!mapped)
        close(memory->fd);
    return mapped;
}

static void release(kb_memory *memory)
{
    kb_cuda_unmap(memory);
    close(memory->fd);
}

static bool set(uint64_t address, uint8_t byte, size_t size_bytes, GError **error)
{
    return CU(cuMemsetD8Async(address, byte, size_bytes, NULL)) && CU(cuCtxSynchronize());
}

static bool read_out(uint64_t address, void *to, size_t size_bytes, GError **error)
{
    return CU(cuMemcpyDtoH(to, address, size_bytes));
}

static bool write_in(uint64_t address, const void *from, size_t size_bytes, GError **error)
{
    return CU(cuMemcpyHtoD(address, from, size_bytes)) && CU(cuCtxSynchronize());
}

static int blocks_for(uint64_t count)
{
    return (int)MIN(count / KB_SUPPORT_THREADS + 1, MOST_BLOCKS);
}

static bool fill(const kb_fill *job, GError **error)
{
    return kb_cuda_launch_support("fill", blocks_for(job->count), (void *[]){(void *)job}, error) &&
           CU(cuCtxSynchronize());
}

static bool tally(const kb_comparison *job, kb_tally *total, GError **error)
{
    int blocks = blocks_for(job->count);
    g_autofree kb_tally *parts = g_new(kb_tally, blocks);
    if (!kb_cuda_launch_support("tally", blocks, (void *[]){(void *)job, &partial_tallies},
                                error) ||
        !read_out(partial_tallies, parts, (size_t)blocks * sizeof *parts, error))
        return false;
    *total = (kb_tally){0};
    for (int i = 0; i < blocks; i++)
        kb_tally_add(total, &parts[i]);
    return true;
}

/* Longer than a time slice, so that a rival process is sure to interrupt. */
#define WATCH_NS 4000000
#define INTERRUPTION_US 200
/* A busy GPU sheds a few percent of its clock as a matter of course. */
#define THROTTLED_SHARE 0.9

static bool is_calm(void)
{
    static double best_megahertz;
    uint64_t duration_ns = WATCH_NS;
    kb_watch seen;
    if (!kb_cuda_launch_support("watch", 1, (void *[]){&duration_ns, &partial_tallies}, NULL) ||
        !read_out(partial_tallies, &seen, sizeof seen, NULL) ||
        seen.longest_gap_us > INTERRUPTION_US)
        return false;
    best_megahertz = MAX(best_megahertz, seen.megahertz);
    return seen.megahertz >= THROTTLED_SHARE * best_megahertz;
}

static CUtensorMapDataType map_type(kb_format format)
{
    /* A copy does not care what the bits mean, but a reducing store does. */
    if (format.size == 1)
        return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    if (format.kind != KB_FLOAT)
        return format.size == 2   ? CU_TENSOR_MAP_DATA_TYPE_UINT16
               : format.size == 4 ? CU_TENSOR_MAP_DATA_TYPE_INT32
                                  : CU_TENSOR_MAP_DATA_TYPE_INT64;
    return format.size == 8             ? CU_TENSOR_MAP_DATA_TYPE_FLOAT64
           : format.size == 4           ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
           : format.mantissa_bits == 10 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                                        : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
}

static bool encode_map(const kb_tensor_map *map, const kb_extent *extent, kb_format format,
                       uint64_t address, void *encoded, GError **error)
{
    cuuint64_t dims[KB_MAX_MAP_RANK], strides[KB_MAX_MAP_RANK], stride = (cuuint64_t)format.size;
    cuuint32_t box[KB_MAX_MAP_RANK], steps[KB_MAX_MAP_RANK];
    for (int i = 0; i < extent->rank; i++) {
        int axis = extent->rank - 1 - i;
        dims[i] = (cuuint64_t)extent->dims[axis];
        strides[i] = stride *= dims[i];
        box[i] = (cuuint32_t)map->box[axis];
        steps[i] = 1;
    }
    CUtensorMapSwizzle swizzle = map->swizzle_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                 : map->swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                 : map->swizzle_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                            : CU_TENSOR_MAP_SWIZZLE_NONE;
    _Alignas(128) CUtensorMap result;
    if (cu.cuTensorMapEncodeTiled(
            &result, map_type(format), (cuuint32_t)extent->rank, (void *)address, dims, strides,
            box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
        return kb_fail(error, KB_ERROR_INPUT,
                       "the tensor map is refused: it needs Hopper or later, rows of the buffer "
                       "and of the box that are multiples of 16 bytes, and box rows no wider than "
                       "the swizzle");
    memcpy(encoded, &result, KB_TENSOR_MAP_BYTES);
    return true;
}

const kb_device_ops kb_cuda_device = {
    .identify = identify,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .set = set,
    .read = read_out,
    .write = write_in,
    .fill = fill,
    .tally = tally,
    .is_calm = is_calm,
    .encode_map = encode_map,
};
