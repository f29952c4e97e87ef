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

// idea: persistent ping-pong wgmma with multicast TMA, so one warpgroup's GELU and stores hide behind the other's products.
// kband: tune BN = 192, 128, 160 for redesign
// kband: tune CL = 2, 1 for redesign
// kband: tune GROUP = 1, 4, 8 for redesign
// kband: let ST = 204800 / ((128 + BN) * 128)
// kband: let OW = 64 - BN % 64
// kband: let TM = cdiv(m, 128 * CL)
// kband: let TN = cdiv(n, BN)
// kband: tensormap mx = x box(128, 64) swizzle(128)
// kband: tensormap mw = w box(BN / CL, 64) swizzle(128)
// kband: tensormap my64 = y box(16, 64) swizzle(128)
// kband: tensormap my32 = y box(16, 32) swizzle(64)
// kband: launch linear_gelu<<<min(TM * TN, SM_COUNT / CL) * CL, 384, ST * (128 + BN) * 128 + 16384 + 32 * BN + 1280>>>(mx, mw, my64, bias, m, n, k, TM, TN) if OW == 64
// kband: launch linear_gelu<<<min(TM * TN, SM_COUNT / CL) * CL, 384, ST * (128 + BN) * 128 + 16384 + 32 * BN + 1280>>>(mx, mw, my32, bias, m, n, k, TM, TN) if OW != 64

#include <cuda_bf16.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define BN 192
#define CL 2
#define GROUP 1

typedef __nv_bfloat16 bf16;
constexpr int S = 204800 / ((128 + BN) * 128);
constexpr int CW = 64 - BN % 64; // Columns in one store.

struct Shared {
    bf16 a[S][128 * 64];
    bf16 b[S][BN * 64];
    bf16 out[8][16 * 64];
    float bias[8][BN];
    kb::Barrier full[S], empty[S], turn[2];
};

__device__ __forceinline__ float gelu(float v)
{
    float t, u = v * fmaf(v * v, 0.7978846f * 0.044715f, 0.7978846f), h = 0.5f * v;
    asm("tanh.approx.f32 %0, %1;" : "=f"(t) : "f"(u));
    return fmaf(h, t, h);
}

__device__ __forceinline__ unsigned pack2(float a, float b)
{
    unsigned r;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(b), "f"(a));
    return r;
}

__device__ __forceinline__ void locate(int tile, int tm, int tn, int rank, int &row, int &col)
{
    const int g = tile / (GROUP * tn), r = tile - g * GROUP * tn;
    const int h = min(GROUP, tm - g * GROUP);
    row = ((g * GROUP + r % h) * CL + rank) * 128;
    col = r / h * BN;
}

__device__ __forceinline__ void epilogue(float (&d)[BN / 2], const float *bias, bf16 *out,
                                         const CUtensorMap *map, int row, int col, int m, int n, int lane)
{
    const unsigned base = (unsigned)__cvta_generic_to_shared(out) + (lane & 15) * CW * 2;
    const int twist = CW == 64 ? (lane & 7) : ((lane >> 1) & 3);
#pragma unroll
    for (int c = 0; c < BN / CW; c++) {
        unsigned p[CW / 4];
#pragma unroll
        for (int j = 0; j < CW / 8; j++) {
            const float2 b = *(const float2 *)(bias + c * CW + j * 8 + 2 * (lane & 3));
            const int i = c * (CW / 2) + j * 4;
            p[2 * j] = pack2(gelu(d[i] + b.x), gelu(d[i + 1] + b.y));
            p[2 * j + 1] = pack2(gelu(d[i + 2] + b.x), gelu(d[i + 3] + b.y));
        }
        if (lane == 0)
            asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
        __syncwarp();
#pragma unroll
        for (int j = 0; j < CW / 16; j++)
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                         :: "r"(base + (((2 * j + (lane >> 4)) ^ twist) << 4)),
                            "r"(p[4 * j]), "r"(p[4 * j + 1]), "r"(p[4 * j + 2]), "r"(p[4 * j + 3])
                         : "memory");
        kb::fence_async();
        __syncwarp();
        if (lane == 0 && row < m && col + c * CW < n) {
            kb::tma_store(map, out, col + c * CW, row);
            kb::store_commit();
        }
    }
}

