#ifndef KBAND_WORKSPACE
#define KBAND_WORKSPACE

#include <mutex>

namespace kband_export
{
// From a pool that keeps its memory, since the default one gives it back at each synchronisation.
struct workspace {
    void *start = nullptr;
    cudaStream_t stream;

    workspace(size_t bytes, cudaStream_t on) : stream(on)
    {
        static std::once_flag made[64];
        static cudaMemPool_t pools[64];
        int device = 0;
        if (cudaGetDevice(&device) != cudaSuccess || device >= 64)
            return;
        std::call_once(made[device], [device] {
            cudaMemPoolProps properties = {};
            properties.allocType = cudaMemAllocationTypePinned;
            properties.location.type = cudaMemLocationTypeDevice;
            properties.location.id = device;
            uint64_t kept = UINT64_MAX;
            cudaMemPoolCreate(&pools[device], &properties);
            cudaMemPoolSetAttribute(pools[device], cudaMemPoolAttrReleaseThreshold, &kept);
        });
        cudaMallocFromPoolAsync(&start, bytes ? bytes : 1, pools[device], stream);
    }

    ~workspace()
    {
        if (start)
            cudaFreeAsync(start, stream);
    }
};
} // namespace kband_export

#define KBAND_SCRATCH(type, name, bytes)                                                           \
    kband_export::workspace name##memory(bytes, stream);                                           \
    if (!name##memory.start)                                                                       \
        return false;                                                                              \
    type *name = (type *)name##memory.start

#endif
