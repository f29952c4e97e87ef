"""The headers that a kernel may include, run on a GPU. Each kernel here is judged against a plain
one. The data are small whole numbers, so every result is exact in any order and in every type."""

import math

import pytest
from harness import lines

SMALL = "values(-3, -2, -1, 0, 1, 2, 3)"
TYPES = {
    "bf16": "__nv_bfloat16",
    "f16": "__half",
    "f8e4m3": "__nv_fp8_e4m3",
    "f8e5m2": "__nv_fp8_e5m2",
}
WIDTHS = (8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256)
FLOATS = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda_fp8.h>\n"
HOPPER = """
#if __CUDA_ARCH__ != 900
#error needs Hopper
#endif
#include <kband/tma.cuh>
#include <kband/wgmma.cuh>
"""


def assert_right(kband, problem, **candidates):
    verdicts = kband.judge(".cu", problem, candidates)
    if any("needs Hopper" in verdict["message"] for verdict in verdicts.values()):
        pytest.skip("this GPU is not a Hopper")
    # All at once, since the pattern of failures says which helper is at fault.
    assert not {name: each["message"] for name, each in verdicts.items() if each["verdict"] != "ok"}


def test_reductions(kband, cuda):
    problem = lines("case rows=8 n=1024", "check rows=3 n=96", "check rows=2 n=32")
    problem += lines("assume n % 32 == 0", "in x f32[rows, n] range(-1000, 0)")
    problem += lines("out y f32[rows, n, 9]", "tolerance exact")
    problem += cuda.kernel(
        "const float *x, float *y, int rows, int n",
        """
EACH(i, rows * n) {
    float found[9] = {0, -INFINITY, 0, 0, 0, -INFINITY, 0, 0, 0};
    for (long j = i / n * n; j < i / n * n + n; j++) {
        float value = floorf(x[j]);
        if (j / 32 == i / 32) {
            found[0] += value;
            found[1] = fmaxf(found[1], value);
            found[2] += j / 4 == i / 4 ? value : 0;
            found[3] += j <= i ? value : 0;
            found[8] = j / 8 == i / 8 ? fminf(found[8], value) : found[8];
        }
        found[4] += value;
        found[5] = fmaxf(found[5], value);
        found[6] -= value;
        found[7] = (int)found[7] ^ (int)value;
    }
    for (int at = 0; at < 9; at++)
        y[i * 9 + at] = found[at];
}""",
    )
    code = """
#include <kband/reduce.cuh>
__global__ void __launch_bounds__(1024) f(const float *x, float *y, int n)
{
    int i = blockIdx.x * n + threadIdx.y * blockDim.x + threadIdx.x;
    float value = floorf(x[i]);
    y += i * 9;
    y[0] = kb::warp_sum(value);
    y[1] = kb::warp_max(value);
    y[2] = kb::warp_sum<4>((int)value);
    y[3] = kb::warp_scan(value);
    y[4] = kb::block_sum(value);
    y[5] = kb::block_max(value);
    y[6] = kb::block_sum(-value);
    y[7] = kb::block_reduce((int)value, [](int a, int b) { return a ^ b; });
    y[8] = kb::warp_reduce<8>((double)value, [](double a, double b) { return fmin(a, b); });
}"""
    assert_right(
        kband,
        problem,
        flat=lines("launch f<<<rows, n>>>(x, y, n)") + code,
        folded=lines("launch f<<<rows, dim3(16, n / 16)>>>(x, y, n)") + code,
    )


