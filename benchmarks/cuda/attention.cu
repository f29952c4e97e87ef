// Causal attention: y = softmax(q * transpose(k) / sqrt(128)) * v for each head, where a query sees
// the keys up to and including its own position. The case is Llama 2 7B's.
// The tolerance leaves room for probabilities in bf16. Their error follows the size of v, and not
// that of y, so v is never scaled and the bound has an absolute part.

// kband: case batch=2 heads=32 seq=2048
// kband: check batch=1 heads=3 seq=717
// kband: check batch=2 heads=1 seq=5
// kband: in q bf16[batch, heads, seq, 128]
// kband: in k bf16[batch, heads, seq, 128] normal(0, 2)
// kband: in v bf16[batch, heads, seq, 128] normal(0, 1)
// kband: out y bf16[batch, heads, seq, 128]
// kband: tolerance rtol=0.016 atol=0.016
// kband: flops 2 * batch * heads * seq * (seq + 1) * 128
// kband: bytes 8 * batch * heads * seq * 128

// kband: tune QUERIES = 16, 8, 4 for tiling
// kband: launch attention<<<dim3(cdiv(seq, QUERIES), batch * heads), dim3(32, QUERIES)>>>(q, k, v, y, seq)

#include <cuda_bf16.h>

#define QUERIES 16

constexpr int DIM = 128;
constexpr int KEYS = 32;

__device__ float warp_max(float value)
{
    for (int step = 16; step > 0; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, step));
    return value;
}

__device__ float warp_sum(float value)
{
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_xor_sync(0xffffffff, value, step);
    return value;
}

// A warp for each query, with a running softmax over tiles of keys that the block shares. A lane
// scores one key of the tile, and then sums four of the output's columns.
__global__ void attention(const __nv_bfloat16 *__restrict__ q, const __nv_bfloat16 *__restrict__ k,
                          const __nv_bfloat16 *__restrict__ v, __nv_bfloat16 *__restrict__ y,
                          int seq)
{
    __shared__ float q_tile[QUERIES][DIM];
    __shared__ float k_tile[KEYS][DIM + 1]; // Padded against bank conflicts.
    __shared__ float v_tile[KEYS][DIM];
    int lane = threadIdx.x;
    int warp = threadIdx.y;
    int query = blockIdx.x * QUERIES + warp;
    int end = min((int)(blockIdx.x + 1) * QUERIES, seq);
    size_t head = (size_t)blockIdx.y * seq * DIM;

    for (int d = lane; d < DIM; d += 32)
        q_tile[warp][d] = query < seq ? __bfloat162float(q[head + query * DIM + d]) : 0.0f;

    float peak = -INFINITY;
    float total = 0.0f;
    float sums[DIM / 32] = {};
    for (int key0 = 0; key0 < end; key0 += KEYS) {
        for (int r = warp; r < KEYS; r += QUERIES) {
            for (int d = lane; d < DIM; d += 32) {
                size_t at = head + (key0 + r) * DIM + d;
                k_tile[r][d] = key0 + r < seq ? __bfloat162float(k[at]) : 0.0f;
                v_tile[r][d] = key0 + r < seq ? __bfloat162float(v[at]) : 0.0f;
            }
        }
        __syncthreads();

        float score = 0.0f;
        for (int d = 0; d < DIM; d++)
            score += q_tile[warp][d] * k_tile[lane][d];
        score = key0 + lane <= query ? score * rsqrtf(DIM) : -INFINITY;

        // Every query sees key 0, so the peak is finite from the first tile on.
        float new_peak = fmaxf(peak, warp_max(score));
        float shrink = expf(peak - new_peak);
        float weight = expf(score - new_peak);
        peak = new_peak;
        total = total * shrink + warp_sum(weight);
        for (int i = 0; i < DIM / 32; i++)
            sums[i] *= shrink;
        for (int r = 0; r < KEYS; r++) {
            float key_weight = __shfl_sync(0xffffffff, weight, r);
            for (int i = 0; i < DIM / 32; i++)
                sums[i] += key_weight * v_tile[r][lane + 32 * i];
        }
        __syncthreads();
    }

    if (query < seq)
        for (int i = 0; i < DIM / 32; i++)
            y[head + query * DIM + lane + 32 * i] = __float2bfloat16(sums[i] / total);
}
