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

// idea: the Winograd transform is pipelined under the first product: consumers prefetch and transform channel groups ahead of the TMA ring and publish them through per-group flags.
// kband: tune WS = 5, 4 for pipeline
// kband: tune LEAD = 2, 3 for pipeline
// kband: tune HINT = 0, 1, 2 for pipeline
// kband: let wp = cdiv(width, 2)
// kband: let tiles = batch * cdiv(height, 16) * cdiv(wp, 16) * cdiv(filters, 128)
// kband: let nx = batch * height * wp * (channels / 8)
// kband: let nu = filters * 3 * (channels / 8)
// kband: let wper = cdiv(filters * 3, tiles)
// kband: let fused = tiles <= SM_COUNT && width % 4 == 0 && channels % 64 == 0 && channels >= 256 && channels <= 1024 && batch * height * width <= tiles * 128 && wper <= 32
// kband: scratch tv bf16[4 * batch, height, wp, channels]
// kband: scratch tu bf16[filters, 3, 2, channels]
// kband: scratch flags u32[2048] zeroed
// kband: tensormap mv = tv box(1, 18, 16, 64) swizzle(128)
// kband: tensormap mu = tu box(128, 1, 1, 64) swizzle(128)
// kband: tensormap mw = w box(128, 1, 1, 64) swizzle(128)
// kband: launch prep<<<cdiv(nx + nu, 256), 256>>>(x, w, tv, tu, nx, nu, width, wp, channels / 8) if fused == 0
// kband: launch conv<0><<<tiles, 384, (72 + WS * 16 + 66) * 1024>>>(mv, mu, mw, y, batch, height, width, channels, filters, x, w, tv, tu, flags, nx, wper) if fused == 0
// kband: launch conv<1><<<tiles, 384, (72 + WS * 16 + 66) * 1024>>>(mv, mu, mw, y, batch, height, width, channels, filters, x, w, tv, tu, flags, nx, wper) cooperative if fused != 0
#include <cuda_bf16.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define WS 5
#define LEAD 2
#define HINT 0
#define XS 2
using bf = __nv_bfloat16;

__device__ __forceinline__ float lo(unsigned a) { return __uint_as_float(a << 16); }
__device__ __forceinline__ float hi(unsigned a) { return __uint_as_float(a & 0xffff0000u); }
template <bool SUB>
__device__ __forceinline__ unsigned add2(unsigned a, unsigned b)
{
    unsigned r;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(r) : "r"(b), "r"(SUB ? 0xbf80bf80u : 0x3f803f80u), "r"(a));
    return r;
}
template <bool SUB>
__device__ __forceinline__ uint4 add8(uint4 a, uint4 b)
{
    return make_uint4(add2<SUB>(a.x, b.x), add2<SUB>(a.y, b.y), add2<SUB>(a.z, b.z), add2<SUB>(a.w, b.w));
}
__device__ __forceinline__ unsigned mix2(unsigned a, unsigned b, unsigned c, float s)
{
    return kb::pack<bf>(0.5f * (lo(a) + lo(c) + s * lo(b)), 0.5f * (hi(a) + hi(c) + s * hi(b)));
}
__device__ __forceinline__ uint4 mix8(uint4 a, uint4 b, uint4 c, float s)
{
    return make_uint4(mix2(a.x, b.x, c.x, s), mix2(a.y, b.y, c.y, s), mix2(a.z, b.z, c.z, s), mix2(a.w, b.w, c.w, s));
}

