// kband: case batch=2 heads=32 seq=2048
// kband: check batch=1 heads=3 seq=717
// kband: check batch=2 heads=1 seq=5
// kband: in q bf16[batch, heads, seq, 128]
// kband: in k bf16[batch, heads, seq, 128] normal(0, 2)
// kband: in v bf16[batch, heads, seq, 128] normal(0, 1)
// kband: out y bf16[batch, heads, seq, 128]
// kband: tolerance rtol=0.016 atol=0.016
// kband: flops 2 * batch * heads * seq * (seq + 1) * 128
// kband: bytes 8 * batch * heads * seq * 128

// idea: softmax without a running maximum (row sums are range-checked and failing rows redone stably), half the work on diagonal blocks, and dynamically balanced tiles.
// kband: tune TAIL = 16, 12, 24 for redesign
// kband: tune PINGPONG = 1, 0 for redesign
// kband: tune PREF = 0, 1 for redesign
// kband: tensormap qm = q box(1, 1, 128, 64) swizzle(128)
// kband: tensormap km = k box(1, 1, 128, 64) swizzle(128)
// kband: tensormap vm = v box(1, 1, 128, 64) swizzle(128)
// kband: tensormap ym = y box(1, 1, 16, 64) swizzle(128)
// kband: let tiles = batch * heads * cdiv(seq, 128)
// kband: scratch counter i32[4] zeroed
// kband: scratch links i32[tiles * 8]
// kband: launch attention<<<min(tiles, SM_COUNT), 384, 230656>>>(qm, km, vm, ym, q, k, v, y, counter, links, seq, heads, batch * heads)
#include <cuda_bf16.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define TAIL 16
#define PINGPONG 1
#define PREF 0

typedef __nv_bfloat16 bf;
constexpr int BOX = 128 * 64;
constexpr unsigned KS = 2, VS = 3, ALL = 0xffffffffu;
constexpr float SCALE = 0.08838834764831845f * 1.4426950408889634f;

struct Smem {
    bf q[2 * BOX], k[KS][2 * BOX], v[VS][2 * BOX], o[8][2048];
    int4 info;
    kb::Barrier qf, qe, kf[KS], ke[KS], vf[VS], ve[VS];
};

__device__ __forceinline__ float ex2(float x) {
    float r;
    asm volatile("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
    return r;
}
__device__ __forceinline__ void turn_wait(int g) {
    if (PINGPONG) asm volatile("bar.sync %0, 256;" ::"r"(1 + g) : "memory");
}
__device__ __forceinline__ void turn_pass(int g) {
    if (PINGPONG) asm volatile("bar.arrive %0, 256;" ::"r"(2 - g) : "memory");
}

__device__ __forceinline__ void load_q(unsigned (&r)[32], const bf *q, int warp) {
    const int lane = threadIdx.x & 31, row = warp * 16 + (lane & 15);
    const unsigned base = (unsigned)__cvta_generic_to_shared(q) + row * 128;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        unsigned at = base + (i / 4) * BOX * 2 + ((((i % 4) * 2 + (lane >> 4)) ^ (lane & 7)) << 4);
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(r[4 * i]), "=r"(r[4 * i + 1]), "=r"(r[4 * i + 2]), "=r"(r[4 * i + 3])
                     : "r"(at)
                     : "memory");
    }
}
template <int R>
__device__ __forceinline__ void issue_qk(float (&s)[R], unsigned (&r)[32], const bf *k) {
    auto b = kb::k_major(k);
    kb::wgmma_fence(s, r);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        int off = (i / 4) * BOX + (i % 4) * 16;
        kb::wgmma(s, r + 4 * i, b + off, i != 0);
    }
    kb::wgmma_commit();
}
template <int STEPS>
__device__ __forceinline__ void issue_pv(float (&o)[64], unsigned (&p)[32], const bf *v, bool add) {
    auto b = kb::mn_major(v, 128);
    kb::wgmma_fence(o, p);
#pragma unroll
    for (int i = 0; i < STEPS; i++) kb::wgmma(o, p + 4 * i, b + i * 16 * 64, i != 0 || add);
    kb::wgmma_commit();
}
template <int R>
__device__ __forceinline__ void mask(float (&s)[R], int limit) {
#pragma unroll
    for (int i = 0; i < R; i++)
        if (8 * (i / 4) + i % 2 - 8 * (i / 2 % 2) > limit) s[i] = -INFINITY;
}
template <int R>
__device__ __forceinline__ void weights(float (&s)[R], float (&total)[4]) {
#pragma unroll
    for (int i = 0; i < R; i++) s[i] = ex2(s[i] * SCALE);
#pragma unroll
    for (int i = 0; i < R; i++) total[i % 4] += s[i];
}
template <int R>
__device__ __forceinline__ void convert(unsigned (&p)[32], float (&s)[R]) {
#pragma unroll
    for (int i = 0; i < R / 2; i++) p[i] = kb::pack<bf>(s[2 * i], s[2 * i + 1]);
}