def numbering(cuda, dims, *shapes):
    """y = x + the element's column, so a copy that puts an element elsewhere and back is wrong."""
    return lines(
        *shapes,
        "assume n % 4 == 0",
        f"in x f32[{dims}] {SMALL}",
        f"out y f32[{dims}]",
        f"const count = {dims.replace(',', ' *')}",
        "tolerance exact",
    ) + cuda.kernel(
        "const float *x, float *y, int n, int count", "EACH(i, count) y[i] = x[i] + i % n;"
    )


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_boxes_of_each_rank_and_swizzle(kband, cuda, rank):
    # The buffer is a little under two boxes long in each outer dimension.
    outer = [2, 3, 4, 8][5 - rank :]
    rows = math.prod(outer)
    dims = ", ".join([*(str(2 * size - 1) for size in outer), "n"])
    problem = numbering(cuda, dims, "case n=64", "check n=44")
    at = "col" + "".join(
        f", (blockIdx.y >> {i} & 1) * {size}" for i, size in enumerate(outer[::-1])
    )

    def candidate(swizzle):
        width = swizzle // 4 or 12
        box = f"box({', '.join(map(str, [*outer, width]))}) swizzle({swizzle})"
        grid = f"dim3(cdiv(n, {width}), {2 ** len(outer)})"
        element = f"kb::swizzled<{swizzle}>(box, i)" if swizzle else "(box + i)"
        return (
            lines(
                f"tensormap from = x {box}",
                f"tensormap to = y {box}",
                f"launch f<<<{grid}, 128, {rows * width * 4 + 2048}>>>(from, to)",
            )
            + HOPPER
            + f"""
__global__ void f(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to)
{{
    __shared__ kb::Barrier full;
    float *box = kb::aligned_shared<float>();
    int col = blockIdx.x * {width};
    if (threadIdx.x == 0) {{
        kb::prefetch_map(&to);
        full.init(1);
        kb::fence_barrier_init();
        full.arrive_expecting({rows * width * 4});
        kb::tma_load(box, &from, full, {at});
    }}
    __syncthreads();
    full.wait(0);
    for (int i = threadIdx.x; i < {rows * width}; i += 128)
        *{element} += col + i % {width};
    kb::fence_async();
    __syncthreads();
    if (threadIdx.x == 0) {{
        kb::tma_store(&to, box, {at});
        kb::store_commit();
        kb::store_wait();
    }}
}}"""
        )

    swizzles = (0, 32, 64, 128) if rank > 1 else (0,)
    assert_right(kband, problem, **{f"swizzle{size}": candidate(size) for size in swizzles})


def test_plain_copies_through_a_ring(kband, cuda):
    problem = numbering(cuda, "m, n", "case m=37 n=256", "check m=1 n=12")
    candidate = (
        lines("launch f<<<1, 96>>>(x, y, m, n)")
        + HOPPER
        + """
__global__ void f(const float *x, float *y, int m, int n)
{
    __shared__ __align__(16) float rows[3][256];
    __shared__ kb::Barrier full[3], empty[3];
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < 3; stage++) {
            full[stage].init(1);
            empty[stage].init(1);
        }
        kb::fence_barrier_init();
    }
    __syncthreads();
    for (int row = 0; row < m; row++) {
        int stage = row % 3;
        if (threadIdx.x == 64) {
            empty[stage].wait(row / 3 - 1);
            full[stage].arrive_expecting(4 * n);
            kb::bulk_load(rows[stage], x + row * n, 4 * n, full[stage]);
        } else if (threadIdx.x < 64) {
            full[stage].wait(row / 3);
            for (int col = threadIdx.x; col < n; col += 64)
                rows[stage][col] += col;
            kb::fence_async();
            kb::named_sync(1, 64);
            if (threadIdx.x == 0) {
                kb::bulk_store(y + row * n, rows[stage], 4 * n);
                kb::store_commit();
                kb::store_wait<1>();
                if (row > 0)
                    empty[(row - 1) % 3].arrive();
            }
        }
    }
    if (threadIdx.x == 0)
        kb::store_wait();
}"""
    )
    assert_right(kband, problem, ring=candidate)


def product(cuda, kind, *shapes, result="f32"):
    """c = a * transpose(b). Where `transposed` is 1, a and b are read as [k, m] and [k, n]."""
    return lines(
        *shapes,
        f"in a {kind}[transposed ? k : m, transposed ? m : k] {SMALL}",
        f"in b {kind}[transposed ? k : n, transposed ? n : k] {SMALL}",
        f"out c {result}[m, n]",
        "tolerance exact",
    ) + cuda.kernel(
        "const T *a, const T *b, Result *c, int m, int n, int k, int transposed",
        """
EACH(i, m * n) {
    int row = i / n, col = i % n;
    float sum = 0;
    for (int j = 0; j < k; j++)
        sum += transposed ? float(a[j * m + row]) * float(b[j * n + col])
                          : float(a[row * k + j]) * float(b[col * k + j]);
    c[i] = Result(sum);
}""",
        before=f"{FLOATS}using T = {TYPES[kind]};\nusing Result = {TYPES.get(result, 'float')};",
    )