__global__ void __launch_bounds__(256)
prep(const uint4 *__restrict__ x, const uint4 *__restrict__ w, uint4 *__restrict__ tv, uint4 *__restrict__ tu,
     unsigned nx, unsigned nu, unsigned width, unsigned wp, unsigned c8)
{
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < nx) {
        unsigned p = i / c8, c = i - p * c8, row = p / wp, j = 2 * (p - row * wp);
        const uint4 *at = x + ((size_t)row * width + j) * c8 + c;
        uint4 d0 = make_uint4(0, 0, 0, 0), d2 = d0, d3 = d0;
        uint4 d1 = __ldg(at);
        if (j + 1 < width) d2 = __ldg(at + c8);
        if (j > 0) d0 = __ldg(at - c8);
        if (j + 2 < width) d3 = __ldg(at + 2 * c8);
        uint4 *to = tv + i;
        to[0] = add8<false>(d1, d2);
        to[nx] = add8<true>(d2, d1);
        to[2 * (size_t)nx] = add8<true>(d0, d2);
        to[3 * (size_t)nx] = add8<true>(d3, d1);
    } else if (i - nx < nu) {
        i -= nx;
        unsigned p = i / c8, c = i - p * c8;
        const uint4 *at = w + (size_t)p * 3 * c8 + c;
        uint4 a = at[0], b = at[c8], e = at[2 * c8];
        uint4 *to = tu + (size_t)p * 2 * c8 + c;
        to[0] = mix8(a, b, e, 1.f);
        to[c8] = mix8(a, b, e, -1.f);
    }
}

struct Smem {
    bf x[XS][18 * 16 * 64];
    bf w[WS][128 * 64];
    float4 o[2][2048];
    kb::Barrier full[WS], empty[WS], xfull[XS], xempty[XS], made[17];
};

#define LOAD_IF(OP) asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %5, 0;\n@p " OP ".v4.b32 {%0,%1,%2,%3}, [%4];\n}" \
    : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w) : "l"(p), "r"((int)on) : "memory")
template <int MODE>
__device__ __forceinline__ void load_if(uint4 &v, const uint4 *p, bool on)
{
    if constexpr (MODE == 0) { LOAD_IF("ld.global.nc"); }
    else if constexpr (MODE == 1) { LOAD_IF("ld.global.nc.L2::256B"); }
    else { LOAD_IF("ld.global.cs"); }
}
__device__ __forceinline__ void store_if(uint4 *p, uint4 v, bool on)
{
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %5, 0;\n@p st.global.v4.b32 [%4], {%0,%1,%2,%3};\n}"
                 :: "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "l"(p), "r"((int)on) : "memory");
}
__device__ __forceinline__ void await_flag(const unsigned *flag)
{
    unsigned v;
    do {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(v) : "l"(flag) : "memory");
    } while (v < gridDim.x);
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

// A thread's share of the transform of a channel group: four pixels and one row of taps.
struct Transform {
    const uint4 *x, *w;
    uint4 *tv, *tu;
    int xo, wo, vo, uo, c8, nx;
    bool on, left, right, won;
    uint4 a[6], b[3], r[6];
    __device__ __forceinline__ void load(int g, bool go)
    {
        int i = xo + 8 * g, k = wo + 8 * g;
#pragma unroll
        for (int j = 0; j < 3; j++) load_if<(HINT == 1 ? 1 : 0)>(b[j], w + (k + j * c8), go && won);
#pragma unroll
        for (int j = 0; j < 6; j++) load_if<HINT>(a[j], x + (i + (j - 1) * c8), go && (j == 0 ? left : j == 5 ? right : on));
    }
    __device__ __forceinline__ void first(int g, bool go)
    {
        int i = vo + 8 * g, k = uo + 8 * g;
        store_if(tv + i, add8<false>(a[1], a[2]), go && on);
        store_if(tv + (i + c8), add8<false>(a[3], a[4]), go && on);
        store_if(tu + k, mix8(b[0], b[1], b[2], 1.f), go && won);
        store_if(tu + (k + c8), mix8(b[0], b[1], b[2], -1.f), go && won);
#pragma unroll
        for (int j = 0; j < 2; j++) {
            r[j] = add8<true>(a[2 * j + 2], a[2 * j + 1]);
            r[2 + j] = add8<true>(a[2 * j], a[2 * j + 2]);
            r[4 + j] = add8<true>(a[2 * j + 3], a[2 * j + 1]);
        }
#pragma unroll
        for (int j = 0; j < 6; j++) asm volatile("" : "+r"(r[j].x), "+r"(r[j].y), "+r"(r[j].z), "+r"(r[j].w));
    }
    template <int H>
    __device__ __forceinline__ void rest(int g, bool go)
    {
#pragma unroll
        for (int j = 3 * H; j < 3 * H + 3; j++) store_if(tv + (vo + 8 * g + (1 + j / 2) * nx + (j & 1) * c8), r[j], go && on);
    }
};

