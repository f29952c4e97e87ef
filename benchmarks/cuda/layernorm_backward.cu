// LayerNorm's three gradients, from the mean and 1 / deviation that the forward pass saved.
// With normed = (x - mean) * rstd and g = dy * weight:
//     dx = rstd * (g - row_mean(g) - normed * row_mean(g * normed))
//     dweight = column_sum(dy * normed)
//     dbias = column_sum(dy)
// The case is OPT-13B's. The saved values are drawn apart from x, so they must be read.

// kband: case rows=16384 cols=5120
// kband: check rows=1003 cols=1000
// kband: check rows=3 cols=24
// kband: assume cols % 8 == 0
// kband: assume cols <= 5120
// kband: in dy bf16[rows, cols]
// kband: in x bf16[rows, cols]
// kband: in mean f32[rows] range(-0.5, 0.5)
// kband: in rstd f32[rows] range(0.5, 1.5)
// kband: in weight bf16[cols] range(0.5, 1.5)
// kband: out dx bf16[rows, cols]
// kband: out dweight bf16[cols]
// kband: out dbias bf16[cols]
// kband: flops 13 * rows * cols
// kband: bytes 6 * rows * cols + 8 * rows + 6 * cols

// kband: tune BLOCK = 256, 128, 512, 1024 for tiling
// kband: tune BLOCK_ROWS = 32, 16, 8 for tiling
// kband: launch input_gradient<<<rows, BLOCK>>>(dy, x, mean, rstd, weight, dx, cols)
// kband: launch parameter_gradients<<<cdiv(cols, 32), dim3(32, BLOCK_ROWS)>>>(dy, x, mean, rstd, dweight, dbias, rows, cols)

#include <cuda_bf16.h>

#define BLOCK 256
#define BLOCK_ROWS 32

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
    __syncthreads(); // The next call overwrites partial.
    return total;
}

// A block for each row.
__global__ void input_gradient(const __nv_bfloat16 *__restrict__ dy,
                               const __nv_bfloat16 *__restrict__ x, const float *__restrict__ mean,
                               const float *__restrict__ rstd,
                               const __nv_bfloat16 *__restrict__ weight,
                               __nv_bfloat16 *__restrict__ dx, int cols)
{
    dy += (size_t)blockIdx.x * cols;
    x += (size_t)blockIdx.x * cols;
    dx += (size_t)blockIdx.x * cols;
    float center = mean[blockIdx.x];
    float scale = rstd[blockIdx.x];

    float sum = 0.0f;
    float dot = 0.0f;
    for (int col = threadIdx.x; col < cols; col += BLOCK) {
        float g = __bfloat162float(dy[col]) * __bfloat162float(weight[col]);
        sum += g;
        dot += g * (__bfloat162float(x[col]) - center) * scale;
    }
    float mean_g = block_sum(sum) / cols;
    float mean_dot = block_sum(dot) / cols;

    for (int col = threadIdx.x; col < cols; col += BLOCK) {
        float g = __bfloat162float(dy[col]) * __bfloat162float(weight[col]);
        float normed = (__bfloat162float(x[col]) - center) * scale;
        dx[col] = __float2bfloat16(scale * (g - mean_g - normed * mean_dot));
    }
}

// A block for each 32 columns, whose warps take the rows in turn.
__global__ void parameter_gradients(const __nv_bfloat16 *__restrict__ dy,
                                    const __nv_bfloat16 *__restrict__ x,
                                    const float *__restrict__ mean, const float *__restrict__ rstd,
                                    __nv_bfloat16 *__restrict__ dweight,
                                    __nv_bfloat16 *__restrict__ dbias, int rows, int cols)
{
    __shared__ float dots[BLOCK_ROWS][32];
    __shared__ float sums[BLOCK_ROWS][32];
    int lane = threadIdx.x;
    int col = blockIdx.x * 32 + lane;

    float dot = 0.0f;
    float sum = 0.0f;
    if (col < cols) {
        for (int row = threadIdx.y; row < rows; row += BLOCK_ROWS) {
            size_t at = (size_t)row * cols + col;
            float gradient = __bfloat162float(dy[at]);
            dot += gradient * (__bfloat162float(x[at]) - mean[row]) * rstd[row];
            sum += gradient;
        }
    }
    dots[threadIdx.y][lane] = dot;
    sums[threadIdx.y][lane] = sum;
    __syncthreads();

    if (threadIdx.y == 0 && col < cols) {
        for (int warp = 1; warp < BLOCK_ROWS; warp++) {
            dot += dots[warp][lane];
            sum += sums[warp][lane];
        }
        dweight[col] = __float2bfloat16(dot);
        dbias[col] = __float2bfloat16(sum);
    }
}
