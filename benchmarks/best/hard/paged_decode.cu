// kband: case batch=32 kv_heads=8 context=4096
// kband: check batch=5 kv_heads=3 context=1008
// kband: check batch=19 kv_heads=1 context=16
// kband: assume context % 16 == 0
// kband: const pages = batch * context / 16
// kband: in q bf16[batch, 4 * kv_heads, 128]
// kband: in k_cache bf16[pages, 16, kv_heads, 128] normal(0, 2)
// kband: in v_cache bf16[pages, 16, kv_heads, 128] normal(0, 1)
// kband: in table i32[pages] unique
// kband: in lengths i32[batch] range(1, context + 1) sorted
// kband: out y bf16[batch, 4 * kv_heads, 128]
// kband: tolerance rtol=0.016 atol=0.016
// kband: const tokens = batch * (context + 1) / 2
// kband: flops 4 * tokens * 4 * kv_heads * 128
// kband: bytes 4 * (tokens + 4 * batch) * kv_heads * 128 + 4 * (tokens / 16 + batch)

// idea: fill the pipeline a round trip early with bulk L2 prefetches of likely pages spread over the long sequences, and prefetch the next queries and length into registers.
// kband: tune STAGES = 2, 3 for pipeline
// kband: tune BLOCKS = 128, 132 for pipeline
// kband: tune EARLY = 2, 4, 0 for pipeline
// kband: tune GATE = 1, 0 for pipeline
// kband: let warps = 4
// kband: scratch part u32[BLOCKS, kv_heads, 576] zeroed
// kband: launch decode<<<dim3(cdiv(kv_heads, warps), BLOCKS), 32 * warps, warps * STAGES * 8192>>>(q, k_cache, v_cache, table, lengths, part, y, batch, kv_heads, context)

#include <cuda_bf16.h>
#include <kband/reduce.cuh>

#define STAGES 2
#define BLOCKS 128
#define WARPS 4
#define WIDE 1
#define EARLY 2
#define GATE 1

typedef __nv_bfloat16 bf16;
constexpr unsigned ALL = 0xffffffffu;
constexpr float SCALE = 0.08838834764831845f * 1.4426950408889634f;

__device__ __forceinline__ void mma(float (&d)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3,
                                    unsigned b0, unsigned b1)
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ __forceinline__ float ex2(float x)
{
    float r;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
    return r;
}

__device__ __forceinline__ void split(float a, float b, unsigned &hi, unsigned &lo)
{
    __nv_bfloat162 h = __floats2bfloat162_rn(a, b);
    __nv_bfloat162 l = __floats2bfloat162_rn(a - __low2float(h), b - __high2float(h));
    hi = *reinterpret_cast<unsigned *>(&h);
    lo = *reinterpret_cast<unsigned *>(&l);
}

__device__ __forceinline__ void copy16(unsigned to, const void *from, bool live, unsigned long long policy)
{
#if WIDE
    asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::256B [%0], [%1], 16, %2, %3;"
                 :: "r"(to), "l"(from), "r"(live ? 16 : 0), "l"(policy) : "memory");
#else
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;"
                 :: "r"(to), "l"(from), "r"(live ? 16 : 0), "l"(policy) : "memory");
#endif
}

// Partials are stored complemented, so a zero word has not arrived yet.
__device__ __forceinline__ unsigned enc(float v) { return max(~__float_as_uint(v), 1u); }
__device__ __forceinline__ float dec(unsigned v) { return __uint_as_float(~v); }

__device__ __forceinline__ void write_row(bf16 *y, size_t group, int g, int c, const float (&r)[16], float sum)
{
    const float inv = __fdividef(1.0f, sum);
    __nv_bfloat162 *to = reinterpret_cast<__nv_bfloat162 *>(y + (group * 4 + (g & 3)) * 128 + (g >> 2) * 64) + c;
#pragma unroll
    for (int j = 0; j < 8; j++) to[4 * j] = __floats2bfloat162_rn(r[2 * j] * inv, r[2 * j + 1] * inv);
}