__global__ void __cluster_dims__(CL, 1, 1) __launch_bounds__(384, 1)
linear_gelu(const __grid_constant__ CUtensorMap mx, const __grid_constant__ CUtensorMap mw,
            const __grid_constant__ CUtensorMap my, const bf16 *__restrict__ bias,
            int m, int n, int k, int tm, int tn)
{
    Shared &s = *kb::aligned_shared<Shared>();
    const int warp = __shfl_sync(~0u, (int)(threadIdx.x >> 5), 0), lane = threadIdx.x & 31;
    const int rank = blockIdx.x % CL, first = blockIdx.x / CL, stride = gridDim.x / CL;
    const int tiles = tm * tn, steps = (k + 63) / 64;

    if (threadIdx.x == 0) {
        kb::prefetch_map(&mx);
        kb::prefetch_map(&mw);
        kb::prefetch_map(&my);
        for (int i = 0; i < S; i++) {
            s.full[i].init(1);
            s.empty[i].init(4 * CL);
        }
        s.turn[0].init(4);
        s.turn[1].init(4);
        kb::fence_barrier_init();
    }
    __syncwarp();
    if (CL > 1)
        kb::cluster_sync();
    else
        __syncthreads();

    if (warp < 4) {
        kb::lower_registers<40>();
        if (threadIdx.x == 0) {
            int stage = 0, lap = 0;
            for (int tile = first; tile < tiles; tile += stride) {
                int row, col;
                locate(tile, tm, tn, rank, row, col);
#pragma unroll 1
                for (int i = 0; i < steps; i++) {
                    if (lap > 0)
                        s.empty[stage].wait(lap - 1);
                    s.full[stage].arrive_expecting((128 + BN) * 128);
                    kb::tma_load(s.a[stage], &mx, s.full[stage], i * 64, row);
                    if (CL > 1)
                        kb::tma_multicast(s.b[stage] + rank * (BN / CL) * 64, &mw, s.full[stage],
                                          (1 << CL) - 1, i * 64, col + rank * (BN / CL));
                    else
                        kb::tma_load(s.b[stage], &mw, s.full[stage], i * 64, col);
                    if (++stage == S) {
                        stage = 0;
                        lap++;
                    }
                }
            }
            // Outlive every arrival from the other block.
            for (int i = 0; i < S; i++) {
                if (lap > 0)
                    s.empty[stage].wait(lap - 1);
                if (++stage == S) {
                    stage = 0;
                    lap++;
                }
            }
        }
    } else {
        kb::raise_registers<232>();
        const int cw = warp - 4, group = cw >> 2;
        auto release = [&](int stage) {
            if (CL > 1) {
                if (lane < CL)
                    s.empty[stage].arrive_in(lane);
            } else if (lane == 0) {
                s.empty[stage].arrive();
            }
        };
#pragma unroll 1
        for (int it = group; first + it * stride < tiles; it += 2) {
            int row, col;
            locate(first + it * stride, tm, tn, rank, row, col);
            bf16 bv[BN / 32];
#pragma unroll
            for (int j = 0; j < BN / 32; j++)
                bv[j] = bias[min(col + j * 32 + lane, n - 1)];
#pragma unroll
            for (int j = 0; j < BN / 32; j++)
                s.bias[cw][j * 32 + lane] = __bfloat162float(bv[j]);
            __syncwarp();

            float d0[BN / 2], d1[BN / 2];
            kb::wgmma_zero(d0);
            kb::wgmma_zero(d1);
            int lap = it * steps / S, stage = it * steps - lap * S, before = 0;
            if (it > 0)
                s.turn[group].wait((it - 1) >> 1);
#pragma unroll 1
            for (int i = 0; i < steps; i++) {
                auto a0 = kb::k_major(s.a[stage]);
                auto a1 = kb::k_major(s.a[stage] + 64 * 64);
                auto b = kb::k_major(s.b[stage]);
                s.full[stage].wait(lap);
                kb::wgmma_fence(d0, d1);
#pragma unroll
                for (int q = 0; q < 64; q += 16) {
                    kb::wgmma(d0, a0 + q, b + q);
                    kb::wgmma(d1, a1 + q, b + q);
                }
                kb::wgmma_commit();
                if (i == steps - 1 && lane == 0)
                    s.turn[group ^ 1].arrive();
                kb::wgmma_wait<1>();
                if (i > 0)
                    release(before);
                before = stage;
                if (++stage == S) {
                    stage = 0;
                    lap++;
                }
            }
            kb::wgmma_wait<0>(d0, d1);
            release(before);

            row += (cw & 3) * 16;
            epilogue(d0, s.bias[cw], s.out[cw], &my, row, col, m, n, lane);
            epilogue(d1, s.bias[cw], s.out[cw], &my, row + 64, col, m, n, lane);
            __syncwarp();
        }
        if (lane == 0)
            kb::store_wait<0>();
    }
}
