// kband: case batch=2 seq=2048 channels=5120
// kband: check batch=1 seq=1003 channels=136
// kband: check batch=2 seq=5 channels=8
// kband: assume channels % 8 == 0
// kband: in u bf16[batch, seq, channels]
// kband: in delta bf16[batch, seq, channels] normal(-3, 1)
// kband: in a f32[channels, 16] range(-16, 0)
// kband: in b bf16[batch, seq, 16] normal(0, 1)
// kband: in c bf16[batch, seq, 16] normal(0, 1)
// kband: in d f32[channels] range(0.5, 1.5)
// kband: in z bf16[batch, seq, channels]
// kband: out y bf16[batch, seq, channels]
// kband: flops batch * seq * channels * (7 * 16 + 10)
// kband: bytes batch * seq * (8 * channels + 64) + 68 * channels

// idea: mbarriers replace the block-wide meeting so that roles run a tile apart, softplus takes one special-function op, and only the schedulers with three scanning warps move exponentials to a polynomial.
// kband: tune AHEAD = 3, 2, 4 for pipeline
// kband: tune POLY = 0, 2, 3, 4 for pipeline
// kband: tune LIGHT = 0, 1 for pipeline
// kband: tensormap mu = u box(1, 32, 80) swizzle(0)
// kband: tensormap md = delta box(1, 32, 80) swizzle(0)
// kband: tensormap mz = z box(1, 32, 80) swizzle(0)
// kband: tensormap mb = b box(1, 32, 16) swizzle(0)
// kband: tensormap mc = c box(1, 32, 16) swizzle(0)
// kband: tensormap my = y box(1, 32, 80) swizzle(0)
// kband: launch scan<<<dim3(cdiv(channels, 80), batch), 512, 230400>>>(mu, md, mz, mb, mc, my, a, d, seq, channels)
#include <cuda_bf16.h>
#include <kband/tma.cuh>

#define AHEAD 3
#define POLY 0
#define LIGHT 0
typedef __nv_bfloat16 bf;
constexpr int S = 5, T = 32, ITEMS = T * 40;

struct Raw {
    unsigned u[ITEMS], dl[ITEMS], z[ITEMS];
    uint2 b[128], c[128];
};
struct Smem {
    Raw raw[S];
    unsigned y[2][ITEMS];
    float4 dt[2][ITEMS];
    float4 b[2][128], c[2][128];
    float4 part[2][2][ITEMS + 4];
    kb::Barrier full[S], ready[2], done[2];
};

__device__ __forceinline__ float ex2(float x) { float r; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x)); return r; }
__device__ __forceinline__ float lo(unsigned v) { return __uint_as_float(v << 16); }
__device__ __forceinline__ float hi(unsigned v) { return __uint_as_float(v & 0xffff0000u); }
__device__ __forceinline__ float silu(float z)
{
    float h = 0.5f * z, r;
    asm("tanh.approx.f32 %0, %1;" : "=f"(r) : "f"(h));
    return fmaf(h, r, h);
}
__device__ __forceinline__ float softplus(float x)
{
    float e = ex2(fabsf(x) * -1.44269504f);
    float p = fmaf(e, -0.01741408f, 0.08269123f);
    p = fmaf(p, e, -0.19035433f);
    p = fmaf(p, e, 0.31574753f);
    p = fmaf(p, e, -0.49737329f);
    p = fmaf(p, e, 0.99984770f);
    return fmaf(p, e, fmaxf(x, 0.0f));
}
// 2^(-125 * dt * rate), exact at zero.
__device__ __forceinline__ float decay(float dt, float rate)
{
    const float M = 12582912.0f;
    float s = __saturatef(dt * rate), t = fmaf(s, -125.0f, M), f = fmaf(s, -125.0f, __fsub_rn(M, t));
    float p = fmaf(fmaf(fmaf(f, 0.05500893f, 0.24221096f), f, 0.69328293f), f, 1.0f);
    return __uint_as_float(__float_as_uint(p) + (__float_as_uint(t) << 23));
}

template <int P>
__device__ __forceinline__ void run(Smem &s, float4 r, int g, int ch, int n, int lane)
{
    float h0 = 0, h1 = 0, h2 = 0, h3 = 0;
    const float rate = r.x * (-1.0f / 125.0f);
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        const float2 *pd = reinterpret_cast<const float2 *>(s.dt[i & 1]) + ch;
        const float4 *pb = s.b[i & 1] + g, *pc = s.c[i & 1] + g;
        float *out = reinterpret_cast<float *>(&s.part[i & 1][ch & 1][ch >> 1]) + g;
        s.ready[i & 1].wait(i >> 1);
        float2 D[AHEAD];
        float4 B[AHEAD], C[AHEAD];
#pragma unroll
        for (int t = 0; t < AHEAD; t++) { D[t] = pd[t * 80]; B[t] = pb[t * 4]; C[t] = pc[t * 4]; }
#pragma unroll
        for (int t = 0; t < T; t++) {
            const int q = t % AHEAD;
            const float2 v = D[q];
            const float4 b = B[q], c = C[q];
            if (t + AHEAD < T) {
                D[q] = pd[(t + AHEAD) * 80];
                B[q] = pb[(t + AHEAD) * 4];
                C[q] = pc[(t + AHEAD) * 4];
            }
            const float e = P && t % (P ? P : 1) == 0 ? decay(v.x, rate) : ex2(v.x * r.x);
            h0 = fmaf(e, h0, v.y * b.x);
            h1 = fmaf(ex2(v.x * r.y), h1, v.y * b.y);
            h2 = fmaf(ex2(v.x * r.z), h2, v.y * b.z);
            h3 = fmaf(ex2(v.x * r.w), h3, v.y * b.w);
            out[t * 160] = fmaf(h3, c.w, fmaf(h2, c.z, fmaf(h1, c.y, h0 * c.x)));
        }
        __syncwarp();
        if (lane == 0) s.done[i & 1].arrive();
    }
}

