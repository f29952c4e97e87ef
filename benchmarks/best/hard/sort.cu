// kband: case rows=64 cols=128256
// kband: check rows=5 cols=20011
// kband: check rows=3 cols=70001 x=values(-2, -0.5, 1, 3)
// kband: check rows=3 cols=5
// kband: assume cols <= 131072
// kband: in x f32[rows, cols]
// kband: out values f32[rows, cols]
// kband: out indices i64[rows, cols]
// kband: tolerance exact
// kband: bytes 16 * rows * cols

// idea: a histogram cuts each row into value ranges that fit a block, one pass partitions unique (key, index) words, and each range is sorted in shared memory by interpolation and counting.
// kband: tune BLOCK = 512, 256 for tiling
// kband: tune SPLIT = 256, 512 for tiling
// kband: tune PARTS = 4, 2, 8 for tiling
// kband: let target = BLOCK * 8 - 352
// kband: scratch hist i32[rows, 2048] zeroed
// kband: scratch done i32[rows] zeroed
// kband: scratch table u8[rows, 2048]
// kband: scratch starts i32[rows, 128]
// kband: scratch cursors i32[rows, 128]
// kband: scratch ranges f32[rows, 2]
// kband: launch survey<<<dim3(min(PARTS, cdiv(cols, 8192)), rows), 1024>>>(x, hist, done, table, starts, cursors, ranges, cols)
// kband: launch split_rows<<<dim3(cdiv(cols, SPLIT * 8), rows), SPLIT>>>(x, table, cursors, ranges, indices, cols)
// kband: launch sort_buckets<<<dim3(cdiv(cols, target), rows), BLOCK, BLOCK * 96 + 16>>>(starts, values, indices, cols)

#include <kband/reduce.cuh>

#define BLOCK 512
#define SPLIT 256
#define PARTS 4

typedef unsigned long long u64;
constexpr int BINS = 2048, CAP = BLOCK * 8, TARGET = CAP - 352;
constexpr unsigned ALL = 0xffffffffu;

// Its own inverse; larger floats get smaller keys.
__device__ __forceinline__ unsigned flip(unsigned u) { return (int)u < 0 ? u : u ^ 0x7fffffffu; }
__device__ __forceinline__ float key_value(unsigned key) { return __uint_as_float(flip(key)); }

// Monotone in v.
__device__ __forceinline__ int bin_of(float v, float top, float scale, int bins)
{
    return (int)min(__float2uint_rz((top - v) * scale), (unsigned)(bins - 1));
}

__device__ __forceinline__ float scale_of(float width, int bins)
{
    return width > 1e-30f && width < 1e37f ? __fdividef((float)bins, width) : 0.0f;
}

// A word is the key, then twice the column plus a flag for negative zero.
__device__ __forceinline__ void emit(u64 item, float *values, u64 *indices, int at)
{
    unsigned low = (unsigned)item;
    __stcs(values + at, __uint_as_float(flip((unsigned)(item >> 32)) | (low << 31)));
    __stcs(indices + at, (u64)(low >> 1));
}

__device__ __forceinline__ int exclusive_scan(int v, int *totals)
{
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int inclusive = kb::warp_scan(v);
    if (lane == 31)
        totals[warp] = inclusive;
    __syncthreads();
    return inclusive - v + __reduce_add_sync(ALL, lane < warp ? totals[lane] : 0);
}

