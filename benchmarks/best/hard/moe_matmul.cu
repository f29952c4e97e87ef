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

// idea: persistent wgmma tiles of 256 channels by 32..192 tokens (tokens as the N side, so ragged experts waste little), with multicast x, dynamic scheduling and TMA stores.
// kband: tune UNITS = 6, 5 for tiling
// kband: tune TAIL = 3, 4, 6 for tiling
// kband: tune TAIL_PERCENT = 5, 10 for tiling
// kband: scratch counter i32[1] zeroed
// kband: tensormap mx = x box(32, 64) swizzle(128)
// kband: tensormap mw = w box(1, 256, 64) swizzle(128)
// kband: tensormap my = y box(32, 64) swizzle(128)
// kband: launch moe_matmul<<<SM_COUNT / 2 * 2, 384, 232448>>>(mx, mw, my, starts, y, counter, rows, experts, n, k)

#include <cuda_bf16.h>
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>

#define UNITS 6
#define TAIL 3
#define TAIL_PERCENT 5

using bf16 = __nv_bfloat16;
constexpr int S = 4;
constexpr int W_ELEMS = 256 * 64, STAGE = W_ELEMS + 192 * 64;

struct Shared {
    bf16 stage[S][STAGE];
    kb::Barrier full[S], empty[S], ready[8];
    int4 tile[8]; // expert, first row, rows (0 ends the work), first column
    unsigned long long mail[8];
    int start[66], prefix[66];
};

template <int N>
__device__ __forceinline__ void emit(float (&d)[N / 2], bf16 *out)
{
    int lane = threadIdx.x & 31, warp = (threadIdx.x >> 5) & 3;
    unsigned base = (unsigned)__cvta_generic_to_shared(out) + ((lane & 7) + 8 * (lane >> 4)) * 128 +
                    (((2 * warp + ((lane >> 3) & 1)) ^ (lane & 7)) << 4);
#pragma unroll
    for (int j = 0; j < N / 16; j++) {
        unsigned r[4];
#pragma unroll
        for (int q = 0; q < 4; q++) r[q] = kb::pack<bf16>(d[8 * j + 2 * q], d[8 * j + 2 * q + 1]);
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(base + j * 2048), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");
    }
}

