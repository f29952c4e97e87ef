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

// idea: the epilogue converts a whole 64-column box to packed words before waiting for its buffer and streams it out, while the tensor cores are handed over a step early.
// kband: tune GROUP = 8, 16, 4 for vectorization
// kband: tune EARLY = 1, 0 for vectorization
// kband: tune STREAM = 1, 0 for vectorization
// kband: tune WHOLE = 0, 1 for vectorization
// kband: let units = cdiv(m, 256) * cdiv(n, 192)
// kband: let clusters = cdiv(units, cdiv(units, SM_COUNT / 2))
// kband: tensormap mx = x box(128, 128) swizzle(128)
// kband: tensormap mw = w box(96, 128) swizzle(128)
// kband: tensormap my = y box(16, 64) swizzle(128)
// kband: launch fp8_linear<<<2 * clusters, 384, 222 * 1024>>>(mx, mw, my, x_scale, w_scale, bias, m, n, k)
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define GROUP 8
#define EARLY 1
#define STREAM 1
#define WHOLE 0
#define STAGES 5
using bf = __nv_bfloat16;
using f8 = __nv_fp8_e4m3;

struct Smem {
    f8 a[STAGES][128 * 128];
    f8 b[STAGES][192 * 128];
    bf o[8][16 * 64];
    float4 sb[2][96];
    float xs[2][128];
    kb::Barrier full[STAGES], empty[STAGES];
};

__device__ __forceinline__ void locate(int t, int tm, int tn, int rank, int &row, int &col)
{
    int g = t / (GROUP * tn), r = t - g * GROUP * tn;
    int h = min(GROUP, tm - g * GROUP);
    row = (g * GROUP + r % h) * 256 + rank * 128;
    int c = r / h;
    col = ((g & 1) ? tn - 1 - c : c) * 192;
}

__device__ __forceinline__ void put(const CUtensorMap *map, bf *box, int col, int row)
{
#if STREAM
    unsigned long long policy;
    asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group.L2::cache_hint [%0, {%2,%3}], [%1], %4;"
                 :: "l"(map), "r"((unsigned)__cvta_generic_to_shared(box)), "r"(col), "r"(row), "l"(policy)
                 : "memory");
#else
    kb::tma_store(map, box, col, row);
#endif
}

