#ifndef KBAND_CUDA
#define KBAND_CUDA

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <type_traits>

namespace kband_export
{
template <class T>
constexpr bool is_real =
    std::is_floating_point_v<T> || std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

// False when the pointer is to another kind of number than the kernel was checked on.
template <class Checked, class T> constexpr bool holds(const T *)
{
    return !is_real<T> || std::is_same_v<T, Checked>;
}

template <class Value> struct passed {
    Value value;
    template <class T, std::enable_if_t<std::is_scalar_v<T> || is_real<T>, int> = 0>
    operator T() const
    {
        return (T)value;
    }
};

template <class Checked, class Value> constexpr bool holds(passed<Value> given)
{
    return holds<Checked>(given.value);
}

inline int attribute(cudaDeviceAttr which)
{
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, which, device);
    return value;
}

inline int64_t sm_count()
{
    return attribute(cudaDevAttrMultiProcessorCount);
}

inline bool runs_on(int capability, int sms)
{
    return sm_count() == sms && 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                                        attribute(cudaDevAttrComputeCapabilityMinor) ==
                                    capability;
}

inline bool same(dim3 a, dim3 b)
{
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

// Makes `to` wait for what `from` has been given.
inline void hand_over(cudaStream_t from, cudaStream_t to)
{
    cudaEvent_t done;
    if (from == to || cudaEventCreateWithFlags(&done, cudaEventDisableTiming) != cudaSuccess)
        return;
    cudaEventRecord(done, from);
    cudaStreamWaitEvent(to, done);
    cudaEventDestroy(done);
}

template <class Kernel> void allow(Kernel *kernel, int64_t shared_bytes)
{
    cudaFuncAttributes now;
    if (cudaFuncGetAttributes(&now, kernel) == cudaSuccess &&
        now.maxDynamicSharedSizeBytes < shared_bytes)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             (int)shared_bytes);
    if (now.requiredClusterWidth * now.requiredClusterHeight * now.requiredClusterDepth > 8)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
}

template <class... Parameter>
auto launch_together(void (*kernel)(Parameter...), dim3 grid, dim3 block, size_t shared_bytes,
                     cudaStream_t stream)
{
    return [=](Parameter... argument) {
        void *arguments[] = {(void *)&argument..., nullptr};
        cudaLaunchCooperativeKernel((const void *)kernel, grid, block, arguments, shared_bytes,
                                    stream);
    };
}
} // namespace kband_export

// Converts to whatever the kernel's parameter is.
template <class Value> kband_export::passed<Value> kband_pass(Value value)
{
    return {value};
}

#endif
