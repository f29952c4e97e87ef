// A 3x3 convolution with channels last, stride 1 and a border of zeros, accumulated in f32:
// y[b, i, j, f] = sum over r, s, c of x[b, i + r - 1, j + s - 1, c] * w[f, r, s, c].
// The case is a layer of Stable Diffusion's image decoder.

// kband: case batch=4 height=64 width=64 channels=512 filters=512
// kband: check batch=3 height=13 width=37 channels=72 filters=136
// kband: check batch=1 height=2 width=3 channels=8 filters=24
// kband: assume channels % 8 == 0
// kband: assume filters % 8 == 0
// kband: in x bf16[batch, height, width, channels]
// kband: in w bf16[filters, 3, 3, channels] normal(0, 1 / sqrt(9 * channels))
// kband: out y bf16[batch, height, width, filters]
// kband: flops 2 * batch * (3 * height - 2) * (3 * width - 2) * channels * filters
// kband: bytes 2 * (batch * height * width * (channels + filters) + 9 * channels * filters)

// kband: tune PER_THREAD = 4, 2, 8 for tiling
// kband: tune TILE_K = 16, 8, 32 for tiling
// kband: let tile = 16 * PER_THREAD
// kband: let pixels = batch * height * width
// kband: launch conv<<<dim3(cdiv(pixels, tile), cdiv(filters, tile)), dim3(16, 16)>>>(x, w, y, pixels, height, width, channels, filters)

#include <cuda_bf16.h>

#define PER_THREAD 4
#define TILE_K 16

constexpr int TILE = 16 * PER_THREAD;

// A sum of nine matrix products, one for each tap. A block computes a square tile of pixels by
// filters, and each thread PER_THREAD by PER_THREAD of its elements.
__global__ void conv(const __nv_bfloat16 *__restrict__ x, const __nv_bfloat16 *__restrict__ w,
                     __nv_bfloat16 *__restrict__ y, int pixels, int height, int width, int channels,
                     int filters)
{
    __shared__ float x_tile[TILE][TILE_K + 1]; // Padded against bank conflicts.
    __shared__ float w_tile[TILE][TILE_K + 1];
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int pixel0 = blockIdx.x * TILE;
    int filter0 = blockIdx.y * TILE;

    float sums[PER_THREAD][PER_THREAD] = {};
    for (int tap = 0; tap < 9; tap++) {
        int down = tap / 3 - 1;
        int right = tap % 3 - 1;
        for (int channel0 = 0; channel0 < channels; channel0 += TILE_K) {
            for (int at = ty * 16 + tx; at < TILE * TILE_K; at += 256) {
                int r = at / TILE_K;
                int c = at % TILE_K;
                int pixel = pixel0 + r;
                int channel = channel0 + c;
                int row = pixel / width % height + down;
                int col = pixel % width + right;
                bool in_x = pixel < pixels && channel < channels && row >= 0 && row < height &&
                            col >= 0 && col < width;
                bool in_w = filter0 + r < filters && channel < channels;
                size_t x_at = (size_t)(pixel + down * width + right) * channels + channel;
                size_t w_at = ((size_t)(filter0 + r) * 9 + tap) * channels + channel;
                x_tile[r][c] = in_x ? __bfloat162float(x[x_at]) : 0.0f;
                w_tile[r][c] = in_w ? __bfloat162float(w[w_at]) : 0.0f;
            }
            __syncthreads();

            for (int c = 0; c < TILE_K; c++)
                for (int i = 0; i < PER_THREAD; i++)
                    for (int j = 0; j < PER_THREAD; j++)
                        sums[i][j] += x_tile[ty + 16 * i][c] * w_tile[tx + 16 * j][c];
            __syncthreads();
        }
    }

#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#pragma unroll
        for (int j = 0; j < PER_THREAD; j++) {
            int pixel = pixel0 + ty + 16 * i;
            int filter = filter0 + tx + 16 * j;
            if (pixel < pixels && filter < filters)
                y[(size_t)pixel * filters + filter] = __float2bfloat16(sums[i][j]);
        }
    }
}