// Scores of block n + 1 and the output product of block n.
// MODE 0: no mask; 1: diagonal block; 2: first block of a tile, masked if `diagonal`.
template <int R, int STEPS, int MODE>
__device__ __forceinline__ void step(Smem &sm, float (&o)[64], unsigned (&p)[32], unsigned (&qr)[32], float (&total)[4],
                                     unsigned &n, int g, int limit, bool add, bool diagonal) {
    const bool lead = (threadIdx.x & 31) == 0;
    const unsigned ks = (n + 1) % KS, vs = n % VS;
    float s[R];
    sm.kf[ks].wait((n + 1) / KS);
    sm.vf[vs].wait(n / VS);
    turn_wait(g);
    issue_qk(s, qr, sm.k[ks]);
    issue_pv<STEPS>(o, p, sm.v[vs], add);
    turn_pass(g);
    kb::wgmma_wait<1>(s);
    if (lead) {
        sm.ke[ks].arrive();
        if (MODE == 2) sm.qe.arrive();
    }
    if (MODE == 1) mask(s, limit);
    if (MODE == 2) {
        if (diagonal) mask(s, limit);
    }
    weights(s, total);
    kb::wgmma_wait<0>(o);
    if (lead) sm.ve[vs].arrive();
    convert(p, s);
    n++;
}

__device__ __forceinline__ void finish(float (&o)[64], float t0, float t1, bf *box, const CUtensorMap *ym, int warp,
                                       int m, int h, int b, int heads, int seq, int *links, int &redo) {
    const int lane = threadIdx.x & 31, row = m * 128 + warp * 16;
    if (lane == 0) kb::store_wait<0>();
    __syncwarp();
    t0 += __shfl_xor_sync(ALL, t0, 1);
    t1 += __shfl_xor_sync(ALL, t1, 1);
    t0 += __shfl_xor_sync(ALL, t0, 2);
    t1 += __shfl_xor_sync(ALL, t1, 2);
    const bool good = __all_sync(ALL, t0 > 1e-20f && t0 < 1e20f && t1 > 1e-20f && t1 < 1e20f);
    const float i0 = __fdividef(1.f, t0), i1 = __fdividef(1.f, t1);
    const unsigned base = (unsigned)__cvta_generic_to_shared(box) + (lane & 15) * 128;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        unsigned at = base + (i / 4) * 2048 + ((((i % 4) * 2 + (lane >> 4)) ^ (lane & 7)) << 4);
        unsigned w0 = kb::pack<bf>(o[8 * i] * i0, o[8 * i + 1] * i0);
        unsigned w1 = kb::pack<bf>(o[8 * i + 2] * i1, o[8 * i + 3] * i1);
        unsigned w2 = kb::pack<bf>(o[8 * i + 4] * i0, o[8 * i + 5] * i0);
        unsigned w3 = kb::pack<bf>(o[8 * i + 6] * i1, o[8 * i + 7] * i1);
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                     ::"r"(at), "r"(w0), "r"(w1), "r"(w2), "r"(w3) : "memory");
    }
    kb::fence_async();
    __syncwarp();
    if (lane == 0 && row < seq) {
        if (good) {
            kb::tma_store(ym, box, 0, row, h, b);
            kb::tma_store(ym, box + 1024, 64, row, h, b);
            kb::store_commit();
        } else {
            int id = (b * heads + h) * ((seq + 127) >> 7) + m;
            links[(size_t)id * 8 + warp] = redo;
            redo = id;
        }
    }
    __syncwarp();
}

__device__ __forceinline__ float4 load4(const bf *at) {
    uint2 u = __ldg((const uint2 *)at);
    return make_float4(__uint_as_float(u.x << 16), __uint_as_float(u.x & 0xffff0000u),
                       __uint_as_float(u.y << 16), __uint_as_float(u.y & 0xffff0000u));
}

