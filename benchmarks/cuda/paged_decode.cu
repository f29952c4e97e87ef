// Attention for one new token of each sequence, over a paged cache:
// y = softmax(q * transpose(k) / sqrt(128)) * v, over the first lengths[b] tokens of sequence b.
// Its token t is slot t % 16 of page table[b * (context / 16) + t / 16], and query head h uses the
// cache's head h / 4. The case is Llama 3 8B's.
// The tolerance leaves room for probabilities in bf16. Sorted lengths are spread evenly, so every
// draw holds the same work.

// kband: case batch=32 kv_heads=8 context=4096
// kband: check batch=5 kv_heads=3 context=1008
// kband: check batch=19 kv_heads=1 context=16
// kband: assume context % 16 == 0
// kband: const pages = batch * context / 16
// kband: in q bf16[batch, 4 * kv_heads, 128]
// kband: in k_cache bf16[pages, 16, kv_heads, 128] normal(0, 2)
// kband: in v_cache bf16[pages, 16, kv_heads, 128] normal(0, 1)
// kband: in table i32[pages] unique
// kband: in lengths i32[batch] range(1, context + 1) sorted
// kband: out y bf16[batch, 4 * kv_heads, 128]
// kband: tolerance rtol=0.016 atol=0.016
// kband: const tokens = batch * (context + 1) / 2
// kband: flops 4 * tokens * 4 * kv_heads * 128
// kband: bytes 4 * (tokens + 4 * batch) * kv_heads * 128 + 4 * (tokens / 16 + batch)

// kband: tune WARPS = 8, 4, 16, 32 for tiling
// kband: launch paged_decode<<<dim3(4 * kv_heads, batch), dim3(32, WARPS)>>>(q, k_cache, v_cache, table, lengths, y, kv_heads, context)

#include <cuda_bf16.h>

#define WARPS 8

constexpr int DIM = 128;
constexpr int PAGE = 16;
constexpr int GROUP = 4;

// A block for each query head. Its warps take the tokens in turn, each with a running softmax of
// its own, and merge them at the end.
__global__ void paged_decode(const __nv_bfloat16 *__restrict__ q,
                             const __nv_bfloat16 *__restrict__ k_cache,
                             const __nv_bfloat16 *__restrict__ v_cache,
                             const int *__restrict__ table, const int *__restrict__ lengths,
                             __nv_bfloat16 *__restrict__ y, int kv_heads, int context)
{
    __shared__ float warp_peaks[WARPS];
    __shared__ float warp_totals[WARPS];
    __shared__ float warp_sums[WARPS][DIM];
    int lane = threadIdx.x;
    int warp = threadIdx.y;
    int head = blockIdx.x;
    int sequence = blockIdx.y;
    int length = lengths[sequence];
    table += sequence * (context / PAGE);
    q += ((size_t)sequence * kv_heads * GROUP + head) * DIM;
    y += ((size_t)sequence * kv_heads * GROUP + head) * DIM;

    float query[DIM / 32];
    for (int i = 0; i < DIM / 32; i++)
        query[i] = __bfloat162float(q[lane + 32 * i]);

    float peak = -INFINITY;
    float total = 0.0f;
    float sums[DIM / 32] = {};
    for (int token = warp; token < length; token += WARPS) {
        size_t slot = (size_t)table[token / PAGE] * PAGE + token % PAGE;
        size_t at = (slot * kv_heads + head / GROUP) * DIM + lane;
        float score = 0.0f;
        for (int i = 0; i < DIM / 32; i++)
            score += query[i] * __bfloat162float(k_cache[at + 32 * i]);
        for (int step = 16; step > 0; step /= 2)
            score += __shfl_xor_sync(0xffffffff, score, step);
        score *= rsqrtf(DIM);

        float new_peak = fmaxf(peak, score);
        float shrink = expf(peak - new_peak);
        float weight = expf(score - new_peak);
        peak = new_peak;
        total = total * shrink + weight;
        for (int i = 0; i < DIM / 32; i++)
            sums[i] = sums[i] * shrink + weight * __bfloat162float(v_cache[at + 32 * i]);
    }

    if (lane == 0) {
        warp_peaks[warp] = peak;
        warp_totals[warp] = total;
    }
    for (int i = 0; i < DIM / 32; i++)
        warp_sums[warp][lane + 32 * i] = sums[i];
    __syncthreads();

    // The first warp always has a token. One that had none gets a weight of 0.
    for (int other = 0; other < WARPS; other++)
        peak = fmaxf(peak, warp_peaks[other]);
    for (int d = warp * 32 + lane; d < DIM; d += WARPS * 32) {
        float sum = 0.0f;
        total = 0.0f;
        for (int other = 0; other < WARPS; other++) {
            float weight = expf(warp_peaks[other] - peak);
            sum += weight * warp_sums[other][d];
            total += weight * warp_totals[other];
        }
        y[d] = __float2bfloat16(sum / total);
    }
}