__global__ void __launch_bounds__(32 * WARPS, 1)
decode(const bf16 *__restrict__ q, const bf16 *__restrict__ kc, const bf16 *__restrict__ vc,
       const int *__restrict__ table, const int *__restrict__ lengths, unsigned *part,
       bf16 *__restrict__ y, int batch, int heads, int context)
{
    extern __shared__ __align__(128) unsigned char smem[];
    const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5, g = lane >> 2, c = lane & 3;
    // Reversed, so that a block only ever waits for blocks launched before it.
    const int head = blockIdx.x * WARPS + warp, blk = BLOCKS - 1 - blockIdx.y;
    if (head >= heads) return;
    const unsigned ring = (unsigned)__cvta_generic_to_shared(smem) + warp * STAGES * 8192;
    const int stride = context >> 4;

    const int mine = lane < batch ? lengths[lane] : 0;
    const int gseq = batch - 1 - (blk & 15), gpage = (blk >> 4) * 11 + 3;
    const bool guess = EARLY > 0 && gseq >= 0 && gpage < stride;
    const int gid = guess ? table[gseq * stride + gpage] : 0;
    const int glen = guess ? lengths[gseq] : 0;
    {
        const int i = blk + threadIdx.x * BLOCKS;
        if (i * 8 < batch * stride) asm volatile("prefetch.global.L2 [%0];" :: "l"(table + i * 8));
        if (i < batch * heads * 8) asm volatile("prefetch.global.L2 [%0];" :: "l"(q + i * 64));
    }
    if (lane == 0 && gpage * 16 < glen) {
        const size_t at = ((size_t)gid * heads + head) * 2048;
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], 4096;" :: "l"(kc + at) : "memory");
        if (EARLY > 2) asm volatile("cp.async.bulk.prefetch.L2.global [%0], 4096;" :: "l"(vc + at) : "memory");
    }
    __syncwarp();
    int total = (mine + 15) >> 4;