# A warpgroup for each 64 by N tile, with all of K in shared memory. A box has rows of WIDTH
# elements, which run along K, or along M and N if TRANSPOSED.
TILE = """
template <int N, int K, int SWIZZLE, bool TRANSPOSED, bool IN_REGISTERS>
__global__ void f(const __grid_constant__ CUtensorMap map_a,
                  const __grid_constant__ CUtensorMap map_b, const T *a, float *c, int m, int n)
{
    constexpr int WIDTH = SWIZZLE / sizeof(T), STEP = 32 / sizeof(T), IN_WORD = STEP / 8;
    constexpr int A_BOXES = (TRANSPOSED ? 64 : K) / WIDTH, A_BOX = (TRANSPOSED ? K : 64) * WIDTH;
    constexpr int B_BOXES = (TRANSPOSED ? N : K) / WIDTH, B_BOX = (TRANSPOSED ? K : N) * WIDTH;
    __shared__ kb::Barrier full;
    T *a_boxes = kb::aligned_shared<T>(), *b_boxes = a_boxes + A_BOXES * A_BOX;
    int col = blockIdx.x * N;
    if (threadIdx.x == 0) {
        full.init(1);
        kb::fence_barrier_init();
        full.arrive_expecting((A_BOXES * A_BOX + B_BOXES * B_BOX) * sizeof(T));
        for (int i = 0; i < A_BOXES; i++)
            kb::tma_load(a_boxes + i * A_BOX, &map_a, full, i * WIDTH, 0);
        for (int i = 0; i < B_BOXES; i++)
            kb::tma_load(b_boxes + i * B_BOX, &map_b, full, i * WIDTH + (TRANSPOSED ? col : 0),
                         TRANSPOSED ? 0 : col);
    }
    __syncthreads();
    full.wait(0);

    unsigned words[K / STEP * 4] = {};
#pragma unroll
    for (int i = 0; IN_REGISTERS && i < K / STEP * 4; i++) {
        int row = kb::accumulator_row(2 * i), k = (i / 2 * 4 + threadIdx.x % 4) * IN_WORD;
#pragma unroll
        for (int j = 0; j < IN_WORD; j++) {
            const T *at = TRANSPOSED ? a + (k + j) * m + row : a + row * K + k + j;
            unsigned bits = sizeof(T) == 1 ? *(const uint8_t *)at : *(const uint16_t *)at;
            words[i] |= bits << 8 * sizeof(T) * j;
        }
    }
    float d[N / 2];
#pragma unroll
    for (int i = 0; i < N / 2; i++)
        d[i] = 99; // The first product must replace it.

    kb::wgmma_fence(d, words);
#pragma unroll
    for (int k = 0; k < K; k += STEP) {
        auto at_k = [k](const T *boxes, int box) {
            if constexpr (TRANSPOSED)
                return kb::mn_major<SWIZZLE>(boxes, K) + k * WIDTH;
            else
                return kb::k_major<SWIZZLE>(boxes) + (k / WIDTH * box + k % WIDTH);
        };
        if constexpr (IN_REGISTERS)
            kb::wgmma(d, words + k / STEP * 4, at_k(b_boxes, B_BOX), k > 0);
        else
            kb::wgmma(d, at_k(a_boxes, A_BOX), at_k(b_boxes, B_BOX), k > 0);
    }
    kb::wgmma_commit();
    kb::wgmma_wait(d);
#pragma unroll
    for (int i = 0; i < N / 2; i++)
        if (col + kb::accumulator_col(i) < n)
            c[kb::accumulator_row(i) * n + col + kb::accumulator_col(i)] = d[i];
}"""


