#pragma once

// Hopper's asynchronous copies between global and shared memory, and the barriers that they signal.

struct CUtensorMap_st; // CUtensorMap, without the host's header.

namespace kb
{

__device__ __forceinline__ unsigned shared_address(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

// The block's dynamic shared memory, from its first multiple of 1024: a swizzle repeats at that
// distance and is taken from the address. The launch must give 1024 bytes to spare.
template <class T> __device__ __forceinline__ T *aligned_shared()
{
    extern __shared__ __align__(16) unsigned char kb_dynamic_shared[];
    // Adding an offset, unlike rounding the pointer, keeps the address space known.
    return (T *)(kb_dynamic_shared + (-shared_address(kb_dynamic_shared) & 1023));
}

// Where element `index` of a box lies, when its rows are SWIZZLE bytes long and swizzled.
template <int SWIZZLE = 128, class T> __device__ __forceinline__ T *swizzled(T *box, int index)
{
    static_assert(SWIZZLE == 32 || SWIZZLE == 64 || SWIZZLE == 128, "SWIZZLE is 32, 64 or 128");
    unsigned offset = index * sizeof(T);
    return box + (offset ^ (offset >> 3 & (SWIZZLE - 16))) / sizeof(T);
}

// An mbarrier, in shared memory. A phase ends when `arrivals` threads have arrived and all the
// bytes that they expect have landed.
struct Barrier {
    unsigned long long state;

    __device__ __forceinline__ void init(unsigned arrivals)
    {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
    }

    __device__ __forceinline__ void arrive()
    {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    __device__ __forceinline__ void arrive_expecting(unsigned bytes)
    {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    // On the same barrier in a block of the cluster. That frees a stage, but it publishes no
    // ordinary stores to that block.
    __device__ __forceinline__ void arrive_in(unsigned rank)
    {
        asm volatile(
            "{\n.reg .b32 remote;\n"
            "mapa.shared::cluster.u32 remote, %0, %1;\n"
            "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" ::"r"(shared_address(this)),
            "r"(rank)
            : "memory");
    }

    // Until the phase with this number, counted from 0, has ended. Only its parity is looked at, so
    // a new barrier lets phase -1 or 1 through.
    __device__ __forceinline__ void wait(int phase)
    {
        asm volatile("{\n.reg .pred ended;\n"
                     "KB_AGAIN:\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "@ended bra KB_ENDED;\n"
                     "bra KB_AGAIN;\n"
                     "KB_ENDED:\n}" ::"r"(shared_address(this)),
                     "r"(phase & 1)
                     : "memory");
    }
};

// Makes this thread's ordinary stores to shared memory visible to TMA and wgmma.
__device__ __forceinline__ void fence_async()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// For the thread that has initialised barriers, before the block or the cluster synchronises.
__device__ __forceinline__ void fence_barrier_init()
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    fence_async();
}

__device__ __forceinline__ unsigned cluster_rank()
{
    unsigned rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// Not the `aligned` form, since a producer's warp is seldom converged.
__device__ __forceinline__ void cluster_sync()
{
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// Synchronises so many threads, in whole warps. Ids run from 1 to 15; __syncthreads has 0.
__device__ __forceinline__ void named_sync(unsigned id, unsigned threads)
{
    asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void prefetch_map(const CUtensorMap_st *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// The instruction differs with the rank. It always gets five coordinates, as %0 to %4, and uses the
// first so many; the operands given here follow from %5.
#define KB_TENSOR_COPY_AS(text, ...)                                                               \
    asm volatile("cp.async.bulk.tensor." text ::"r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]),        \
                 "r"(c[4]), __VA_ARGS__                                                            \
                 : "memory")
#define KB_TENSOR_COPY(at, before, after, ...)                                                     \
    constexpr int RANK = sizeof...(at);                                                            \
    static_assert(RANK >= 1 && RANK <= 5,                                                          \
                  "give a coordinate for each of the buffer's dimensions");                        \
    const int c[5] = {(int)at...};                                                                 \
    if constexpr (RANK == 1)                                                                       \
        KB_TENSOR_COPY_AS("1d" before "{%0}" after, __VA_ARGS__);                                  \
    else if constexpr (RANK == 2)                                                                  \
        KB_TENSOR_COPY_AS("2d" before "{%0, %1}" after, __VA_ARGS__);                              \
    else if constexpr (RANK == 3)                                                                  \
        KB_TENSOR_COPY_AS("3d" before "{%0, %1, %2}" after, __VA_ARGS__);                          \
    else if constexpr (RANK == 4)                                                                  \
        KB_TENSOR_COPY_AS("4d" before "{%0, %1, %2, %3}" after, __VA_ARGS__);                      \
    else                                                                                           \
        KB_TENSOR_COPY_AS("5d" before "{%0, %1, %2, %3, %4}" after, __VA_ARGS__)

// Coordinates go innermost first. The whole box's bytes land on the barrier, even those outside the
// buffer, which read as zeros.
template <class... Index>
__device__ __forceinline__ void tma_load(void *box, const CUtensorMap_st *map, Barrier &barrier,
                                         Index... at)
{
    KB_TENSOR_COPY(at, ".shared::cluster.global.mbarrier::complete_tx::bytes [%5], [%6, ",
                   "], [%7];", "r"(shared_address(box)), "l"(map), "r"(shared_address(&barrier)));
}

// To the same box and barrier in each block of the cluster whose rank is a bit of `blocks`.
template <class... Index>
__device__ __forceinline__ void tma_multicast(void *box, const CUtensorMap_st *map,
                                              Barrier &barrier, unsigned short blocks, Index... at)
{
    KB_TENSOR_COPY(
        at, ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%5], [%6, ",
        "], [%7], %8;", "r"(shared_address(box)), "l"(map), "r"(shared_address(&barrier)),
        "h"(blocks));
}

// What lies past the buffer's end is not written. No coordinate may be negative.
template <class... Index>
__device__ __forceinline__ void tma_store(const CUtensorMap_st *map, const void *box, Index... at)
{
    KB_TENSOR_COPY(at, ".global.shared::cta.bulk_group [%5, ", "], [%6];", "l"(map),
                   "r"(shared_address(box)));
}

#undef KB_TENSOR_COPY
#undef KB_TENSOR_COPY_AS

// Plain runs of bytes need no map. Addresses and sizes are multiples of 16.
__device__ __forceinline__ void bulk_load(void *to, const void *from, unsigned bytes,
                                          Barrier &barrier)
{
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes),
          "r"(shared_address(&barrier))
        : "memory");
}

__device__ __forceinline__ void bulk_store(void *to, const void *from, unsigned bytes)
{
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 :
                 : "l"(__cvta_generic_to_global(to)), "r"(shared_address(from)), "r"(bytes)
                 : "memory");
}

// Closes this thread's group of stores.
__device__ __forceinline__ void store_commit()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Until all but this thread's last PENDING groups have read their shared memory.
template <int PENDING = 0> __device__ __forceinline__ void store_wait()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

} // namespace kb