#pragma unroll 1
    for (int b = lane + 32; b < batch; b += 32) total += (lengths[b] + 15) >> 4;
    total = __reduce_add_sync(ALL, total);
    const int per = (total + BLOCKS - 1) / BLOCKS;
    const int start = blk * per, count = min(per, total - start);
    if (count <= 0) return;

    int seq = 0, page = 0, plen = 0;
    for (int b0 = 0, before = 0; b0 < batch; b0 += 32) {
        int len = b0 == 0 ? mine : b0 + lane < batch ? lengths[b0 + lane] : 0;
        int n = (len + 15) >> 4;
        int end = before + kb::warp_scan(n);
        unsigned hit = __ballot_sync(ALL, end > start);
        if (hit) {
            int l = __ffs(hit) - 1;
            seq = b0 + l;
            page = start - __shfl_sync(ALL, end - n, l);
            plen = __shfl_sync(ALL, len, l);
            break;
        }
        before = __shfl_sync(ALL, end, 31);
    }

    unsigned long long policy;
    asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    int pseq = seq, ppage = page, issued = 0;
    int id = table[pseq * stride + ppage];
    auto issue = [&]() {
        if (issued < count) {
            unsigned to = ring + issued % STAGES * 8192;
            size_t at = (((size_t)id * 16 + (lane >> 4)) * heads + head) * 128 + (lane & 15) * 8;
            const int live = plen - ppage * 16;
            if (++issued < count) {
                if (++ppage * 16 >= plen) {
                    ppage = 0;
                    plen = lengths[++pseq];
                }
                id = table[pseq * stride + ppage];
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                int row = 2 * (i & 7) + (lane >> 4);
                unsigned o = to + (i >> 3) * 4096 + row * 256 + (((lane & 15) ^ (row & 7)) << 4);
                size_t from = at + (size_t)(i & 7) * heads * 256;
                copy16(o, (i < 8 ? kc : vc) + from, row < live, policy);
            }
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
    };
    unsigned qn[16];
    int nlen;
    auto fetch_q = [&](int s) {
        const unsigned *qp = reinterpret_cast<const unsigned *>(q + (((size_t)s * heads + head) * 4 + (g & 3)) * 128);
        nlen = lengths[s];
#pragma unroll
        for (int i = 0; i < 16; i++) qn[i] = qp[4 * i + c];
    };
#pragma unroll 1
    for (int i = 0; i < STAGES; i++) issue();
    fetch_q(seq);

    int done = 0, remaining = 0;
    float r[16], peak, sum;
    while (true) {
        const int len = nlen;
        const bool owner = page == 0;
        unsigned qa[16];
        float o[16][4];
#pragma unroll
        for (int i = 0; i < 16; i++) {
            qa[i] = qn[i];
            o[i][0] = o[i][1] = o[i][2] = o[i][3] = 0.0f;
        }
        if (done + ((len + 15) >> 4) - page < count) fetch_q(seq + 1);
        peak = -INFINITY;
        sum = 0.0f;

        for (; done < count && page * 16 < len; done++, page++) {
            asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 1) : "memory");
            __syncwarp();
            const unsigned base = ring + done % STAGES * 8192;
            unsigned kf[8][4], vf[8][4];
#pragma unroll
            for (int j = 0; j < 8; j++) {
                unsigned ka = base + ((lane & 7) + 8 * (lane >> 4)) * 256 + (((2 * j + ((lane >> 3) & 1)) ^ (lane & 7)) << 4);
                unsigned va = base + 4096 + (lane & 15) * 256 + (((2 * j + (lane >> 4)) ^ (lane & 7)) << 4);
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                             : "=r"(kf[j][0]), "=r"(kf[j][1]), "=r"(kf[j][2]), "=r"(kf[j][3]) : "r"(ka) : "memory");
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                             : "=r"(vf[j][0]), "=r"(vf[j][1]), "=r"(vf[j][2]), "=r"(vf[j][3]) : "r"(va) : "memory");
            }
            float s0[4] = {}, s1[4] = {};
#pragma unroll
            for (int j = 0; j < 8; j++) {
                mma(s0, qa[2 * j], 0u, qa[2 * j + 1], 0u, kf[j][0], kf[j][1]);
                mma(s1, qa[2 * j], 0u, qa[2 * j + 1], 0u, kf[j][2], kf[j][3]);
            }
            __syncwarp();
            issue();

            int left = len - page * 16 - 2 * c;
            float p0 = left > 0 ? s0[0] : -INFINITY, p1 = left > 1 ? s0[1] : -INFINITY;
            float p2 = left > 8 ? s1[0] : -INFINITY, p3 = left > 9 ? s1[1] : -INFINITY;
            float top = fmaxf(fmaxf(p0, p1), fmaxf(p2, p3));
            top = fmaxf(top, __shfl_xor_sync(ALL, top, 1));
            top = fmaxf(top, __shfl_xor_sync(ALL, top, 2));
            top = fmaxf(top, peak);
            float shrink = ex2((peak - top) * SCALE);
            peak = top;
            p0 = ex2((p0 - top) * SCALE);
            p1 = ex2((p1 - top) * SCALE);
            p2 = ex2((p2 - top) * SCALE);
            p3 = ex2((p3 - top) * SCALE);
            sum = sum * shrink + ((p0 + p1) + (p2 + p3));
            // The spare rows of the product carry the probabilities' low halves.
            unsigned a0, a1, a2, a3;
            split(p0, p1, a0, a1);
            split(p2, p3, a2, a3);
#pragma unroll
            for (int j = 0; j < 16; j++) {
#pragma unroll
                for (int e = 0; e < 4; e++) o[j][e] *= shrink;
                mma(o[j], a0, a1, a2, a3, vf[j / 2][j % 2 * 2], vf[j / 2][j % 2 * 2 + 1]);
            }
        }

        sum += __shfl_xor_sync(ALL, sum, 1);
        sum += __shfl_xor_sync(ALL, sum, 2);
        // Rows g and g + 4 are equal, so each keeps half of the columns.