__global__ void __launch_bounds__(1024, 2)
survey(const float *__restrict__ x, int *hist, int *done, unsigned char *table, int *starts,
       int *cursors, float *ranges, int cols)
{
    __shared__ int h[BINS], totals[32], last;
    const int t = threadIdx.x;
    const size_t row = blockIdx.y;
    x += row * cols;
    hist += row * BINS;
    h[t] = h[t + 1024] = 0;

    float sample = x[(t / 8 * cols / 128 + t % 8) % cols];
    bool usable = fabsf(sample) < 1e30f;
    float high = kb::block_max(usable ? sample : -1e30f);
    float low = -kb::block_max(usable ? -sample : -1e30f);
    const float top = high + 0.125f * (high - low), scale = scale_of(1.25f * (high - low), BINS);
    __syncthreads();

    if (cols % 4 == 0) {
        const int count = cols / 4;
        for (int i = blockIdx.x * 4096 + t; i < count; i += gridDim.x * 4096) {
            float4 v[4];
#pragma unroll
            for (int u = 0; u < 4; u++)
                v[u] = ((const float4 *)x)[min(i + u * 1024, count - 1)];
#pragma unroll
            for (int u = 0; u < 4; u++)
                if (i + u * 1024 < count) {
                    atomicAdd(h + bin_of(v[u].x, top, scale, BINS), 1);
                    atomicAdd(h + bin_of(v[u].y, top, scale, BINS), 1);
                    atomicAdd(h + bin_of(v[u].z, top, scale, BINS), 1);
                    atomicAdd(h + bin_of(v[u].w, top, scale, BINS), 1);
                }
        }
    } else {
        for (int i = blockIdx.x * 1024 + t; i < cols; i += gridDim.x * 1024)
            atomicAdd(h + bin_of(x[i], top, scale, BINS), 1);
    }
    __syncthreads();
    for (int i = t; i < BINS; i += 1024)
        if (h[i])
            atomicAdd(hist + i, h[i]);
    __threadfence();
    __syncthreads();
    if (t == 0) {
        last = atomicAdd(done + row, 1) == (int)gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!last)
        return;

    int2 c = __ldcg((const int2 *)hist + t);
    int s = exclusive_scan(c.x + c.y, totals);
    starts += row * 128;
    cursors += row * 128;
#pragma unroll
    for (int j = 0; j < 2; j++) {
        int e = s + (j ? c.y : c.x);
        table[row * BINS + 2 * t + j] = (unsigned char)(s / TARGET);
        for (int k = s / TARGET + 1; k * TARGET <= e; k++)
            starts[k] = cursors[k] = e;
        s = e;
    }
    if (t < 128 && t * TARGET > cols)
        starts[t] = cursors[t] = cols;
    if (t == 0) {
        starts[0] = cursors[0] = 0;
        ranges[2 * row] = top;
        ranges[2 * row + 1] = scale;
    }
}

__global__ void __launch_bounds__(SPLIT, 1536 / SPLIT)
split_rows(const float *__restrict__ x, const unsigned char *__restrict__ table, int *cursors,
           const float *__restrict__ ranges, uint2 *__restrict__ items, int cols)
{
    __shared__ uint2 stage[SPLIT * 8];
    __shared__ __align__(16) unsigned char bucket_of[BINS];
    __shared__ __align__(16) int counts[128];
    __shared__ __align__(16) int offsets[128];
    __shared__ int shifts[128];
    const int t = threadIdx.x, col0 = blockIdx.x * SPLIT * 8, length = min(SPLIT * 8, cols - col0);
    const size_t row = gridDim.y - 1 - blockIdx.y;
    x += row * cols + col0;
    items += row * cols;

    float v[8];
#pragma unroll
    for (int u = 0; u < 8; u++)
        v[u] = t + u * SPLIT < length ? __ldcs(x + t + u * SPLIT) : 0.0f;
    const float top = ranges[2 * row], scale = ranges[2 * row + 1];
    if (t < 128) {
        ((uint4 *)bucket_of)[t] = ((const uint4 *)(table + row * BINS))[t];
        counts[t] = 0;
    }
    __syncthreads();

    int place[8];
#pragma unroll
    for (int u = 0; u < 8; u++) {
        place[u] = 0;
        if (t + u * SPLIT < length) {
            int b = bucket_of[bin_of(v[u], top, scale, BINS)];
            place[u] = atomicAdd(counts + b, 1) * 256 + b;
        }
    }
    __syncthreads();

    int base = 0;
    if (t < 128 && counts[t])
        base = atomicAdd(cursors + row * 128 + t, counts[t]);
    if (t >= 128 && t < 160) {
        int4 c = ((const int4 *)counts)[t - 128];
        int total = c.x + c.y + c.z + c.w, s = kb::warp_scan(total) - total;
        ((int4 *)offsets)[t - 128] = make_int4(s, s + c.x, s + c.x + c.y, s + c.x + c.y + c.z);
    }
    __syncthreads();

#pragma unroll
    for (int u = 0; u < 8; u++)
        if (t + u * SPLIT < length) {
            unsigned bits = __float_as_uint(v[u]), b = place[u] & 255;
            unsigned minus_zero = bits == 0x80000000u;
            stage[offsets[b] + (place[u] >> 8)] =
                make_uint2((b << 24) | (2 * (col0 + t + u * SPLIT)) | minus_zero, flip(minus_zero ? 0u : bits));
        }
    if (t < 128)
        shifts[t] = base - offsets[t];
    __syncthreads();

#pragma unroll
    for (int u = 0; u < 8; u++) {
        int i = t + u * SPLIT;
        if (i < length) {
            uint2 item = stage[i];
            items[shifts[item.x >> 24] + i] = make_uint2(item.x & 0xffffffu, item.y);
        }
    }
}

