// A linear layer in fp8, with a scale for each token and for each output channel:
// y[i, j] = dot(x[i], w[j]) * x_scale[i] * w_scale[j] + bias[j].
// The case is Qwen2.5-7B's QKV projection. The tolerance leaves room for Hopper's fp8 tensor cores,
// which keep about 14 bits of a running sum.

// kband: case m=4096 n=4608 k=3584
// kband: check m=137 n=272 k=208
// kband: check m=3 n=16 k=48
// kband: assume n % 16 == 0
// kband: assume k % 16 == 0
// kband: in x f8e4m3[m, k]
// kband: in w f8e4m3[n, k] normal(0, 100)
// kband: in x_scale f32[m] range(0.5, 1.5)
// kband: in w_scale f32[n] range(0.007 / sqrt(k), 0.013 / sqrt(k))
// kband: in bias bf16[n] range(-1, 1)
// kband: out y bf16[m, n]
// kband: tolerance rtol=0.05
// kband: flops 2 * m * n * k
// kband: bytes m * k + n * k + 4 * m + 6 * n + 2 * m * n

// kband: tune PER_THREAD = 4, 2, 8 for tiling
// kband: tune TILE_K = 32, 16 for tiling
// kband: let tile = 16 * PER_THREAD
// kband: launch fp8_linear<<<dim3(cdiv(m, tile), cdiv(n, tile)), dim3(16, 16)>>>(x, w, x_scale, w_scale, bias, y, m, n, k)

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#define PER_THREAD 4
#define TILE_K 32

constexpr int TILE = 16 * PER_THREAD;

// A block computes a square tile of y, and each thread PER_THREAD by PER_THREAD of its elements.
__global__ void fp8_linear(const __nv_fp8_e4m3 *__restrict__ x, const __nv_fp8_e4m3 *__restrict__ w,
                           const float *__restrict__ x_scale, const float *__restrict__ w_scale,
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
            x_tile[r][c] = in_x ? float(x[(size_t)(row0 + r) * k + k0 + c]) : 0.0f;
            w_tile[r][c] = in_w ? float(w[(size_t)(col0 + r) * k + k0 + c]) : 0.0f;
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
                y[(size_t)row * n + col] = __float2bfloat16(
                    sums[i][j] * x_scale[row] * w_scale[col] + __bfloat162float(bias[col]));
        }
    }
}
