// kband: case nodes=169343 degree=14 features=128
// kband: check nodes=1003 degree=1 features=68
// kband: check nodes=211 degree=75 features=128
// kband: check nodes=3 degree=2 features=4
// kband: assume features % 4 == 0
// kband: assume features <= 128
// kband: assume degree <= nodes
// kband: const edges = nodes * degree
// kband: in starts i32[nodes + 1] offsets(edges)
// kband: in columns i32[edges] range(0, nodes)
// kband: in weights f32[edges] range(-1, 1)
// kband: in x f32[nodes, features]
// kband: out y f32[nodes, features]
// kband: flops 2 * edges * features
// kband: bytes 4 * (nodes + 1) + 8 * edges + 8 * nodes * features

// idea: sweep the graph once for each slice of features small enough to stay in L2, staging edges in shared memory and streaming everything but x.
// kband: tune LANES = 8, 16, 4 for redesign
// kband: tune ROWS = 32, 16, 64 for redesign
// kband: tune U = 2, 4, 6 for redesign
// kband: tune CG = 1, 0 for redesign
// kband: launch spmm<<<dim3(cdiv(nodes, ROWS), cdiv(features, 4 * LANES)), 128>>>(starts, columns, weights, x, y, nodes, features)

#define LANES 8
#define ROWS 32
#define U 2
#define CG 1

constexpr int G = 32 / LANES;
constexpr int CAP = ROWS * 22 + 64;
constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float4 gather(const float4 *p) { return CG ? __ldcg(p) : __ldg(p); }

__global__ void __launch_bounds__(128, U == 2 ? 16 : U == 4 ? 10 : 8)
spmm(const int *__restrict__ starts, const int *__restrict__ columns, const float *__restrict__ weights,
     const float4 *__restrict__ x, float *__restrict__ y, int nodes, int features)
{
    __shared__ int2 staged[CAP];
    __shared__ int bounds[ROWS + 1], next;
    const int t = threadIdx.x, lane = t % 32, group = lane / LANES;
    const int row0 = blockIdx.x * ROWS, count = min(ROWS, nodes - row0);
    const int first = starts[row0], total = starts[row0 + count] - first;
    if (t <= count) bounds[t] = starts[row0 + t] - first;
    if (t == 0) next = 4;
    columns += first;
    weights += first;
    {
        constexpr int N = (CAP + 127) / 128;
        const int limit = min(total, CAP);
        int2 e[N];
#pragma unroll
        for (int j = 0; j < N; j++) {
            const int i = j * 128 + t;
            e[j] = make_int2(0, 0);
            if (i < limit) e[j] = make_int2(__ldcs(columns + i), __float_as_int(__ldcs(weights + i)));
        }
#pragma unroll
        for (int j = 0; j < N; j++)
            if (j * 128 + t < limit) staged[j * 128 + t] = e[j];
    }
    __syncthreads();

    const unsigned width = features / 4, quad = blockIdx.y * LANES + lane % LANES;
    const float4 *source = x + min(quad, width - 1);
    int r = t / 32;
    while (r < count) {
        const int start = bounds[r], end = bounds[r + 1];
        float4 a = make_float4(0, 0, 0, 0);
        if (end <= CAP) {
#pragma unroll 1
            for (int base = start; base < end; base += G * U) {
                float4 v[U];
                float w[U];
#pragma unroll
                for (int u = 0; u < U; u++) {
                    const int i = base + u * G + group;
                    const int2 e = staged[min(i, end - 1)];
                    w[u] = __int_as_float(e.y);
                    v[u] = make_float4(0, 0, 0, 0);
                    if (i < end) v[u] = gather(source + (size_t)(unsigned)e.x * width);
                }
#pragma unroll
                for (int u = 0; u < U; u++) {
                    a.x += w[u] * v[u].x; a.y += w[u] * v[u].y;
                    a.z += w[u] * v[u].z; a.w += w[u] * v[u].w;
                }
            }
        } else {
#pragma unroll 2
            for (int i = start + group; i < end; i += G) {
                const float w = weights[i];
                const float4 v = gather(source + (size_t)(unsigned)columns[i] * width);
                a.x += w * v.x; a.y += w * v.y; a.z += w * v.z; a.w += w * v.w;
            }
        }
        int following = 0;
        if (lane == 0) following = atomicAdd(&next, 1);

        const bool upper = lane & 16;
        const float p = (upper ? a.z : a.x) + __shfl_xor_sync(FULL, upper ? a.x : a.z, 16);
        const float q = (upper ? a.w : a.y) + __shfl_xor_sync(FULL, upper ? a.y : a.w, 16);
        float *out = y + (size_t)(row0 + r) * features + quad * 4 + (upper ? 2 : 0);
        if (LANES == 16) {
            if (quad < width) __stcs((float2 *)out, make_float2(p, q));
        } else {
            const bool odd = lane & 8;
            float s = (odd ? q : p) + __shfl_xor_sync(FULL, odd ? p : q, 8);
            if (LANES == 4) s += __shfl_xor_sync(FULL, s, 4);
            if (quad < width && (LANES == 8 || !(lane & 4))) __stcs(out + (odd ? 1 : 0), s);
        }
        r = __shfl_sync(FULL, following, 0);
    }
}