// One warp scales and stores 16 rows. The last tile has room for all its boxes in the idle ring.
__device__ __forceinline__ void emit(float (&d)[96], const float4 *sb, const float *xs, bf *box, bool last,
                                     const CUtensorMap *my, int row, int col, int m, int n)
{
    const int lane = threadIdx.x & 31;
    const float x0 = xs[lane / 4], x1 = xs[lane / 4 + 8];
#pragma unroll
    for (int h = 0; h < 3; h++) {
        unsigned v[16];
#pragma unroll
        for (int q = 0; q < 8; q++) {
            const int e = h * 32 + q * 4;
            const float4 p = sb[e + (lane & 3)];
            v[2 * q] = kb::pack<bf>(fmaf(d[e] * x0, p.x, p.z), fmaf(d[e + 1] * x0, p.y, p.w));
            v[2 * q + 1] = kb::pack<bf>(fmaf(d[e + 2] * x1, p.x, p.z), fmaf(d[e + 3] * x1, p.y, p.w));
        }
        if (!last && lane == 0) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
        __syncwarp();
        bf *o = box + (last ? h * 1024 : 0);
        const unsigned at = (unsigned)__cvta_generic_to_shared(o) + (lane & 15) * 128;
#pragma unroll
        for (int q = 0; q < 4; q++)
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                         :: "r"(at + (((2 * q + (lane >> 4)) ^ (lane & 7)) << 4)), "r"(v[4 * q]), "r"(v[4 * q + 1]),
                            "r"(v[4 * q + 2]), "r"(v[4 * q + 3])
                         : "memory");
        kb::fence_async();
        __syncwarp();
        if (lane == 0 && row < m && col + h * 64 < n) {
            put(my, o, col + h * 64, row);
            kb::store_commit();
        }
    }
    __syncwarp();
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
fp8_linear(const __grid_constant__ CUtensorMap mx, const __grid_constant__ CUtensorMap mw,
           const __grid_constant__ CUtensorMap my, const float *__restrict__ x_scale,
           const float *__restrict__ w_scale, const bf *__restrict__ bias, int m, int n, int k)
{
    Smem &s = *kb::aligned_shared<Smem>();
    const int tid = threadIdx.x, rank = kb::cluster_rank();
    if (tid == 32) {
        kb::prefetch_map(&mx);
        kb::prefetch_map(&mw);
        kb::prefetch_map(&my);
    }
    if (tid == 0) {
        for (int i = 0; i < STAGES; i++) { s.full[i].init(1); s.empty[i].init(2); }
        kb::fence_barrier_init();
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive;" ::: "memory");
    const int tm = (m + 255) / 256, tn = (n + 191) / 192, tiles = tm * tn, steps = (k + 127) / 128;
    const int first = blockIdx.x / 2, stride = gridDim.x / 2;
    const int role = __shfl_sync(~0u, tid / 128, 0);
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (role == 0) {
        kb::lower_registers<40>();
        if (tid == 0) {
            unsigned st = 0, round = 0;
            for (int t = first; t < tiles; t += stride) {
                int row, col;
                locate(t, tm, tn, rank, row, col);
#pragma unroll 1
                for (int i = 0; i < steps; i++) {
                    if (round > 0) s.empty[st].wait(round - 1);
                    s.full[st].arrive_expecting(320 * 128);
                    kb::tma_multicast(s.b[st] + rank * 96 * 128, &mw, s.full[st], 3, i * 128, col + rank * 96);
                    kb::tma_load(s.a[st], &mx, s.full[st], i * 128, row);
                    if (++st == STAGES) { st = 0; round++; }
                }
            }
        }
        __syncwarp();
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    } else {
        kb::raise_registers<232>();
        const int wg = role - 1, lt = tid & 127, lane = tid & 31, warp = lt >> 5;
        const bool signals = lane == 0 && warp < 2;
        const bool early = EARLY && steps > STAGES;
        unsigned it = wg * steps;
        float d0[96], d1[96];
        for (int t = first + wg * stride; t < tiles; t += 2 * stride, it += 2 * steps) {
            int row, col;
            locate(t, tm, tn, rank, row, col);
            const bool last = t + stride >= tiles;
            {
                const float xv = x_scale[min(row + lt, m - 1)];
                const int c = min(col + 2 * lt, n - 2);
                const float2 ws = *(const float2 *)(w_scale + c);
                const unsigned bb = *(const unsigned *)(bias + c);
                kb::named_sync(1 + wg, 128);
                s.xs[wg][lt] = xv;
                if (lt < 96)
                    s.sb[wg][lt] = make_float4(ws.x, ws.y, __uint_as_float(bb << 16), __uint_as_float(bb & 0xffff0000u));
                __syncwarp();
            }
            kb::wgmma_zero(d0);
            kb::wgmma_zero(d1);
            unsigned st = it % STAGES, round = it / STAGES, before = 0;
            const int hand = early && !last ? steps - 1 : -1;
            if (t != first) asm volatile("bar.sync %0, 256;" ::"r"(3 + wg) : "memory");
#pragma unroll 1
            for (int i = 0; i < steps; i++) {
                auto a = kb::k_major(s.a[st]);
                auto b = kb::k_major(s.b[st]);
                s.full[st].wait(round);
                kb::wgmma_fence(d0, d1);
#pragma unroll
                for (int kk = 0; kk < (WHOLE ? 128 : 32); kk += 32) {
                    kb::wgmma(d0, a + kk, b + kk);
                    kb::wgmma(d1, a + (64 * 128 + kk), b + kk);
                }
                kb::wgmma_commit();
                kb::wgmma_wait<1>();
                if (i > 0 && signals) s.empty[before].arrive_in(warp);
                if (i == hand) asm volatile("bar.arrive %0, 256;" ::"r"(4 - wg) : "memory");
#if !WHOLE
                kb::wgmma_fence(d0, d1);
#pragma unroll
                for (int kk = 32; kk < 128; kk += 32) {
                    kb::wgmma(d0, a + kk, b + kk);
                    kb::wgmma(d1, a + (64 * 128 + kk), b + kk);
                }
                kb::wgmma_commit();
#endif
                before = st;
                if (++st == STAGES) { st = 0; round++; }
            }
            if (!last && !early) asm volatile("bar.arrive %0, 256;" ::"r"(4 - wg) : "memory");
            kb::wgmma_wait<0>(d0, d1);
            kb::named_sync(1 + wg, 128);
            if (signals) s.empty[before].arrive_in(warp);
            bf *box = last ? (bf *)&s.a[0][0] + warp * 6144 : s.o[wg * 4 + warp];
            emit(d0, s.sb[wg], s.xs[wg] + warp * 16, box, last, &my, row + warp * 16, col, m, n);
            emit(d1, s.sb[wg], s.xs[wg] + 64 + warp * 16, box + (last ? 3072 : 0), last, &my,
                 row + 64 + warp * 16, col, m, n);
        }
        __syncwarp();
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
        if (lane == 0) kb::store_wait<0>();
        __syncwarp();
    }
    asm volatile("barrier.cluster.wait;" ::: "memory");
}