struct Drain {
    bf *to;
    size_t pitch;
    unsigned from;
    int left;
    __device__ __forceinline__ void step()
    {
        uint4 v;
        asm volatile("ld.shared.v4.b32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(from) : "memory");
        *(uint4 *)to = v;
        to += pitch;
        from += 2048;
        left--;
    }
};

// MODE 1 drains the output under the products, and MODE 2 transforms the inputs.
template <int MODE>
__device__ __forceinline__ void product(float (&d)[128], Smem &s, unsigned &xi, int groups, int wg, bool lead, Drain &dr, Transform &tr)
{
#pragma unroll 1
    for (int g = 0; g < groups; g++, xi++) {
        unsigned xs = xi % XS;
        s.xfull[xs].wait(xi / XS);
#pragma unroll
        for (int r = 0; r < 3; r++) {
            unsigned wi = 3 * xi + r, ws = wi % WS;
            auto a = kb::k_major(s.w[ws] + wg * 64 * 64);
            auto b = kb::k_major(s.x[xs] + r * 16 * 64);
            s.full[ws].wait(wi / WS);
            kb::wgmma_fence(d);
#pragma unroll
            for (int k = 0; k < 64; k += 16) kb::wgmma(d, a + k, b + k);
            kb::wgmma_commit();
            kb::wgmma_wait<1>();
            if (lead && (r > 0 || g > 0)) {
                s.empty[(wi - 1) % WS].arrive();
                if (r == 0) s.xempty[(xi - 1) % XS].arrive();
            }
            if (MODE == 1) {
                if (dr.left > 0) dr.step();
                __syncwarp();
            }
            if (MODE == 2) {
                const int n = g + LEAD;
                if (r == 0) {
                    tr.first(n, n < groups);
                    __syncwarp();
                    if ((threadIdx.x & 31) == 0 && n <= groups) s.made[n].arrive();
                    tr.load(n + 1, n + 1 < groups);
                } else if (r == 1) {
                    tr.rest<0>(n, n < groups);
                } else {
                    tr.rest<1>(n, n < groups);
                }
                __syncwarp();
            }
        }
    }
    kb::wgmma_wait<0>(d);
    if (lead) {
        s.empty[(3 * xi - 1) % WS].arrive();
        s.xempty[(xi - 1) % XS].arrive();
    }
    __syncwarp();
}

__device__ __forceinline__ void stsm(unsigned at, unsigned a, unsigned b, unsigned c, unsigned d)
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};"
                 :: "r"(at), "r"(a), "r"(b), "r"(c), "r"(d) : "memory");
}
__device__ __forceinline__ void put(unsigned at, const float *v)
{
    asm volatile("st.shared.v4.f32 [%0], {%1,%2,%3,%4};" :: "r"(at), "f"(v[0]), "f"(v[1]), "f"(v[2]), "f"(v[3]) : "memory");
}
__device__ __forceinline__ void get(unsigned at, float *v)
{
    asm volatile("ld.shared.v4.f32 {%0,%1,%2,%3}, [%4];" : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]) : "r"(at) : "memory");
}
__device__ __forceinline__ void stage(unsigned at, const float *v)
{
    stsm(at, kb::pack<bf>(v[0], v[1]), kb::pack<bf>(v[2], v[3]), kb::pack<bf>(v[4], v[5]), kb::pack<bf>(v[6], v[7]));
}

