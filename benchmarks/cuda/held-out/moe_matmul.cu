// The grouped product of a mixture of experts, accumulated in f32. Expert e owns the rows from
// starts[e] up to starts[e + 1], which may be none, and for those y = x * transpose(w[e]).
// The case is OLMoE-1B-7B's up projection: 4096 tokens, each sent to 8 of 64 experts.

// kband: case rows=32768 experts=64 n=1024 k=2048
// kband: check rows=1003 experts=5 n=264 k=200
// kband: check rows=7 experts=13 n=8 k=24
// kband: assume experts <= 64
// kband: assume n % 8 == 0
// kband: assume k % 8 == 0
// kband: in x bf16[rows, k]
// kband: in w bf16[experts, n, k] normal(0, 1 / sqrt(k))
// kband: in starts i32[experts + 1] offsets(rows)
// kband: out y bf16[rows, n]
// kband: flops 2 * rows * n * k
// kband: bytes 2 * (rows * k + experts * n * k + rows * n) + 4 * (experts + 1)

// kband: tune PER_THREAD = 4, 2, 8 for tiling
// kband: tune TILE_K = 16, 8, 32 for tiling
// kband: launch moe_matmul<<<dim3(cdiv(n, 16 * PER_THREAD), experts), dim3(16, 16)>>>(x, w, starts, y, n, k)

#include <cuda_bf16.h>

#define PER_THREAD 4
#define TILE_K 16

constexpr int TILE = 16 * PER_THREAD;

// A block walks down one expert's rows in square tiles, since only the device knows their number.
// Each thread computes PER_THREAD by PER_THREAD elements of a tile.
__global__ void moe_matmul(const __nv_bfloat16 *__restrict__ x, const __nv_bfloat16 *__restrict__ w,
                           const int *__restrict__ starts, __nv_bfloat16 *__restrict__ y, int n,
                           int k)
{
    __shared__ float x_tile[TILE][TILE_K + 1]; // Padded against bank conflicts.
    __shared__ float w_tile[TILE][TILE_K + 1];
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int col0 = blockIdx.x * TILE;
    int expert = blockIdx.y;
    int end = starts[expert + 1];
    w += (size_t)expert * n * k;

    for (int row0 = starts[expert]; row0 < end; row0 += TILE) {
        float sums[PER_THREAD][PER_THREAD] = {};
        for (int k0 = 0; k0 < k; k0 += TILE_K) {
            for (int at = ty * 16 + tx; at < TILE * TILE_K; at += 256) {
                int r = at / TILE_K;
                int c = at % TILE_K;
                bool in_x = row0 + r < end && k0 + c < k;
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
                if (row < end && col < n)
                    y[(size_t)row * n + col] = __float2bfloat16(sums[i][j]);
            }
        }
    }
}