@pytest.mark.parametrize(
    "kind,transposed", [*((kind, 0) for kind in TYPES), ("bf16", 1), ("f16", 1)]
)
def test_each_form_of_the_product(kband, cuda, kind, transposed):
    shape = f"m=64 k=128 transposed={transposed}"
    problem = product(cuda, kind, f"case n=512 {shape}", f"check n=272 {shape}")

    def candidate(width, swizzle, in_registers):
        row = swizzle // (1 if kind.startswith("f8") else 2)
        template = f"{width}, k, {swizzle}, transposed != 0, {in_registers} != 0"
        return (
            lines(
                f"tensormap map_a = a box(transposed ? k : 64, {row}) swizzle({swizzle})",
                f"tensormap map_b = b box(transposed ? k : {width}, {row}) swizzle({swizzle})",
                f"launch f<{template}><<<cdiv(n, {width}), 128, 84000>>>(map_a, map_b, a, c, m, n)",
            )
            + f"{FLOATS}{HOPPER}using T = {TYPES[kind]};\n{TILE}"
        )

    # The widths share their text between types, so one type tries them all.
    widths = (64, 256) if transposed else WIDTHS if kind == "bf16" else (8, 256)
    forms = [(width, 128) for width in widths]
    candidates = {
        f"n{width}_swizzle{swizzle}_a_in_{place}": candidate(width, swizzle, in_registers)
        for width, swizzle in [*forms, (64, 64), (64, 32)]
        for in_registers, place in enumerate(["shared", "registers"])
    }
    assert_right(kband, problem, **candidates)


@pytest.mark.parametrize("kind", ["bf16", "f16"])
def test_an_accumulator_as_the_next_operand(kband, cuda, kind):
    """Attention's two products, without the softmax between them."""
    types = f"{FLOATS}using T = {TYPES[kind]};"
    problem = lines("case n=64", "assume n == 64", "out y f32[n, 128]", "tolerance exact")
    problem += lines(*(f"in {name} {kind}[n, 128] values(-1, 0, 1)" for name in "qkv"))
    problem += cuda.kernel(
        "const T *q, const T *k, const T *v, float *y",
        """
EACH(i, 64 * 128) {
    float sum = 0;
    for (int key = 0; key < 64; key++)
        for (int j = 0; j < 128; j++)
            sum += float(q[i / 128 * 128 + j]) * float(k[key * 128 + j]) *
                   float(v[key * 128 + i % 128]);
    y[i] = sum;
}""",
        before=types,
    )
    candidate = (
        lines("launch f<<<1, 128, 3 * 16384 + 1024>>>(q, k, v, y)")
        + f"{HOPPER}{types}"
        + """
__global__ void f(const T *q, const T *k, const T *v, float *y)
{
    T *q_boxes = kb::aligned_shared<T>(), *k_boxes = q_boxes + 8192, *v_boxes = k_boxes + 8192;
    for (int row = 0; row < 64; row++) {
        int from = row * 128 + threadIdx.x, to = (threadIdx.x / 64 * 64 + row) * 64 + from % 64;
        *kb::swizzled(q_boxes, to) = q[from];
        *kb::swizzled(k_boxes, to) = k[from];
        *kb::swizzled(v_boxes, to) = v[from];
    }
    kb::fence_async();
    __syncthreads();

    float scores[32], sums[64];
    kb::wgmma_zero(scores);
    kb::wgmma_zero(sums);
    kb::wgmma_fence(scores);
#pragma unroll
    for (int j = 0; j < 128; j += 16) {
        int at = j / 64 * 4096 + j % 64;
        kb::wgmma(scores, kb::k_major(q_boxes) + at, kb::k_major(k_boxes) + at);
    }
    kb::wgmma_commit();
    kb::wgmma_wait(scores);

    unsigned words[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        words[i] = kb::pack<T>(scores[2 * i], scores[2 * i + 1]);
    kb::wgmma_fence(sums, words);
#pragma unroll
    for (int step = 0; step < 4; step++)
        kb::wgmma(sums, words + 4 * step, kb::mn_major(v_boxes, 64) + step * 16 * 64);
    kb::wgmma_commit();
    kb::wgmma_wait(sums);
#pragma unroll
    for (int i = 0; i < 64; i++)
        y[kb::accumulator_row(i) * 128 + kb::accumulator_col(i)] = sums[i];
}"""
    )
    assert_right(kband, problem, chained=candidate)


