// The cross-entropy of each row, in f32: loss = log(sum(exp(logits))) - logits[label].
// The case is GPT-2's vocabulary, whose odd size leaves most rows unaligned.

// kband: case rows=4096 vocab=50257
// kband: check rows=37 vocab=1003
// kband: check rows=67 vocab=5
// kband: in logits bf16[rows, vocab]
// kband: in labels i64[rows] range(0, vocab)
// kband: out loss f32[rows]
// kband: flops 4 * rows * vocab
// kband: bytes 2 * rows * vocab + 12 * rows

// kband: tune BLOCK = 256, 128, 512, 1024 for tiling
// kband: launch cross_entropy<<<rows, BLOCK>>>(logits, labels, loss, vocab)

#include <cuda_bf16.h>

#define BLOCK 256

// Every thread gets the maximum.
__device__ float block_max(float value)
{
    __shared__ float partial[BLOCK / 32];
    for (int step = 16; step > 0; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, step));
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = value;
    __syncthreads();

    for (int warp = 0; warp < BLOCK / 32; warp++)
        value = fmaxf(value, partial[warp]);
    return value;
}

// Every thread gets the total.
__device__ float block_sum(float value)
{
    __shared__ float partial[BLOCK / 32];
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_xor_sync(0xffffffff, value, step);
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = value;
    __syncthreads();

    float total = 0.0f;
    for (int warp = 0; warp < BLOCK / 32; warp++)
        total += partial[warp];
    return total;
}

__global__ void cross_entropy(const __nv_bfloat16 *__restrict__ logits,
                              const long long *__restrict__ labels, float *__restrict__ loss,
                              int vocab)
{
    logits += (size_t)blockIdx.x * vocab;

    float peak = -INFINITY;
    for (int col = threadIdx.x; col < vocab; col += BLOCK)
        peak = fmaxf(peak, __bfloat162float(logits[col]));
    peak = block_max(peak);

    float sum = 0.0f;
    for (int col = threadIdx.x; col < vocab; col += BLOCK)
        sum += expf(__bfloat162float(logits[col]) - peak);
    sum = block_sum(sum);

    if (threadIdx.x == 0)
        loss[blockIdx.x] = logf(sum) + (peak - __bfloat162float(logits[labels[blockIdx.x]]));
}