__global__ void __launch_bounds__(512, 1)
scan(const __grid_constant__ CUtensorMap mu, const __grid_constant__ CUtensorMap md,
     const __grid_constant__ CUtensorMap mz, const __grid_constant__ CUtensorMap mb,
     const __grid_constant__ CUtensorMap mc, const __grid_constant__ CUtensorMap my,
     const float *__restrict__ a, const float *__restrict__ d, int seq, int channels)
{
    Smem &s = *kb::aligned_shared<Smem>();
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int c0 = blockIdx.x * 80, bt = blockIdx.y, n = (seq + T - 1) / T;
    if (threadIdx.x == 0) {
        for (int i = 0; i < S; i++) s.full[i].init(1);
        for (int i = 0; i < 2; i++) { s.ready[i].init(4); s.done[i].init(11); }
        kb::fence_barrier_init();
    }
    __syncthreads();

    // ready(i): tile i is prepared and tile i - 2 gated. done(i): tile i is scanned and tile i - 2 stored.
    if (warp < 10) {
        const int g = (lane & 1) | (lane >> 3 & 2), ch = warp * 8 + (lane >> 1 & 7);
        float4 r = reinterpret_cast<const float4 *>(a)[(size_t)min(c0 + ch, channels - 1) * 4 + g];
        r.x *= 1.44269504f; r.y *= 1.44269504f; r.z *= 1.44269504f; r.w *= 1.44269504f;
        if (LIGHT || POLY == 0 || (warp & 2) == 0) run<POLY>(s, r, g, ch, n, lane);
        else run<0>(s, r, g, ch, n, lane);
    } else if (warp == 12) {
        auto load = [&](int j) {
            if (j >= n) return;
            Raw &r = s.raw[j % S];
            kb::Barrier &f = s.full[j % S];
            f.arrive_expecting((unsigned)sizeof(Raw));
            kb::tma_load((bf *)r.dl, &md, f, c0, j * T, bt);
            kb::tma_load((bf *)r.u, &mu, f, c0, j * T, bt);
            kb::tma_load((bf *)r.z, &mz, f, c0, j * T, bt);
            kb::tma_load((bf *)r.b, &mb, f, 0, j * T, bt);
            kb::tma_load((bf *)r.c, &mc, f, 0, j * T, bt);
        };
        if (lane == 0) {
            load(0);
            load(1);
            s.full[0].wait(0);
            for (int j = 2; j < S; j++) load(j);
#pragma unroll 1
            for (int i = 0; i < n + 2; i++) {
                s.ready[i & 1].wait(i >> 1);
                if (i >= 2) {
                    kb::tma_store(&my, (bf *)s.y[i & 1], c0, (i - 2) * T, bt);
                    kb::store_commit();
                    load(i - 2 + S);
                    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
                }
                if (i < n) s.done[i & 1].arrive();
            }
            kb::store_wait<0>();
        }
    } else if (warp != 13) {
        const int t = (warp < 12 ? warp - 10 : warp - 12) * 32 + lane;
        float2 skip[5];
#pragma unroll
        for (int j = 0; j < 5; j++)
            skip[j] = *reinterpret_cast<const float2 *>(d + min(c0 + (t + j * 128) % 40 * 2, channels - 2));
#pragma unroll 1
        for (int i = 0; i < n + 2; i++) {
            const int p = i & 1;
            // The next tile is worked out in registers while its buffer is still being scanned.
            float4 next[10];
            uint2 b = make_uint2(0, 0), c = b;
            {
                const int j0 = min(i, n - 1);
                const Raw &r = s.raw[j0 % S];
                s.full[j0 % S].wait(j0 / S);
                b = r.b[t];
                c = r.c[t];
#pragma unroll
                for (int j = 0; j < 10; j++) {
                    const unsigned dl = r.dl[t + j * 128], u = r.u[t + j * 128];
                    const float e = softplus(lo(dl)), f = softplus(hi(dl));
                    next[j] = make_float4(e, e * lo(u), f, f * hi(u));
                }
            }
            if (i >= 2) s.done[p].wait((i - 2) >> 1);
            s.b[p][t] = make_float4(lo(b.x), hi(b.x), lo(b.y), hi(b.y));
            s.c[p][t] = make_float4(lo(c.x), hi(c.x), lo(c.y), hi(c.y));
#pragma unroll
            for (int j = 0; j < 10; j++) s.dt[p][t + j * 128] = next[j];
            if (i >= 2) {
                const Raw &r = s.raw[(i - 2) % S];
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    unsigned o[5];
#pragma unroll
                    for (int j = 0; j < 5; j++) {
                        const int at = t + (half * 5 + j) * 128;
                        const unsigned u = r.u[at], z = r.z[at];
                        const float4 e = s.part[p][0][at], f = s.part[p][1][at];
                        __nv_bfloat162 v = __floats2bfloat162_rn(
                            (fmaf(skip[j].x, lo(u), e.x) + e.y + (e.z + e.w)) * silu(lo(z)),
                            (fmaf(skip[j].y, hi(u), f.x) + f.y + (f.z + f.w)) * silu(hi(z)));
                        o[j] = *reinterpret_cast<unsigned *>(&v);
                    }
#pragma unroll
                    for (int j = 0; j < 5; j++) s.y[p][t + (half * 5 + j) * 128] = o[j];
                }
                kb::fence_async();
            }
            __syncwarp();
            if (lane == 0) s.ready[p].arrive();
        }
    }
}
