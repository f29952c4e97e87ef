// kband: case rows=512 cols=128256 k=50
// kband: check rows=37 cols=1003 k=37
// kband: check rows=2 cols=50021 k=50 x=sorted
// kband: check rows=3 cols=5 k=5
// kband: assume k <= 50
// kband: assume k <= cols
// kband: in x f32[rows, cols] unique
// kband: out values f32[rows, k]
// kband: out indices i64[rows, k]
// kband: tolerance exact
// kband: bytes 4 * rows * cols + 12 * rows * k

// idea: one streaming pass keeps each thread's two largest in registers; a threshold from group maxima leaves a few candidates to rank, and only threads with two above it are reread.
// kband: tune BLOCK = 512, 256 for tiling
// kband: tune U = 4, 2, 8 for tiling
// kband: tune HINT = 1, 0 for tiling
// kband: require BLOCK * U <= 2048
// kband: launch topk<4><<<rows, BLOCK>>>(x, values, indices, cols, k) if cols % 4 == 0
// kband: launch topk<1><<<rows, BLOCK>>>(x, values, indices, cols, k) if cols % 4 != 0

#include <kband/reduce.cuh>

#define BLOCK 512
#define U 4
#define HINT 1

constexpr int CAP = 1024;

template <int V>
__global__ void __launch_bounds__(BLOCK, 4)
    topk(const float *__restrict__ x, float *__restrict__ values, long long *__restrict__ indices, int cols, int k)
{
    constexpr int L = BLOCK / 128;
    __shared__ float peaks[128], cv[CAP], threshold;
    __shared__ int ci[CAP], again[BLOCK], found, repeats;
    const int t = threadIdx.x, nv = cols / V;
    x += (size_t)blockIdx.x * cols;
    if (t == 0) { found = 0; repeats = 0; threshold = -INFINITY; }

    float m1 = -INFINITY, m2 = -INFINITY;
    int at = 0;
    auto see = [&](float v, int col) {
        m2 = fmaxf(m2, fminf(m1, v));
        if (v > m1) at = col;
        m1 = fmaxf(m1, v);
    };
    if (V == 4) {
        const float4 *p = (const float4 *)x;
        int i = t;
#pragma unroll 1
        for (; i + (U - 1) * BLOCK < nv; i += U * BLOCK) {
            float4 v[U];
#pragma unroll
            for (int u = 0; u < U; u++) v[u] = HINT ? __ldcs(p + i + u * BLOCK) : __ldg(p + i + u * BLOCK);
            const float before = m1;
            const int old = at;
#pragma unroll
            for (int u = 0; u < U; u++) {
                see(v[u].x, u * BLOCK * 4);
                see(v[u].y, u * BLOCK * 4 + 1);
                see(v[u].z, u * BLOCK * 4 + 2);
                see(v[u].w, u * BLOCK * 4 + 3);
            }
            at = m1 > before ? at + 4 * i : old;
        }
#pragma unroll 2
        for (; i < nv; i += BLOCK) {
            const float4 v = __ldg(p + i);
            see(v.x, 4 * i);
            see(v.y, 4 * i + 1);
            see(v.z, 4 * i + 2);
            see(v.w, 4 * i + 3);
        }
    } else {
#pragma unroll 4
        for (int i = t; i < cols; i += BLOCK) see(x[i], i);
    }

    // The k-th largest of 128 group maxima is at most the row's k-th largest.
    const float peak = kb::warp_max<L>(m1);
    if (t % L == 0) peaks[t / L] = peak;
    __syncthreads();
    int above = 0;
#pragma unroll 16
    for (int j = 0; j < 128 / L; j++) above += peaks[j * L + t % L] > peak;
#pragma unroll
    for (int d = 1; d < L; d *= 2) above += __shfl_xor_sync(0xffffffffu, above, d);
    if (above == k - 1 && t % L == 0) threshold = peak;
    __syncthreads();

    const float limit = threshold;
    auto push = [&](float v, int col) {
        const int slot = atomicAdd(&found, 1);
        if (slot < CAP) { cv[slot] = v; ci[slot] = col; }
    };
    if (t < nv) {
        if (m2 >= limit) again[atomicAdd(&repeats, 1)] = t;
        else if (m1 >= limit) push(m1, at);
    }
    __syncthreads();

    const int each = (nv + BLOCK - 1) / BLOCK, work = repeats * each;
    for (int j = t; j < work; j += BLOCK) {
        const int i = again[j / each] + j % each * BLOCK;
        if (i < nv) {
            if (V == 4) {
                const float4 v = __ldg((const float4 *)x + i);
                if (v.x >= limit) push(v.x, 4 * i);
                if (v.y >= limit) push(v.y, 4 * i + 1);
                if (v.z >= limit) push(v.z, 4 * i + 2);
                if (v.w >= limit) push(v.w, 4 * i + 3);
            } else {
                const float v = x[i];
                if (v >= limit) push(v, i);
            }
        }
    }
    __syncthreads();

    values += (size_t)blockIdx.x * k;
    indices += (size_t)blockIdx.x * k;
    const int n = found;
    if (n <= CAP) {
        for (int i = t; i < n; i += BLOCK) {
            const float v = cv[i];
            int rank = 0;
#pragma unroll 8
            for (int j = 0; j < n; j++) rank += cv[j] > v;
            if (rank < k) { values[rank] = v; indices[rank] = ci[i]; }
        }
    } else { // Too many candidates: take the largest one at a time.
        float last = INFINITY;
        for (int rank = 0; rank < k; rank++) {
            float best = -INFINITY;
            int col = -1;
#pragma unroll 1
            for (int i = t; i < cols; i += BLOCK) {
                const float v = x[i];
                if ((rank == 0 || v < last) && v >= best) { best = v; col = i; }
            }
            last = kb::block_max(best);
            if (col >= 0 && best == last) { values[rank] = best; indices[rank] = col; }
        }
    }
}