__global__ void __launch_bounds__(384, 1)
attention(const __grid_constant__ CUtensorMap qm, const __grid_constant__ CUtensorMap km,
          const __grid_constant__ CUtensorMap vm, const __grid_constant__ CUtensorMap ym,
          const bf *q, const bf *k, const bf *v, bf *y, int *counter, int *links, int seq, int heads, int all_heads) {
    Smem &sm = *kb::aligned_shared<Smem>();
    if (threadIdx.x == 0) {
        kb::prefetch_map(&qm);
        kb::prefetch_map(&km);
        kb::prefetch_map(&vm);
        kb::prefetch_map(&ym);
        sm.qf.init(1);
        sm.qe.init(8);
        for (unsigned i = 0; i < KS; i++) {
            sm.kf[i].init(1);
            sm.ke[i].init(8);
        }
        for (unsigned i = 0; i < VS; i++) {
            sm.vf[i].init(1);
            sm.ve[i].init(8);
        }
        kb::fence_barrier_init();
    }
    __syncthreads();
    const int M = (seq + 127) >> 7;
    const int wg = __shfl_sync(ALL, (int)(threadIdx.x >> 7), 0);
    if (wg == 0) {
        kb::lower_registers<40>();
        if (threadIdx.x == 0) {
            const int tail = min(TAIL, all_heads), early = (all_heads - tail) * M, tiles = all_heads * M;
            unsigned n = 0, qi = 0;
            int id = blockIdx.x;
            while (id < tiles) {
                int head, m;
                if (id < early) {
                    head = id / M;
                    m = M - 1 - (id - head * M);
                } else {
                    int r = id - early, d = r / tail;
                    head = all_heads - tail + (r - d * tail);
                    m = M - 1 - d;
                }
                const int b = head / heads, h = head - b * heads;
                if (qi) {
                    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                                 ::"l"(q + ((size_t)head * seq + m * 128) * 128), "r"(min(128, seq - m * 128) * 256) : "memory");
                    sm.qe.wait(qi - 1);
                }
                sm.info = make_int4(m, h, b, 0);
                sm.qf.arrive_expecting(32768);
                kb::tma_load(sm.q, &qm, sm.qf, 0, m * 128, h, b);
                kb::tma_load(sm.q + BOX, &qm, sm.qf, 64, m * 128, h, b);
#pragma unroll 1
                for (int j = 0; j <= m; j++, n++) {
                    const unsigned ks = n % KS, vs = n % VS;
                    const int row = j * 128;
                    if (n >= KS) sm.ke[ks].wait(n / KS - 1);
                    sm.kf[ks].arrive_expecting(32768);
                    kb::tma_load(sm.k[ks], &km, sm.kf[ks], 0, row, h, b);
                    kb::tma_load(sm.k[ks] + BOX, &km, sm.kf[ks], 64, row, h, b);
                    if (n >= VS) sm.ve[vs].wait(n / VS - 1);
                    sm.vf[vs].arrive_expecting(32768);
                    kb::tma_load(sm.v[vs], &vm, sm.vf[vs], 0, row, h, b);
                    kb::tma_load(sm.v[vs] + BOX, &vm, sm.vf[vs], 64, row, h, b);
                    if (PREF && j < m && m >= M - 2)
                        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                                     ::"l"(k + ((size_t)head * seq + row + 128) * 128), "r"(min(128, seq - row - 128) * 256) : "memory");
                }
                qi++;
                id = gridDim.x + atomicAdd(counter, 1);
            }
            sm.qe.wait(qi - 1);
            sm.info = make_int4(-1, 0, 0, 0);
            sm.qf.arrive();
        }
    } else {
        kb::raise_registers<232>();
        const int g = wg - 1, lane = threadIdx.x & 31;
        const int warp = __shfl_sync(ALL, (int)(threadIdx.x >> 5) - 4, 0);
        const int limit = warp * 16 + lane / 4 - 2 * (lane & 3);
        float o[64], total[4] = {0.f, 0.f, 0.f, 0.f};
        unsigned p[32], qr[32];
        unsigned n = 0, qi = 0;
        int redo = -1;
        kb::wgmma_zero(o);
        if (g == 1) turn_pass(g);
        sm.qf.wait(0);
        int m = __shfl_sync(ALL, sm.info.x, 0), h = __shfl_sync(ALL, sm.info.y, 0), b = __shfl_sync(ALL, sm.info.z, 0);
        load_q(qr, sm.q, warp);
        {
            float s[64];
            kb::wgmma_zero(s);
            sm.kf[0].wait(0);
            turn_wait(g);
            issue_qk(s, qr, sm.k[0]);
            turn_pass(g);
            kb::wgmma_wait<0>(s);
            if (lane == 0) {
                sm.ke[0].arrive();
                sm.qe.arrive();
            }
            if (m == 0) mask(s, limit);
            weights(s, total);
            convert(p, s);
        }
        while (true) {
#pragma unroll 1
            for (int j = 1; j < m; j++) step<64, 8, 0>(sm, o, p, qr, total, n, g, limit, j > 1, false);
            if (m > 0) {
                if (g == 0) step<32, 8, 1>(sm, o, p, qr, total, n, g, limit, m > 1, true);
                else step<64, 8, 1>(sm, o, p, qr, total, n, g, limit, m > 1, true);
            }
            qi++;
            sm.qf.wait(qi);
            const int4 info = sm.info;
            const int m2 = __shfl_sync(ALL, info.x, 0), h2 = __shfl_sync(ALL, info.y, 0), b2 = __shfl_sync(ALL, info.z, 0);
            if (m2 < 0) break;
            load_q(qr, sm.q, warp);
            const float t0 = total[0] + total[1], t1 = total[2] + total[3];
            total[0] = total[1] = total[2] = total[3] = 0.f;
            if (g == 0) step<64, 4, 2>(sm, o, p, qr, total, n, g, limit, m > 0, m2 == 0);
            else step<64, 8, 2>(sm, o, p, qr, total, n, g, limit, m > 0, m2 == 0);
            finish(o, t0, t1, sm.o[warp], &ym, warp, m, h, b, heads, seq, links, redo);
            m = m2;
            h = h2;
            b = b2;
        }
        sm.vf[n % VS].wait(n / VS);
        if (g == 0) {
            turn_wait(g);
            issue_pv<4>(o, p, sm.v[n % VS], m > 0);
            kb::wgmma_wait<0>(o);
        } else {
            issue_pv<8>(o, p, sm.v[n % VS], m > 0);
            kb::wgmma_wait<0>(o);
        }
        finish(o, total[0] + total[1], total[2] + total[3], sm.o[warp], &ym, warp, m, h, b, heads, seq, links, redo);
        if (lane == 0) kb::store_wait<0>();
        __syncwarp();

        // Rows whose sums left the safe range are redone with a running maximum.
        while (true) {
            const int id = __shfl_sync(ALL, redo, 0);
            if (id < 0) break;
            if (lane == 0) redo = links[(size_t)id * 8 + warp];
            const int head = id / M, first = (id - head * M) * 128 + warp * 16;
            const size_t base = (size_t)head * seq * 128 + lane * 4;
#pragma unroll 1
            for (int row = first; row < min(first + 16, seq); row++) {
                const float4 a = load4(q + base + (size_t)row * 128);
                float4 acc = make_float4(0.f, 0.f, 0.f, 0.f);
                float peak = -INFINITY, sum = 0.f;
#pragma unroll 4
                for (int j = 0; j <= row; j++) {
                    const float4 c = load4(k + base + (size_t)j * 128), w = load4(v + base + (size_t)j * 128);
                    float d = a.x * c.x + a.y * c.y + a.z * c.z + a.w * c.w;
#pragma unroll
                    for (int x = 16; x; x >>= 1) d += __shfl_xor_sync(ALL, d, x);
                    const float top = fmaxf(peak, d);
                    const float alpha = exp2f((peak - top) * SCALE), e = exp2f((d - top) * SCALE);
                    peak = top;
                    sum = sum * alpha + e;
                    acc.x = acc.x * alpha + e * w.x;
                    acc.y = acc.y * alpha + e * w.y;
                    acc.z = acc.z * alpha + e * w.z;
                    acc.w = acc.w * alpha + e * w.w;
                }
                const float inv = __fdividef(1.f, sum);
                *(uint2 *)(y + base + (size_t)row * 128) =
                    make_uint2(kb::pack<bf>(acc.x * inv, acc.y * inv), kb::pack<bf>(acc.z * inv, acc.w * inv));
            }
        }
    }
}
