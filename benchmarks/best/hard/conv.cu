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

// idea: 31x8-pixel halo tiles (N = 248) cover the interior rows on 128 SMs, while the four idle SMs take the six-tap top and bottom rows.
// kband: tune WS = 4, 6, 5 for tiling
// kband: let edge = (height > 2) * (height % 31 == 2)
// kband: let nf = cdiv(filters, 128)
// kband: let nh = cdiv(height - 2 * edge, 31)
// kband: let tiles = batch * nh * cdiv(width, 8) * nf
// kband: let etiles = edge * 2 * nf * cdiv(batch, 4) * cdiv(width, 64)
// kband: let eb = min(etiles, 4)
// kband: let mb = cdiv(tiles, cdiv(tiles, SM_COUNT - eb))
// kband: tensormap mx = x box(1, 33, 10, 64) swizzle(128)
// kband: tensormap mxe = x box(4, 1, 64, 64) swizzle(128)
// kband: tensormap mw = w box(128, 1, 1, 64) swizzle(128)
// kband: tensormap my8 = y box(1, 8, 8, 64) swizzle(128)
// kband: tensormap my7 = y box(1, 7, 8, 64) swizzle(128)
// kband: tensormap mye = y box(1, 1, 64, 64) swizzle(128)
// kband: launch conv<<<mb + eb, 320, 230656>>>(mx, mxe, mw, my8, my7, mye, batch, height, width, channels, filters, tiles, etiles, mb, nh, edge)

#include <cuda_bf16.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define WS 4

typedef __nv_bfloat16 bf16;
typedef unsigned long long u64;

constexpr int XSTAGE = 21504;  // elements of one padded halo box
constexpr int ESTAGE = 24576;  // elements of one edge stage: x, then w

struct Shared {
    bf16 pool[4 * ESTAGE];
    bf16 out[2][2][64 * 64];
    kb::Barrier xfull[2], xempty[2], wfull[WS], wempty[WS];
};

__device__ __forceinline__ unsigned pack2(float a, float b)
{
    __nv_bfloat162 v = __floats2bfloat162_rn(a, b);
    return *reinterpret_cast<unsigned *>(&v);
}

__device__ __forceinline__ u64 descriptor(unsigned lo, unsigned stride)
{
    return ((u64)(0x40000000u | (stride >> 4)) << 32) | lo;
}
__device__ __forceinline__ unsigned low_word(const void *p)
{
    return (((unsigned)__cvta_generic_to_shared(p) & 0x3ffffu) >> 4) | 0x10000u;
}

#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D20(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12), D4(i + 16)
__device__ __forceinline__ void mma248(float (&d)[128], u64 a, u64 b, int add)
{
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %126, 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n248k16.f32.bf16.bf16 {"
                 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,"
                 "%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,"
                 "%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,"
                 "%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,"
                 "%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,"
                 "%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,"
                 "%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,"
                 "%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,"
                 "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,"
                 "%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,"
                 "%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,"
                 "%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,"
                 "%120,%121,%122,%123}, %124, %125, p, 1, 1, 0, 0;\n}\n"
                 : D20(0), D20(20), D20(40), D20(60), D20(80), D20(100), D4(120)
                 : "l"(a), "l"(b), "r"(add)
                 : "memory");
}

template <class F>
__device__ __forceinline__ void drain(Shared &s, float (&d)[128], int group, F store)
{
    const int tid = threadIdx.x, lane = tid & 31, warp = (tid >> 5) & 3;
    const bool leader = (tid & 127) == 0;
    unsigned off = (8 * (lane >> 4) + (lane & 7)) * 128 + (((2 * warp + ((lane >> 3) & 1)) ^ (lane & 7)) << 4);
#pragma unroll
    for (int q = 0; q < 4; q++) {
        bf16 *box = s.out[group][q & 1];
        if (leader) kb::store_wait<1>();
        __syncwarp();
        kb::named_sync(1 + group, 128);
        unsigned base = (unsigned)__cvta_generic_to_shared(box) + off;
#pragma unroll
        for (int u = 0; u < 4; u++) {
            const int i = q * 32 + u * 8;
            asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};"
                         :: "r"(base + u * 2048), "r"(pack2(d[i], d[i + 1])),
                            "r"(pack2(d[i + 2], d[i + 3])), "r"(pack2(d[i + 4], d[i + 5])),
                            "r"(pack2(d[i + 6], d[i + 7]))
                         : "memory");
        }
        kb::fence_async();
        kb::named_sync(1 + group, 128);
        if (leader) {
            store(q, box);
            kb::store_commit();
        }
    }
    __syncwarp();
}