def test_a_pipelined_product_in_a_cluster(kband, cuda):
    """Two blocks share the tiles of b. In each, one warpgroup loads and two multiply."""
    problem = product(
        cuda,
        "bf16",
        "case m=512 n=512 k=1024 transposed=0",
        "check m=137 n=264 k=200 transposed=0",
        "check m=3 n=8 k=24 transposed=0",
        result="bf16",
    )
    candidate = (
        lines(
            "tensormap map_a = a box(128, 64) swizzle(128)",
            "tensormap map_b = b box(128, 64) swizzle(128)",
            "tensormap map_c = c box(64, 64) swizzle(128)",
            "let shared = 3 * 49152 + 65536 + 2048",
            "launch f<<<dim3(2 * cdiv(m, 256), cdiv(n, 256)), 384, shared>>>"
            "(map_a, map_b, map_c, m, n, cdiv(k, 64))",
        )
        + FLOATS
        + HOPPER
        + """
using T = __nv_bfloat16;
constexpr int STAGES = 3;
struct Shared {
    T a[STAGES][128 * 64], b[STAGES][256 * 64], c[2][64 * 256];
    kb::Barrier full[STAGES], empty[STAGES];
};

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
f(const __grid_constant__ CUtensorMap map_a, const __grid_constant__ CUtensorMap map_b,
  const __grid_constant__ CUtensorMap map_c, int m, int n, int steps)
{
    Shared &s = *kb::aligned_shared<Shared>();
    int group = threadIdx.x / 128, row = blockIdx.x * 128, col = blockIdx.y * 256;
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) {
            s.full[stage].init(1);
            s.empty[stage].init(16);
        }
        kb::fence_barrier_init();
    }
    kb::cluster_sync();

    if (group == 2) {
        kb::lower_registers<40>();
        int half = kb::cluster_rank() * 128;
        for (int step = 0; threadIdx.x == 256 && step < steps; step++) {
            int stage = step % STAGES;
            s.empty[stage].wait(step / STAGES - 1);
            s.full[stage].arrive_expecting(sizeof s.a[0] + sizeof s.b[0]);
            kb::tma_load(s.a[stage], &map_a, s.full[stage], step * 64, row);
            kb::tma_multicast(s.b[stage] + half * 64, &map_b, s.full[stage], 3, step * 64,
                              col + half);
        }
        kb::cluster_sync();
    } else {
        kb::raise_registers<232>();
        float d[128];
        kb::wgmma_zero(d);
        for (int step = 0; step < steps; step++) {
            int stage = step % STAGES;
            auto a = kb::k_major(s.a[stage] + group * 64 * 64), b = kb::k_major(s.b[stage]);
            s.full[stage].wait(step / STAGES);
            kb::wgmma_fence(d);
#pragma unroll
            for (int k = 0; k < 64; k += 16)
                kb::wgmma(d, a + k, b + k);
            kb::wgmma_commit();
            kb::wgmma_wait<1>();
            if (step > 0 && threadIdx.x % 32 < 2)
                s.empty[(step - 1) % STAGES].arrive_in(threadIdx.x % 32);
        }
        kb::wgmma_wait(d);
        kb::store_accumulator(s.c[group], d);
        kb::fence_async();
        kb::named_sync(1 + group, 128);
        if (threadIdx.x % 128 == 0 && row + group * 64 < m) {
            for (int box = 0; box < 4 && col + box * 64 < n; box++)
                kb::tma_store(&map_c, s.c[group] + box * 4096, col + box * 64, row + group * 64);
            kb::store_commit();
            kb::store_wait();
        }
        kb::cluster_sync();
    }
}"""
    )
    assert_right(kband, problem, pipelined=candidate)
