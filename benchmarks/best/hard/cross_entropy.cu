// kband: case rows=4096 vocab=50257
// kband: check rows=37 vocab=1003
// kband: check rows=67 vocab=5
// kband: in logits bf16[rows, vocab]
// kband: in labels i64[rows] range(0, vocab)
// kband: out loss f32[rows]
// kband: flops 4 * rows * vocab
// kband: bytes 2 * rows * vocab + 12 * rows

// idea: one pass over each row in aligned register tiles of 16-byte loads, with an online maximum and sum.
// kband: tune BLOCK = 1024, 256, 512, 128 for tiling
// kband: tune UNROLL = 4, 2, 5, 8 for tiling
// kband: launch cross_entropy<<<rows, BLOCK>>>(logits, labels, loss, vocab)

#include <cuda_bf16.h>
#include <kband/reduce.cuh>

#define BLOCK 1024
#define UNROLL 4

__device__ __forceinline__ float fast_exp(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.4426950408889634f));
    return y;
}

__device__ __forceinline__ unsigned max2(unsigned a, unsigned b)
{
    unsigned c;
    asm("max.bf16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b));
    return c;
}

__device__ __forceinline__ uint4 load16(const uint4 *p)
{
    uint4 v;
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(p));
    return v;
}

__device__ __forceinline__ float lo(unsigned w) { return __uint_as_float(w << 16); }
__device__ __forceinline__ float hi(unsigned w) { return __uint_as_float(w & 0xffff0000u); }
__device__ __forceinline__ float exp_pair(unsigned w, float m) { return fast_exp(lo(w) - m) + fast_exp(hi(w) - m); }

__device__ __forceinline__ void absorb(const uint4 (&v)[UNROLL], float &peak, float &sum)
{
    unsigned top = 0xff80ff80u;
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        top = max2(top, max2(max2(v[u].x, v[u].y), max2(v[u].z, v[u].w)));
    float m = fmaxf(peak, fmaxf(lo(top), hi(top)));
    sum *= fast_exp(peak - m);
    peak = m;
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        sum += (exp_pair(v[u].x, m) + exp_pair(v[u].y, m)) + (exp_pair(v[u].z, m) + exp_pair(v[u].w, m));
}

__global__ void __launch_bounds__(BLOCK) cross_entropy(const __nv_bfloat16 *__restrict__ logits,
                                                       const long long *__restrict__ labels,
                                                       float *__restrict__ loss, int vocab)
{
    const int t = threadIdx.x;
    const size_t start = (size_t)blockIdx.x * vocab;
    logits += start;
    const int head = min(vocab, (int)((64 - (start & 63)) & 63));
    const int count = (vocab - head) / 8;
    const int tail = head + count * 8;
    const uint4 *body = (const uint4 *)(logits + head);

    long long label = labels[blockIdx.x];
    int edge_col = t < head ? t : tail + (t - head);
    __nv_bfloat16 edge = __ushort_as_bfloat16((unsigned short)0xff80);
    if (edge_col < vocab)
        edge = logits[edge_col];
    __nv_bfloat16 target = logits[label];

    float peak = -FLT_MAX, sum = 0.0f;
    int i = t;
    for (; i + (UNROLL - 1) * BLOCK < count; i += UNROLL * BLOCK) {
        uint4 v[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            v[u] = load16(body + i + u * BLOCK);
        absorb(v, peak, sum);
    }
    if (i < count) {
        uint4 v[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            v[u] = make_uint4(0xff80ff80u, 0xff80ff80u, 0xff80ff80u, 0xff80ff80u);
            if (i + u * BLOCK < count)
                v[u] = load16(body + i + u * BLOCK);
        }
        absorb(v, peak, sum);
    }

    float e = __bfloat162float(edge);
    float m = kb::block_max(fmaxf(peak, e));
    sum = kb::block_sum(sum * fast_exp(peak - m) + fast_exp(e - m));
    if (t == 0)
        loss[blockIdx.x] = logf(sum) + (m - __bfloat162float(target));
}