__global__ void __launch_bounds__(320, 1)
conv(const __grid_constant__ CUtensorMap mx, const __grid_constant__ CUtensorMap mxe,
     const __grid_constant__ CUtensorMap mw, const __grid_constant__ CUtensorMap my8,
     const __grid_constant__ CUtensorMap my7, const __grid_constant__ CUtensorMap mye,
     int batch, int height, int width, int channels, int filters, int tiles, int etiles, int mb, int nh, int edge)
{
    Shared &s = *kb::aligned_shared<Shared>();
    const int tid = threadIdx.x;
    const int group = __shfl_sync(0xffffffffu, tid / 128, 0);
    if (tid == 288) {
        kb::prefetch_map(&mx);
        kb::prefetch_map(&mw);
        kb::prefetch_map(&my8);
        kb::prefetch_map(&my7);
    }
    if (tid == 256) {
        for (int i = 0; i < 2; i++) {
            s.xfull[i].init(1);
            s.xempty[i].init(2);
        }
        for (int i = 0; i < WS; i++) {
            s.wfull[i].init(1);
            s.wempty[i].init(2);
        }
        kb::fence_barrier_init();
    }
    __syncthreads();

    const int nf = (filters + 127) / 128, nc = (channels + 63) / 64;
    const bool leader = (tid & 127) == 0;

    if ((int)blockIdx.x < mb) {
        const int nw = (width + 7) / 8;
        bf16 *wpool = s.pool + 2 * XSTAGE;
        if (group == 2) {
            if (tid == 256) {
                unsigned wi = 0;
                for (int t = blockIdx.x; t < tiles; t += mb) {
                    int f0 = t % nf * 128;
                    for (int c = 0; c < nc; c++) {
#pragma unroll
                        for (int tap = 0; tap < 9; tap++, wi++) {
                            unsigned ws = wi % WS;
                            if (wi >= WS) s.wempty[ws].wait(wi / WS - 1);
                            s.wfull[ws].arrive_expecting(16384);
                            kb::tma_load(wpool + ws * 8192, &mw, s.wfull[ws], c * 64, tap % 3, tap / 3, f0);
                        }
                    }
                }
            } else if (tid == 288) {
                unsigned xi = 0;
                for (int t = blockIdx.x; t < tiles; t += mb) {
                    int j0 = t / nf % nw * 8, i0 = t / nf / nw % nh * 31 + edge, b = t / nf / nw / nh;
                    for (int c = 0; c < nc; c++, xi++) {
                        unsigned xs = xi & 1;
                        if (xi == 1) s.xfull[0].wait(0);
                        if (xi >= 2) s.xempty[xs].wait(xi / 2 - 1);
                        s.xfull[xs].arrive_expecting(330 * 128);
                        kb::tma_load(s.pool + xs * XSTAGE, &mx, s.xfull[xs], c * 64, j0 - 1, i0 - 1, b);
                    }
                }
            }
        } else {
            float d[128];
            kb::wgmma_zero(d);
            unsigned xi = 0, ws = 0, wp = 0, prev = 0;
            const unsigned alo = low_word(wpool + group * 4096), blo = low_word(s.pool);
            for (int t = blockIdx.x; t < tiles; t += mb) {
                const int f0 = t % nf * 128 + group * 64, j0 = t / nf % nw * 8;
                const int i0 = t / nf / nw % nh * 31 + edge, b = t / nf / nw / nh;
#pragma unroll 1
                for (int c = 0; c < nc; c++, xi++) {
                    unsigned xs = xi & 1;
                    s.xfull[xs].wait(xi / 2);
#pragma unroll
                    for (int tap = 0; tap < 9; tap++) {
                        unsigned al = alo + ws * 1024;
                        unsigned bl = blo + xs * (XSTAGE / 8) + (tap / 3 * 10 + tap % 3) * 8;
                        s.wfull[ws].wait(wp);
                        kb::wgmma_fence(d);
#pragma unroll
                        for (int k = 0; k < 4; k++)
                            mma248(d, descriptor(al + 2 * k, 1024), descriptor(bl + 2 * k, 1280),
                                   tap > 0 || k > 0 || c > 0);
                        kb::wgmma_commit();
                        kb::wgmma_wait<1>();
                        if (leader && (tap > 0 || c > 0)) {
                            s.wempty[prev].arrive();
                            if (tap == 0) s.xempty[xs ^ 1].arrive();
                        }
                        prev = ws;
                        if (++ws == WS) {
                            ws = 0;
                            wp ^= 1;
                        }
                    }
                }
                kb::wgmma_wait<0>(d);
                if (leader) {
                    s.wempty[prev].arrive();
                    s.xempty[(xi - 1) & 1].arrive();
                }
                const CUtensorMap *p8 = &my8, *p7 = &my7;
                drain(s, d, group, [=](int q, bf16 *box) {
                    if (f0 < filters && i0 + 8 * q < height)
                        kb::tma_store(q == 3 ? p7 : p8, box, f0, j0, i0 + 8 * q, b);
                });
            }
            if (leader) kb::store_wait<0>();
        }
    } else {
        // Top and bottom rows: four images by 64 pixels, six taps.
        const int nw = (width + 63) / 64, eb = gridDim.x - mb, steps = nc * 6;
        unsigned wi = 0;
        if (group == 2) {
            if (tid == 256) {
                for (int t = blockIdx.x - mb; t < etiles; t += eb) {
                    int f0 = t % nf * 128, low = t / nf % 2;
                    int j0 = t / nf / 2 % nw * 64, b = t / nf / 2 / nw * 4;
                    int row = low ? height - 1 : 0;
                    for (int it = 0; it < steps; it++, wi++) {
                        int c0 = it / 6 * 64, dx = it % 3, r = it / 3 % 2 + 1 - low;
                        unsigned ws = wi & 3;
                        if (wi >= 4) s.wempty[ws].wait(wi / 4 - 1);
                        s.wfull[ws].arrive_expecting(49152);
                        kb::tma_load(s.pool + ws * ESTAGE, &mxe, s.wfull[ws], c0, j0 + dx - 1, row + r - 1, b);
                        kb::tma_load(s.pool + ws * ESTAGE + 16384, &mw, s.wfull[ws], c0, dx, r, f0);
                    }
                }
            }
        } else {
            float d[128];
            kb::wgmma_zero(d);
            for (int t = blockIdx.x - mb; t < etiles; t += eb) {
#pragma unroll 1
                for (int it = 0; it < steps; it++, wi++) {
                    unsigned ws = wi & 3;
                    auto a = kb::k_major(s.pool + ws * ESTAGE + 16384 + group * 4096);
                    auto b = kb::k_major(s.pool + ws * ESTAGE);
                    s.wfull[ws].wait(wi / 4);
                    kb::wgmma_fence(d);
#pragma unroll
                    for (int k = 0; k < 64; k += 16) kb::wgmma(d, a + k, b + k, k > 0 || it > 0);
                    kb::wgmma_commit();
                    kb::wgmma_wait<1>();
                    if (leader && it > 0) s.wempty[(wi - 1) & 3].arrive();
                }
                kb::wgmma_wait<0>(d);
                if (leader) s.wempty[(wi - 1) & 3].arrive();
                const int f0 = t % nf * 128 + group * 64, row = t / nf % 2 ? height - 1 : 0;
                const int j0 = t / nf / 2 % nw * 64, b = t / nf / 2 / nw * 4;
                const CUtensorMap *pe = &mye;
                drain(s, d, group, [=](int q, bf16 *box) {
                    if (f0 < filters && b + q < batch) kb::tma_store(pe, box, f0, j0, row, b + q);
                });
            }
            if (leader) kb::store_wait<0>();
        }
    }
}