template <int FUSED>
__global__ void __launch_bounds__(384, 1)
conv(const __grid_constant__ CUtensorMap mv, const __grid_constant__ CUtensorMap mu,
     const __grid_constant__ CUtensorMap mw, bf *__restrict__ y, int batch, int height, int width, int channels, int filters,
     const uint4 *gx, const uint4 *gw, uint4 *tv, uint4 *tu, unsigned *flags, int nx, int wper)
{
    Smem &s = *kb::aligned_shared<Smem>();
    const int tid = threadIdx.x;
    if (tid == 32) {
        kb::prefetch_map(&mv);
        kb::prefetch_map(&mu);
        kb::prefetch_map(&mw);
    }
    if (tid == 0) {
        for (int i = 0; i < WS; i++) { s.full[i].init(1); s.empty[i].init(2); }
        for (int i = 0; i < XS; i++) { s.xfull[i].init(1); s.xempty[i].init(2); }
        kb::fence_barrier_init();
    }
    if (FUSED && tid >= 64 && tid < 64 + 17) {
        s.made[tid - 64].init(8);
        kb::fence_barrier_init();
    }
    const unsigned nf = (filters + 127) / 128, nw = (width + 31) / 32, nh = (height + 15) / 16;
    const unsigned p = blockIdx.x / nf;
    const int f0 = blockIdx.x % nf * 128, j0 = p % nw * 16, i0 = p / nw % nh * 16, b = p / nw / nh;
    const int groups = (channels + 63) / 64;
    __syncthreads();
    const int role = __shfl_sync(~0u, tid / 128, 0);
    if (role == 0) {
        kb::lower_registers<24>();
        if (tid == 0) {
            unsigned xi = 0;
#pragma unroll 1
            for (int ph = 0; ph < 4; ph++) {
#pragma unroll 1
                for (int g = 0; g < groups; g++, xi++) {
                    unsigned xs = xi % XS;
                    if (FUSED && xi <= (unsigned)groups) await_flag(flags + 64 * xi);
                    if (xi >= XS) s.xempty[xs].wait(xi / XS - 1);
                    s.xfull[xs].arrive_expecting(18 * 16 * 128);
                    kb::tma_load(s.x[xs], &mv, s.xfull[xs], g * 64, j0, i0 - 1, ph * batch + b);
                }
            }
        } else if (tid == 32) {
            unsigned wi = 0;
#pragma unroll 1
            for (int ph = 0; ph < 4; ph++) {
                const CUtensorMap *map = ph < 2 ? &mu : &mw;
                const int tap = ph < 2 ? ph : 2 * (ph - 2);
#pragma unroll 1
                for (int g = 0; g < groups; g++) {
                    if (FUSED && ph == 0) await_flag(flags + 64 * g);
#pragma unroll 1
                    for (int r = 0; r < 3; r++, wi++) {
                        unsigned ws = wi % WS;
                        if (wi >= WS) s.empty[ws].wait(wi / WS - 1);
                        s.full[ws].arrive_expecting(128 * 128);
                        kb::tma_load(s.w[ws], map, s.full[ws], g * 64, tap, r, f0);
                    }
                }
            }
        } else if (FUSED && (tid == 64 || tid == 96)) {
            // These two threads publish finished groups, so that consumers never wait on a fence.
#pragma unroll 1
            for (int g = (tid >> 5) & 1; g <= groups; g += 2) {
                s.made[g].wait(0);
                asm volatile("red.release.gpu.global.add.u32 [%0], 1;" :: "l"(flags + 64 * g) : "memory");
            }
        }
    } else {
        kb::raise_registers<240>();
        const int wg = role - 1, t = tid & 127, lane = tid & 31, warp = t >> 5;
        const bool lead = t == 0;
        const unsigned box = (unsigned)__cvta_generic_to_shared(s.o[wg]);
        const unsigned mine = box + t * 16;
        unsigned xi = 0;
        float d[128], keep[64];
        Drain dr = {y, 0, 0, 0};
        Transform tr;
        if (FUSED) {
            const int slot = (tid - 128) >> 3, c = tid & 7, c8 = channels >> 3, wq = width >> 2;
            const int quad = blockIdx.x * 32 + slot, j = (unsigned)quad % (unsigned)wq, row = blockIdx.x * wper + slot;
            tr.x = gx; tr.w = gw; tr.tv = tv; tr.tu = tu;
            tr.c8 = c8; tr.nx = nx;
            tr.xo = quad * 4 * c8 + c;
            tr.vo = quad * 2 * c8 + c;
            tr.wo = row * 3 * c8 + c;
            tr.uo = row * 2 * c8 + c;
            tr.on = quad < batch * height * wq;
            tr.left = tr.on && j > 0;
            tr.right = tr.on && j + 1 < wq;
            tr.won = slot < wper && row < 3 * filters;
#pragma unroll
            for (int i = 0; i < 6; i++) tr.a[i] = make_uint4(0, 0, 0, 0);
#pragma unroll
            for (int i = 0; i < 3; i++) tr.b[i] = make_uint4(0, 0, 0, 0);
            tr.load(0, true);
#pragma unroll
            for (int g = 0; g < LEAD; g++) {
                tr.first(g, true);
                __syncwarp();
                if (lane == 0) s.made[g].arrive();
                tr.load(g + 1, true);
                tr.rest<0>(g, true);
                tr.rest<1>(g, true);
            }
            __syncwarp();
        }
        kb::wgmma_zero(d);

        product<(FUSED ? 2 : 0)>(d, s, xi, groups, wg, lead, dr, tr); // m1
#pragma unroll
        for (int i = 0; i < 64; i++) keep[i] = __fmul_rn(2.f, d[i]);
#pragma unroll
        for (int i = 0; i < 64; i++) asm volatile("" : "+f"(keep[i]));
#pragma unroll
        for (int i = 0; i < 16; i++) put(mine + i * 2048, d + 64 + 4 * i);

        product<0>(d, s, xi, groups, wg, lead, dr, tr); // m1 + m2; the stash becomes m1 - m2
#pragma unroll
        for (int i = 0; i < 64; i++) {
            keep[i] -= d[i];
            asm volatile("" : "+f"(keep[i]));
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float v[16];
#pragma unroll
            for (int k = 0; k < 4; k++) get(mine + (4 * i + k) * 2048, v + 4 * k);
#pragma unroll
            for (int k = 0; k < 16; k++) v[k] = fmaf(2.f, v[k], -d[64 + 16 * i + k]);
#pragma unroll
            for (int k = 0; k < 4; k++) put(mine + (4 * i + k) * 2048, v + 4 * k);
        }

        product<0>(d, s, xi, groups, wg, lead, dr, tr); // even columns
        const unsigned at = box + (8 * (lane >> 4) + (lane & 7)) * 128 +
                            (((2 * warp + ((lane >> 3) & 1)) ^ (lane & 7)) << 4);
        {
            unsigned v[64];
#pragma unroll
            for (int i = 0; i < 32; i++) {
                v[i] = kb::pack<bf>(d[2 * i], d[2 * i + 1]);
                d[2 * i] = keep[2 * i];
                d[2 * i + 1] = keep[2 * i + 1];
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                v[32 + 2 * i] = kb::pack<bf>(d[64 + 4 * i], d[65 + 4 * i]);
                v[33 + 2 * i] = kb::pack<bf>(d[66 + 4 * i], d[67 + 4 * i]);
                get(mine + i * 2048, d + 64 + 4 * i);
            }
            kb::named_sync(1 + wg, 128);
#pragma unroll
            for (int q = 0; q < 16; q++) stsm(at + q * 2048, v[4 * q], v[4 * q + 1], v[4 * q + 2], v[4 * q + 3]);
            kb::named_sync(1 + wg, 128);
        }
        const int f = f0 + wg * 64 + (t & 7) * 8, col = 2 * (j0 + (t >> 3));
        const int rows = f < filters ? min(16, height - i0) : 0;
        const unsigned from = box + (t >> 3) * 128 + (((t ^ (t >> 3)) & 7) << 4);
        bf *out = y + (((size_t)b * height + i0) * width + col) * filters + f;
        dr.to = out;
        dr.pitch = (size_t)width * filters;
        dr.from = from;
        dr.left = col < width ? rows : 0;

        product<1>(d, s, xi, groups, wg, lead, dr, tr); // odd columns
#pragma unroll 1
        while (dr.left > 0) dr.step();
        __syncwarp();
        kb::named_sync(1 + wg, 128);
        dr.to = out + filters;
        dr.from = from;
        dr.left = col + 1 < width ? rows : 0;
#pragma unroll
        for (int h = 0; h < 4; h++) {
#pragma unroll
            for (int q = 4 * h; q < 4 * h + 4; q++) stage(at + q * 2048, d + 8 * q);
            kb::named_sync(1 + wg, 128);
#pragma unroll
            for (int q = 0; q < 4; q++)
                if (dr.left > 0) dr.step();
            __syncwarp();
        }
    }
}
