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

// idea: persistent blocks stream rows once through a bulk-copy ring, each thread owning eight columns and their parameter sums in registers.
// kband: tune STAGES = 3, 2, 4, 5 for tiling
// kband: tune R = 1, 2 for tiling
// kband: let blocks = min(SM_COUNT, cdiv(rows, R))
// kband: scratch partial f32[SM_COUNT, 2 * cols]
// kband: launch gradients<<<blocks, 640, STAGES * R * 20480 + 1024>>>(dy, x, mean, rstd, weight, dx, partial, rows, cols)
// kband: launch finish<<<cdiv(2 * cols, 32), 256>>>(partial, dweight, dbias, blocks, cols)

#include <cuda_bf16.h>
#include <kband/reduce.cuh>
#include <kband/tma.cuh>

#define STAGES 3
#define R 1

typedef __nv_bfloat16 bf16;

__device__ __forceinline__ void unpack(uint4 v, float (&f)[8])
{
    unsigned w[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        f[2 * i] = __uint_as_float(w[i] << 16);
        f[2 * i + 1] = __uint_as_float(w[i] & 0xffff0000u);
    }
}

__device__ __forceinline__ unsigned pack2(float a, float b)
{
    unsigned r;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(b), "f"(a));
    return r;
}

__global__ void __launch_bounds__(640, 1)
gradients(const bf16 *__restrict__ dy, const bf16 *__restrict__ x, const float *__restrict__ mean,
          const float *__restrict__ rstd, const bf16 *__restrict__ weight, bf16 *__restrict__ dx,
          float *__restrict__ partial, int rows, int cols)
{
    bf16 *ring = kb::aligned_shared<bf16>();
    __shared__ kb::Barrier full[STAGES];
    __shared__ float2 red[2][R][20];
    const int t = threadIdx.x, lane = t % 32, warp = t / 32, col = t * 8;
    const bool active = col < cols;
    const int first = blockIdx.x * R, stride = gridDim.x * R;

    auto issue = [&](int stage, int row) {
        if (row < rows) {
            unsigned bytes = min(R, rows - row) * cols * 2;
            bf16 *to = ring + stage * R * 10240;
            full[stage].arrive_expecting(2 * bytes);
            kb::bulk_load(to, dy + (size_t)row * cols, bytes, full[stage]);
            kb::bulk_load(to + R * 5120, x + (size_t)row * cols, bytes, full[stage]);
        }
    };
    if (t == 0) {
        for (int s = 0; s < STAGES; s++)
            full[s].init(1);
        kb::fence_barrier_init();
    }
    __syncthreads();
    if (t == 0)
        for (int s = 0; s < STAGES; s++)
            issue(s, first + s * stride);

    float next_center[R], next_scale[R];
#pragma unroll
    for (int r = 0; r < R; r++) {
        next_center[r] = mean[min(first + r, rows - 1)];
        next_scale[r] = rstd[min(first + r, rows - 1)];
    }
    float w[8], dw[8] = {}, db[8] = {};
    uint4 packed = make_uint4(0, 0, 0, 0);
    if (active)
        packed = *(const uint4 *)(weight + col);
    unpack(packed, w);
    const float inverse = 1.0f / cols;

    for (int row = first, step = 0; row < rows; row += stride, step++) {
        const int stage = step % STAGES;
        float center[R], scale[R], g[R][8], normed[R][8];
#pragma unroll
        for (int r = 0; r < R; r++) {
            center[r] = next_center[r];
            scale[r] = next_scale[r];
            int next = min(row + stride + r, rows - 1);
            next_center[r] = mean[next];
            next_scale[r] = rstd[next];
        }
        full[stage].wait(step / STAGES);
#pragma unroll
        for (int r = 0; r < R; r++) {
            uint4 a = make_uint4(0, 0, 0, 0), b = a;
            if (active && row + r < rows) {
                const bf16 *from = ring + stage * R * 10240 + r * cols + col;
                a = *(const uint4 *)from;
                b = *(const uint4 *)(from + R * 5120);
            }
            unpack(a, g[r]);
            unpack(b, normed[r]);
            float sum = 0.0f, dot = 0.0f;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                normed[r][i] = (normed[r][i] - center[r]) * scale[r];
                dw[i] += g[r][i] * normed[r][i];
                db[i] += g[r][i];
                g[r][i] *= w[i];
                sum += g[r][i];
                dot += g[r][i] * normed[r][i];
            }
            sum = kb::warp_sum(sum);
            dot = kb::warp_sum(dot);
            if (lane == 0)
                red[step & 1][r][warp] = make_float2(sum, dot);
        }
        __syncthreads();
        if (t == 0)
            issue(stage, row + STAGES * stride);
#pragma unroll
        for (int r = 0; r < R; r++) {
            float2 p = make_float2(0.0f, 0.0f);
            if (lane < 20)
                p = red[step & 1][r][lane];
            float mean_g = kb::warp_sum(p.x) * inverse, mean_dot = kb::warp_sum(p.y) * inverse;
            float o[8];
#pragma unroll
            for (int i = 0; i < 8; i++)
                o[i] = scale[r] * (g[r][i] - mean_g - normed[r][i] * mean_dot);
            if (active && row + r < rows)
                __stcs((uint4 *)(dx + (size_t)(row + r) * cols + col),
                       make_uint4(pack2(o[0], o[1]), pack2(o[2], o[3]), pack2(o[4], o[5]), pack2(o[6], o[7])));
        }
    }

    if (active) {
        float4 *to = (float4 *)(partial + (size_t)blockIdx.x * 2 * cols + col);
        to[0] = make_float4(dw[0], dw[1], dw[2], dw[3]);
        to[1] = make_float4(dw[4], dw[5], dw[6], dw[7]);
        to += cols / 4;
        to[0] = make_float4(db[0], db[1], db[2], db[3]);
        to[1] = make_float4(db[4], db[5], db[6], db[7]);
    }
}

__global__ void __launch_bounds__(256)
finish(const float *__restrict__ partial, bf16 *__restrict__ dweight, bf16 *__restrict__ dbias,
       int blocks, int cols)
{
    __shared__ float sums[8][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, col = blockIdx.x * 32 + lane;
    float sum = 0.0f;
    if (col < 2 * cols)
        for (int base = warp; base < blocks; base += 136) {
            float v[17];
#pragma unroll
            for (int k = 0; k < 17; k++)
                v[k] = base + 8 * k < blocks ? partial[(base + 8 * k) * 2 * cols + col] : 0.0f;
#pragma unroll
            for (int k = 0; k < 17; k++)
                sum += v[k];
        }
    sums[warp][lane] = sum;
    __syncthreads();
    if (warp == 0 && col < 2 * cols) {
#pragma unroll
        for (int k = 1; k < 8; k++)
            sum += sums[k][lane];
        if (col < cols)
            dweight[col] = __float2bfloat16(sum);
        else
            dbias[col - cols] = __float2bfloat16(sum);
    }
}