template <int N>
__device__ __forceinline__ void product(Shared &s, unsigned &it, int nk, int wg)
{
    const int lt = threadIdx.x & 127;
    float d0[N / 2], d1[N / 2];
    kb::wgmma_zero(d0);
    kb::wgmma_zero(d1);
#pragma unroll 1
    for (int ks = 0; ks < nk; ks++, it++) {
        unsigned st = it % S;
        auto a = kb::k_major(s.stage[st] + wg * 8192);
        auto b = kb::k_major(s.stage[st] + W_ELEMS);
        s.full[st].wait(it / S);
        kb::wgmma_fence(d0, d1);
#pragma unroll
        for (int q = 0; q < 64; q += 16) {
            kb::wgmma(d0, a + q, b + q);
            kb::wgmma(d1, a + (4096 + q), b + q);
        }
        kb::wgmma_commit();
        // Free the two slots that held the previous tile's output.
        if (ks < 2 && it >= 2 && lt == 0) {
            if (ks == 0) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
            else asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
            s.empty[(it - 2) % S].arrive_in(0);
            s.empty[(it - 2) % S].arrive_in(1);
        }
        __syncwarp();
        kb::wgmma_wait<1>();
        if (ks >= 1 && ks < nk - 1 && (lt & 63) == 32) s.empty[(it - 1) % S].arrive_in(lt >> 6);
    }
    kb::wgmma_wait<0>(d0, d1);
    kb::named_sync(1, 256);
    emit<N>(d0, s.stage[(it - 2) % S] + wg * 12288);
    emit<N>(d1, s.stage[(it - 1) % S] + wg * 12288);
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
moe_matmul(const __grid_constant__ CUtensorMap mx, const __grid_constant__ CUtensorMap mw,
           const __grid_constant__ CUtensorMap my, const int *__restrict__ starts, bf16 *__restrict__ y,
           int *counter, int rows, int experts, int n, int k)
{
    Shared &s = *kb::aligned_shared<Shared>();
    const int tid = threadIdx.x, rank = blockIdx.x & 1;
    const int wg = __shfl_sync(0xffffffffu, tid >> 7, 0);
    const int nk = max((k + 63) / 64, 4);
    if (tid == 32) {
        kb::prefetch_map(&mx);
        kb::prefetch_map(&mw);
        kb::prefetch_map(&my);
        for (int i = 0; i < S; i++) {
            s.full[i].init(1);
            s.empty[i].init(4);
        }
        for (int i = 0; i < 8; i++) {
            s.ready[i].init(1);
            s.mail[i] = 0;
        }
        kb::fence_barrier_init();
    }
    if (tid < 32) {
        int a = starts[min(2 * tid, experts)], b = starts[min(2 * tid + 1, experts)],
            c = starts[min(2 * tid + 2, experts)];
        int late = rows - rows / 100 * TAIL_PERCENT;
        int h0 = 32 * (a >= late ? TAIL : UNITS), h1 = 32 * (b >= late ? TAIL : UNITS);
        int c0 = (b - a + h0 - 1) / h0, c1 = (c - b + h1 - 1) / h1;
        int sum = c0 + c1;
        for (int o = 1; o < 32; o *= 2) {
            int v = __shfl_up_sync(0xffffffffu, sum, o);
            if (tid >= o) sum += v;
        }
        s.start[2 * tid] = a;
        s.start[2 * tid + 1] = b;
        s.prefix[2 * tid] = sum - c0 - c1;
        s.prefix[2 * tid + 1] = sum - c1;
        if (tid == 31) {
            s.start[64] = c;
            s.prefix[64] = sum;
        }
    }
    __syncthreads();
    kb::cluster_sync();

    if (wg == 2) {
        kb::lower_registers<40>();
        if (tid == 256) {
            const int tn = (n + 511) / 512, total = s.prefix[64] * tn;
            unsigned it = 0;
            int t = blockIdx.x / 2;
            for (unsigned seq = 0;; seq++) {
                if (t >= total) {
                    s.tile[seq & 7] = make_int4(0, 0, 0, 0);
                    s.ready[seq & 7].arrive();
                    break;
                }
                int mt = t / tn, col0 = (t - mt * tn) * 512 + rank * 256, e = 0;
#pragma unroll
                for (int o = 32; o; o >>= 1)
                    if (s.prefix[e + o] <= mt) e += o;
                int j = mt - s.prefix[e], parts = s.prefix[e + 1] - s.prefix[e];
                int all = (s.start[e + 1] - s.start[e] + 31) / 32;
                int q = all / parts, r = all - q * parts;
                int units = q + (j < r), row0 = s.start[e] + 32 * (j * q + min(j, r));
                s.tile[seq & 7] = make_int4(e, row0, min(units * 32, s.start[e + 1] - row0), col0);
                s.ready[seq & 7].arrive();
                for (int ks = 0; ks < nk; ks++, it++) {
                    unsigned st = it % S;
                    if (it >= S) s.empty[st].wait(it / S - 1);
                    s.full[st].arrive_expecting(32768 + units * 4096);
                    kb::tma_load(s.stage[st], &mw, s.full[st], ks * 64, col0, e);
                    for (int u = (rank ^ ks) & 1; u < units; u += 2)
                        kb::tma_multicast(s.stage[st] + W_ELEMS + u * 2048, &mx, s.full[st], 3, ks * 64, row0 + u * 32);
                }
                unsigned at = (unsigned)__cvta_generic_to_shared(&s.mail[seq & 7]);
                unsigned long long v;
                if (rank == 0) {
                    t = atomicAdd(counter, 1) + gridDim.x / 2;
                    v = ((unsigned long long)(seq + 1) << 32) | (unsigned)t;
                    unsigned remote;
                    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(at), "r"(1));
                    asm volatile("st.relaxed.cluster.shared::cluster.u64 [%0], %1;" :: "r"(remote), "l"(v) : "memory");
                } else {
                    do {
                        asm volatile("ld.relaxed.cluster.shared.u64 %0, [%1];" : "=l"(v) : "r"(at) : "memory");
                    } while ((unsigned)(v >> 32) != seq + 1);
                    t = (int)(unsigned)v;
                }
            }
        }
        __syncwarp();
        kb::cluster_sync();
    } else {
        kb::raise_registers<232>();
        const int lt = tid & 127;
        unsigned it = 0;
        for (unsigned seq = 0;; seq++) {
            s.ready[seq & 7].wait(seq >> 3);
            int count = __shfl_sync(0xffffffffu, s.tile[seq & 7].z, 0);
            if (count == 0) break;
            if (count > 160) product<192>(s, it, nk, wg);
            else if (count > 128) product<160>(s, it, nk, wg);
            else if (count > 96) product<128>(s, it, nk, wg);
            else if (count > 64) product<96>(s, it, nk, wg);
            else if (count > 32) product<64>(s, it, nk, wg);
            else product<32>(s, it, nk, wg);
            kb::fence_async();
            kb::named_sync(2 + wg, 128);
            int4 tile = s.tile[seq & 7];
            int row0 = tile.y, col0 = tile.w + wg * 128, whole = count & ~31;
            if (lt == 0) {
                for (int h = 0; h < 2; h++) {
                    bf16 *o = s.stage[(it - 2 + h) % S] + wg * 12288;
                    if (col0 + h * 64 < n)
                        for (int r = 0; r < whole; r += 32) kb::tma_store(&my, o + r * 64, col0 + h * 64, row0 + r);
                    kb::store_commit();
                }
            }
            __syncwarp();
            if (whole < count) {
                int h = (lt >> 3) & 1, c = lt & 7, col = col0 + h * 64 + c * 8;
                const bf16 *o = s.stage[(it - 2 + h) % S] + wg * 12288;
                if (col < n)
                    for (int r = whole + (lt >> 4); r < count; r += 8)
                        *reinterpret_cast<uint4 *>(y + (size_t)(row0 + r) * n + col) =
                            *reinterpret_cast<const uint4 *>(o + r * 64 + ((c ^ (r & 7)) << 3));
                __syncwarp();
                kb::named_sync(2 + wg, 128);
            }
        }
        if (lt == 0) kb::store_wait<0>();
        __syncwarp();
        kb::cluster_sync();
    }
}
