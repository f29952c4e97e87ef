// A linear layer with its activation, accumulated in f32: y = gelu(x * transpose(w) + bias), with
// the tanh form of GELU. The case is the first layer of GPT-2 medium's MLP.

// kband: case m=8192 n=4096 k=1024
// kband: check m=137 n=264 k=200
// kband: check m=3 n=8 k=24
// kband: assume n % 8 == 0
// kband: assume k % 8 == 0
// kband: in x bf16[m, k]
// kband: in w bf16[n, k] normal(0, 1 / sqrt(k))
// kband: in bias bf16[n] range(-1, 1)
// kband: out y bf16[m, n]
// kband: flops 2 * m * n * k
// kband: bytes 2 * (m * k + n * k + n + m * n)

// kband: tune PER_THREAD = 4, 2, 8 for tiling
// kband: tune TILE_K = 16, 8, 32 for tiling
// kband: let tile = 16 * PER_THREAD
// kband: launch linear_gelu<<<dim3(cdiv(m, tile), cdiv(n, tile)), dim3(16, 16)>>>(x, w, bias, y, m, n, k)

#include <cuda_bf16.h>

#define PER_THREAD 4
#define TILE_K 16

constexpr int TILE = 16 * PER_THREAD;

__device__ float gelu(float value)
{
    return 0.5f * value * (1.0f + tanhf(0.7978846f * (value + 0.044715f * value * value * value)));
}

// A block computes a square tile of y, and each thread PER_THREAD by PER_THREAD of its elements.
__global__ void linear_gelu(const __nv_bfloat16 *__restrict__ x,
                            const __nv_bfloat16 *__restrict__ w,
                            const __nv_bfloat16 *__restrict__ bias, __nv_bfloat16 *__restrict__ y,
                            int m, int n, int k)
{
    __shared__ float x_tile[TILE][TILE_K + 1]; // Padded against bank conflicts.
    __shared__ float w_tile[TILE][TILE_K + 1];
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int row0 = blockIdx.x * TILE;
    int col0 = blockIdx.y * TILE;

    float sums[PER_THREAD][PER_THREAD] = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        for (int at = ty * 16 + tx; at < TILE * TILE_K; at += 256) {
            int r = at / TILE_K;
            int c = at % TILE_K;
            bool in_x = row0 + r < m && k0 + c < k;
            bool in_w = col0 + r < n && k0 + c < k;
            x_tile[r][c] = in_x ? __bfloat162float(x[(size_t)(row0 + r) * k + k0 + c]) : 0.0f;
            w_tile[r][c] = in_w ? __bfloat162float(w[(size_t)(col0 + r) * k + k0 + c]) : 0.0f;
        }
        __syncthreads();

        for (int c = 0; c < TILE_K; c++)
            for (int i = 0; i < PER_THREAD; i++)
                for (int j = 0; j < PER_THREAD; j++)
                    sums[i][j] += x_tile[ty + 16 * i][c] * w_tile[tx + 16 * j][c];
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#pragma unroll
        for (int j = 0; j < PER_THREAD; j++) {
            int row = row0 + ty + 16 * i;
            int col = col0 + tx + 16 * j;
            if (row < m && col < n)
                y[(size_t)row * n + col] =
                    __float2bfloat16(gelu(sums[i][j] + __bfloat162float(bias[col])));
        }
    }
}
