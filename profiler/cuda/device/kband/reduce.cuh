#pragma once

// Reductions over a warp or a block, for any type that a shuffle takes. Every thread of the warp or
// block must make the call, and every one gets the result.

namespace kb
{

// Over each aligned group of LANES lanes. `combine` must be commutative.
template <int LANES = 32, class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine)
{
    static_assert(LANES > 0 && LANES <= 32 && (LANES & (LANES - 1)) == 0,
                  "LANES must be a power of two, at most 32");
#pragma unroll
    for (int step = LANES / 2; step > 0; step /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, step));
    return value;
}

template <int LANES = 32, class T> __device__ __forceinline__ T warp_sum(T value)
{
    return warp_reduce<LANES>(value, [](T a, T b) { return a + b; });
}

template <int LANES = 32, class T> __device__ __forceinline__ T warp_max(T value)
{
    return warp_reduce<LANES>(value, [](T a, T b) { return max(a, b); });
}

namespace detail
{
__device__ __forceinline__ int thread_in_block()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
} // namespace detail

// The sum over the lanes up to and including this one.
template <class T> __device__ __forceinline__ T warp_scan(T value)
{
    int lane = detail::thread_in_block() % 32;
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
        T before = __shfl_up_sync(0xffffffff, value, step);
        if (lane >= step)
            value += before;
    }
    return value;
}

// The block must hold a whole number of warps.
template <class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine)
{
    __shared__ T partial[32];
    int thread = detail::thread_in_block();
    int lane = thread % 32;
    int warps = blockDim.x * blockDim.y * blockDim.z / 32;

    value = warp_reduce(value, combine);
    if (lane == 0)
        partial[thread / 32] = value;
    __syncthreads();
    if (lane < warps)
        value = partial[lane];
    __syncthreads(); // The next call overwrites partial.

    // Lanes past the last warp are skipped, so `combine` needs no identity.
#pragma unroll
    for (int step = 16; step > 0; step /= 2) {
        T later = __shfl_down_sync(0xffffffff, value, step);
        if (lane + step < warps)
            value = combine(value, later);
    }
    return __shfl_sync(0xffffffff, value, 0);
}

template <class T> __device__ __forceinline__ T block_sum(T value)
{
    return block_reduce(value, [](T a, T b) { return a + b; });
}

template <class T> __device__ __forceinline__ T block_max(T value)
{
    return block_reduce(value, [](T a, T b) { return max(a, b); });
}

} // namespace kb