#pragma unroll
        for (int j = 0; j < 8; j++) {
            r[2 * j] = g < 4 ? o[j][0] + o[j][2] : o[j + 8][0] + o[j + 8][2];
            r[2 * j + 1] = g < 4 ? o[j][1] + o[j][3] : o[j + 8][1] + o[j + 8][3];
        }
        if (!owner) {
            unsigned *to = part + ((size_t)blk * heads + head) * 576;
#pragma unroll
            for (int j = 0; j < 4; j++)
                asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1,%2,%3,%4};"
                             :: "l"(to + j * 128 + lane * 4), "r"(enc(r[4 * j])), "r"(enc(r[4 * j + 1])),
                                "r"(enc(r[4 * j + 2])), "r"(enc(r[4 * j + 3])) : "memory");
            asm volatile("st.relaxed.gpu.global.v2.u32 [%0], {%1,%2};"
                         :: "l"(to + 512 + lane * 2), "r"(enc(peak)), "r"(enc(sum)) : "memory");
        } else if (page * 16 >= len) {
            write_row(y, (size_t)seq * heads + head, g, c, r, sum);
        } else {
            remaining = ((len + 15) >> 4) - page;
        }
        if (done >= count) break;
        seq++;
        page = 0;
    }
    if (remaining == 0) return;

    const int last = blk + (remaining + per - 1) / per;
    const size_t pitch = (size_t)heads * 576;
#pragma unroll 1
    for (int b = blk + 1; b <= last; b += 8) {
        const int n = min(8, last - b + 1);
        const unsigned *from = part + b * pitch + head * 576;
        if (GATE) {
            unsigned seen;
            do {
                asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                             : "=r"(seen) : "l"(from + min(lane & 7, n - 1) * pitch + 512) : "memory");
            } while (!__all_sync(ALL, seen != 0));
        }
        unsigned v[8][18] = {};
        unsigned pending = (1u << n) - 1;
        while (true) {
#pragma unroll
            for (int i = 0; i < 8; i++) {
                if (pending >> i & 1) {
#pragma unroll
                    for (int j = 0; j < 4; j++)
                        asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                                     : "=r"(v[i][4 * j]), "=r"(v[i][4 * j + 1]), "=r"(v[i][4 * j + 2]), "=r"(v[i][4 * j + 3])
                                     : "l"(from + i * pitch + j * 128 + lane * 4) : "memory");
                    asm volatile("ld.relaxed.gpu.global.v2.u32 {%0,%1}, [%2];"
                                 : "=r"(v[i][16]), "=r"(v[i][17]) : "l"(from + i * pitch + 512 + lane * 2) : "memory");
                }
            }
            unsigned missing = 0;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                unsigned least = v[i][0];
#pragma unroll
                for (int j = 1; j < 18; j++) least = min(least, v[i][j]);
                missing |= (least == 0 ? 1u : 0u) << i;
            }
            pending &= __reduce_or_sync(ALL, missing);
            if (!pending) break;
        }
        float top = peak;
#pragma unroll
        for (int i = 0; i < 8; i++)
            if (i < n) top = fmaxf(top, dec(v[i][16]));
        const float shrink = ex2((peak - top) * SCALE);
        peak = top;
        sum *= shrink;
#pragma unroll
        for (int j = 0; j < 16; j++) r[j] *= shrink;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            if (i < n) {
                const float w = ex2((dec(v[i][16]) - top) * SCALE);
                sum += w * dec(v[i][17]);
#pragma unroll
                for (int j = 0; j < 16; j++) r[j] += w * dec(v[i][j]);
            }
        }
    }
    write_row(y, (size_t)seq * heads + head, g, c, r, sum);
}