__global__ void __launch_bounds__(BLOCK, 1536 / BLOCK)
sort_buckets(const int *__restrict__ starts, float *values, u64 *indices, int cols)
{
    extern __shared__ int4 memory[];
    __shared__ int totals[32];
    __shared__ unsigned least[32], most[32];
    u64 *stage = (u64 *)memory;
    int *bins = (int *)(stage + CAP);
    const int t = threadIdx.x, lane = t % 32;
    const size_t row = blockIdx.y;
    const int begin = starts[row * 128 + blockIdx.x], n = starts[row * 128 + blockIdx.x + 1] - begin;
    if (n <= 0)
        return;
    values += row * cols + begin;
    indices += row * cols + begin;

    if (n > CAP) {
        // Very uneven data: a bitonic sort in place.
        for (int k = 2; k / 2 < n; k *= 2)
            for (int j = k / 2; j > 0; j /= 2) {
                int mask = j == k / 2 ? k - 1 : j;
                for (int i = t; i < n; i += BLOCK) {
                    int other = i ^ mask;
                    if (other > i && other < n) {
                        u64 a = indices[i], b = indices[other];
                        if (a > b) {
                            indices[i] = b;
                            indices[other] = a;
                        }
                    }
                }
                __syncthreads();
            }
        for (int i = t; i < n; i += BLOCK)
            emit(indices[i], values, indices, i);
        return;
    }

    u64 item[8];
#pragma unroll
    for (int u = 0; u < 8; u++)
        item[u] = __ldcg(indices + min(t + u * BLOCK, n - 1));
    int4 *mine = (int4 *)bins + 2 * t;
    ((int4 *)bins)[t] = ((int4 *)bins)[t + BLOCK] = make_int4(0, 0, 0, 0);
    unsigned low = ALL, high = 0;
#pragma unroll
    for (int u = 0; u < 8; u++) {
        low = min(low, (unsigned)(item[u] >> 32));
        high = max(high, (unsigned)(item[u] >> 32));
    }
    low = __reduce_min_sync(ALL, low);
    high = __reduce_max_sync(ALL, high);
    if (lane == 0) {
        least[t / 32] = low;
        most[t / 32] = high;
    }
    __syncthreads();
    const float top = key_value(__reduce_min_sync(ALL, least[lane % (BLOCK / 32)]));
    const float bottom = key_value(__reduce_max_sync(ALL, most[lane % (BLOCK / 32)]));
    const float scale = scale_of(top - bottom, CAP);

    int place[8];
#pragma unroll
    for (int u = 0; u < 8; u++) {
        place[u] = 0;
        if (t + u * BLOCK < n) {
            int b = bin_of(key_value((unsigned)(item[u] >> 32)), top, scale, CAP);
            place[u] = atomicAdd(bins + b, 1) * 65536 + b;
        }
    }
    __syncthreads();
    {
        int4 a = mine[0], b = mine[1];
        int first = a.x + a.y + a.z + a.w;
        int s = exclusive_scan(first + b.x + b.y + b.z + b.w, totals);
        mine[0] = make_int4(s, s + a.x, s + a.x + a.y, s + a.x + a.y + a.z);
        s += first;
        mine[1] = make_int4(s, s + b.x, s + b.x + b.y, s + b.x + b.y + b.z);
        if (t == 0)
            bins[CAP] = n;
    }
    __syncthreads();
#pragma unroll
    for (int u = 0; u < 8; u++)
        if (t + u * BLOCK < n)
            stage[bins[place[u] & 65535] + (place[u] >> 16)] = item[u];
    __syncthreads();

#pragma unroll 2
    for (int i = t; i < n; i += BLOCK) {
        u64 me = stage[i];
        int b = bin_of(key_value((unsigned)(me >> 32)), top, scale, CAP);
        int s = bins[b], e = bins[b + 1], at = s;
#pragma unroll
        for (int j = 0; j < 4; j++)
            at += (s + j < e) & (stage[s + j] < me); // Past the end, this reads into the bins.
#pragma unroll 1
        for (int j = s + 4; j < e; j++)
            at += stage[j] < me;
        emit(me, values, indices, at);
    }
}
