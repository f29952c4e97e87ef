// The judge's own kernels.
#include "profiler/cuda/device/support.h"
#include "profiler/data/element.h"

static __device__ uint64_t thread_index()
{
    return (uint64_t)blockIdx.x * KB_SUPPORT_THREADS + threadIdx.x;
}

static __device__ uint64_t thread_count()
{
    return (uint64_t)gridDim.x * KB_SUPPORT_THREADS;
}

extern "C" __global__ void fill(const __grid_constant__ kb_fill job)
{
    kb_fill_part(&job, thread_index(), thread_count());
}

extern "C" __global__ void tally(const __grid_constant__ kb_comparison job, kb_tally *by_block)
{
    __shared__ kb_tally parts[KB_SUPPORT_THREADS];
    parts[threadIdx.x] = kb_tally_part(&job, thread_index(), thread_count());
    for (int half = KB_SUPPORT_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            kb_tally_add(&parts[threadIdx.x], &parts[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        by_block[blockIdx.x] = parts[0];
}

// Empties L2 by reading: writing would leave dirty lines for the timed kernel to evict. It lasts at
// least `cycles`, so that the host has queued the whole timed call before the clock starts.
extern "C" __global__ void flush(uint4 *zeros, uint64_t count, long long cycles)
{
    long long start = clock64();
    unsigned seen = 0;
#pragma unroll 4
    for (uint64_t i = thread_index(); i < count; i += thread_count()) {
        uint4 value = __ldcg(&zeros[i]);
        seen |= value.x | value.y | value.z | value.w;
    }
    if (seen)
        zeros[0].x = 0;
    while (thread_index() == 0 && clock64() - start < cycles) {
    }
}

extern "C" __global__ void nothing()
{
}

static __device__ uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Watches the time go by. It jumps when another process is given the GPU.
extern "C" __global__ void watch(uint64_t duration_ns, kb_watch *seen)
{
    if (thread_index() != 0)
        return;
    uint64_t start = nanoseconds(), last = start, longest_gap = 0;
    long long first_cycle = clock64();
    while (last - start < duration_ns) {
        uint64_t now = nanoseconds();
        longest_gap = max(longest_gap, now - last);
        last = now;
    }
    *seen = {longest_gap / 1e3, (clock64() - first_cycle) * 1e3 / (last - start)};
}
