// kband: case n=67108864 bins=50257
// kband: check n=100003 bins=1003
// kband: check n=10000003 bins=50257 tokens=values(50256)
// kband: check n=5 bins=3
// kband: assume bins <= 50257
// kband: in tokens i32[n] range(0, bins)
// kband: out counts i32[bins]
// kband: bytes 4 * (n + bins)

// idea: a full 32-bit shared histogram per SM, merged through byte-sized partials with the rare high parts sent by global atomics.
// kband: tune U = 4, 2, 3, 6 for redesign
// kband: tune FUSED = 1, 0 for redesign
// kband: tune HINT = 1, 0 for redesign
// kband: let W = cdiv(bins, 128) * 32
// kband: scratch part u32[SM_COUNT, W]
// kband: scratch high i32[W * 4] zeroed
// kband: launch histogram<SM_COUNT><<<SM_COUNT, 1024, W * 16>>>(tokens, counts, part, high, n, bins, W) cooperative if FUSED == 1
// kband: launch histogram<SM_COUNT><<<SM_COUNT, 1024, W * 16>>>(tokens, counts, part, high, n, bins, W) if FUSED == 0
// kband: launch finish<SM_COUNT><<<cdiv(W, 128), 1024>>>(counts, part, high, bins, W) if FUSED == 0

#include <cooperative_groups.h>

#define U 4
#define FUSED 1
#define HINT 1

__device__ __forceinline__ int4 load16(const int4 *p)
{
    if (HINT == 0)
        return __ldcs(p);
    int4 v;
    asm volatile("ld.global.nc.L1::no_allocate.v4.s32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(p));
    return v;
}

template <int G>
__device__ __forceinline__ void merge(uint2 *buf, int tile, int *counts, const unsigned *part,
                                      const int *high, int bins, int W)
{
    const int t = threadIdx.x, w = tile * 128 + (t & 127), g = t >> 7;
    const int bin = tile * 512 + t;
    const bool writes = t < 512 && bin < bins;
    int total = writes ? __ldcg(high + bin) : 0;
    constexpr int K = (G + 7) / 8;
    unsigned v[K], a = 0, b = 0;
#pragma unroll
    for (int k = 0; k < K; k++)
        v[k] = (w < W && g + 8 * k < G) ? __ldcg(part + (g + 8 * k) * W + w) : 0u;
#pragma unroll
    for (int k = 0; k < K; k++) {
        a += __byte_perm(v[k], 0, 0x4140);
        b += __byte_perm(v[k], 0, 0x4342);
    }
    buf[t] = make_uint2(a, b);
    __syncthreads();
    if (writes) {
#pragma unroll
        for (int k = 0; k < 8; k++)
            total += (((const unsigned *)buf)[k * 256 + (t >> 1)] >> (16 * (t & 1))) & 0xffff;
        counts[bin] = total;
    }
}

template <int G>
__global__ void __launch_bounds__(1024, 1)
histogram(const int *__restrict__ tokens, int *counts, unsigned *part, int *high, size_t n, int bins, int W)
{
    extern __shared__ uint4 h4[];
    unsigned *h = (unsigned *)h4;
    const int t = threadIdx.x;
    const int4 *p = (const int4 *)tokens;
    const size_t n4 = n / 4;
    constexpr size_t S = (size_t)G * 1024;
    size_t i = (size_t)blockIdx.x * 1024 + t;

    int4 v[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
        v[u] = make_int4(0, 0, 0, 0);
        if (i + u * S < n4)
            v[u] = load16(p + i + u * S);
    }
    for (int w = t; w < W; w += 1024)
        h4[w] = make_uint4(0, 0, 0, 0);
    __syncthreads();

#pragma unroll 1
    for (; i + (2 * U - 1) * S < n4; i += U * S) {
        int4 next[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            next[u] = load16(p + i + (U + u) * S);
#pragma unroll
        for (int u = 0; u < U; u++) {
            atomicAdd(h + v[u].x, 1u);
            atomicAdd(h + v[u].y, 1u);
            atomicAdd(h + v[u].z, 1u);
            atomicAdd(h + v[u].w, 1u);
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            v[u] = next[u];
    }
#pragma unroll 1
    for (; i < n4; i += U * S) {
#pragma unroll
        for (int u = 0; u < U; u++) {
            const int4 c = v[u];
            if (i + (U + u) * S < n4)
                v[u] = load16(p + i + (U + u) * S);
            if (i + u * S < n4) {
                atomicAdd(h + c.x, 1u);
                atomicAdd(h + c.y, 1u);
                atomicAdd(h + c.z, 1u);
                atomicAdd(h + c.w, 1u);
            }
        }
    }
    if (blockIdx.x == 0 && t < (int)(n & 3))
        atomicAdd(h + tokens[n4 * 4 + t], 1u);
    __syncthreads();

#pragma unroll 4
    for (int w = t; w < W; w += 1024) {
        const uint4 c = h4[w];
        part[blockIdx.x * W + w] =
            __byte_perm(__byte_perm(c.x, c.y, 0x0040), __byte_perm(c.z, c.w, 0x0040), 0x5410);
        if ((c.x | c.y | c.z | c.w) > 255u) {
            if (c.x > 255u) atomicAdd(high + 4 * w, (int)(c.x & ~255u));
            if (c.y > 255u) atomicAdd(high + 4 * w + 1, (int)(c.y & ~255u));
            if (c.z > 255u) atomicAdd(high + 4 * w + 2, (int)(c.z & ~255u));
            if (c.w > 255u) atomicAdd(high + 4 * w + 3, (int)(c.w & ~255u));
        }
    }

    if constexpr (FUSED == 1) {
        cooperative_groups::this_grid().sync();
        // Small histograms do not leave enough dynamic shared memory, so they use a plain sum.
        if (W >= 512) {
            for (int tile = blockIdx.x; tile * 128 < W; tile += G) {
                merge<G>((uint2 *)h4, tile, counts, part, high, bins, W);
                __syncthreads();
            }
        } else {
            for (int bin = blockIdx.x * 1024 + t; bin < bins; bin += G * 1024) {
                int total = __ldcg(high + bin);
                for (int g = 0; g < G; g++)
                    total += (__ldcg(part + g * W + (bin >> 2)) >> (8 * (bin & 3))) & 255;
                counts[bin] = total;
            }
        }
    }
}

template <int G>
__global__ void __launch_bounds__(1024)
finish(int *counts, const unsigned *part, const int *high, int bins, int W)
{
    __shared__ uint2 buf[1024];
    merge<G>(buf, blockIdx.x, counts, part, high, bins, W);
}
