"""Each part of the problem format, run for real. A candidate that gets the same result another way
shows that the part means what the manual says."""

import struct

import pytest
from harness import ROOT, lines

VECTOR = lines("case n=4096", "check n=37", "in x f32[n]", "out y f32[n]")
PARAMETERS = "const float *x, float *y, int n"


def verdicts_of(kband, dialect, problem, **candidates):
    results = kband.judge(dialect.suffix, problem, candidates)
    return {name: (result["verdict"], result["message"]) for name, result in results.items()}


def assert_verdicts(kband, dialect, problem, **candidates):
    """Each candidate's name starts with the verdict that it should get."""
    for name, (verdict, message) in verdicts_of(kband, dialect, problem, **candidates).items():
        assert name.startswith(verdict), f"{name}: {verdict}: {message}"


def test_inout_constants_and_scalars(kband, dialect):
    contract = lines(
        "case n=4096", "inout y f32[n]", "const half = 1.0 / 2", "scalar a f32 range(1, 2)"
    )
    parameters = "float *y, float a, double half, long n"
    assert_verdicts(
        kband,
        dialect,
        contract + dialect.kernel(parameters, "EACH(i, n) y[i] = a * y[i] + half;"),
        ok=dialect.kernel(parameters, "EACH(i, n) y[i] = 0.5f + y[i] * a;"),
        wrong=dialect.kernel(parameters, "EACH(i, n) y[i] = 1.5f * y[i] + half;"),
    )


def test_scratch_zero_repeat_if_and_offsets(kband, dialect):
    code = (
        dialect.prelude()
        + "KERNEL add(const float *a, float *b, int n) { EACH(i, n) b[i] += a[i]; }"
    )

    def plan(*start):
        return (
            code
            + "\n"
            + lines(
                *start,
                "zero y",
                "let half = n / 2",
                "repeat I = 0..3",
                dialect.step("add", "x, s, n"),
                "end",
                dialect.step("add", "s, y, half"),
                dialect.step("add", "s + half, y + half, n - half"),
                dialect.step("add", "x, y, n") + " if n < 0",
            )
        )

    assert_verdicts(
        kband,
        dialect,
        VECTOR + dialect.kernel(PARAMETERS, "EACH(i, n) y[i] = 3 * x[i];"),
        ok_zeroed=plan("scratch s f32[n] zeroed"),
        ok_zero=plan("scratch s f32[n]", "zero s"),
        wrong=plan("scratch s f32[n]"),
    )


@pytest.mark.parametrize("parameter,argument", [("short", "1 << 20"), ("int", "0.5"), ("int", "x")])
def test_an_argument_that_does_not_fit_is_refused(kband, dialect, parameter, argument):
    problem = VECTOR + lines(dialect.step("f", f"y, {argument}")) + dialect.prelude()
    message = kband.refusal(dialect.suffix, problem + f"KERNEL f(float *y, {parameter} v) {{}}")
    assert message.startswith(f"problem{dialect.suffix}:5:")


def test_data_forms_reach_the_kernel(kband, dialect):
    contract = lines(
        "case n=512 keys=sorted",
        "case n=300 keys=sorted pick=values(4, 9)",
        "check n=77 keys=sorted",
        "in keys f32[n]",
        "in order i32[n] unique",
        "in starts i64[n] offsets(10 * n)",
        "in pick u8[n] values(4, 9, 200)",
        "out y i64[n]",
    )
    parameters = (
        "const float *keys, const int *order, const long long *starts, "
        "const unsigned char *pick, long long *y, int n"
    )
    value = "y[order[i]] = starts[i] + pick[i] + (1LL << 60)"
    holds = (
        "(i == 0 ? starts[i] == 0 : keys[i - 1] <= keys[i] && starts[i - 1] <= starts[i])"
        " && starts[n - 1] == 10 * n"
        " && (pick[i] == 4 || pick[i] == 9 || (pick[i] == 200 && n != 300))"
    )
    assert_verdicts(
        kband,
        dialect,
        contract + dialect.kernel(parameters, f"EACH(i, n) {value};"),
        ok=dialect.kernel(parameters, f"EACH(i, n) if ({holds}) {value};"),
        wrong_by_one=dialect.kernel(parameters, f"EACH(i, n) {value} + 1;"),
    )


def npy(values):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(values)},), }}".ljust(117)
    data = struct.pack(f"<{len(values)}f", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", 118) + header.encode() + b"\n" + data


def test_an_input_from_a_file(kband, dialect):
    kband.write("data/w.npy", npy([2, 3, 5]))
    parameters = "const float *x, const float *w, float *y, int n"
    problem = VECTOR + lines("in w f32[3] file(data/w.npy)")
    problem += dialect.kernel(parameters, "EACH(i, n) y[i] = x[i] * w[i % 3];")
    literal = "EACH(i, n) y[i] = x[i] * (i % 3 == 2 ? 5 : 2 + i % 3);"
    assert_verdicts(kband, dialect, problem, ok=dialect.kernel(parameters, literal))
    kband.write("data/w.npy", npy([2, 3]))
    assert "holds f32[2], and w is f32[3]" in kband.refusal(dialect.suffix, problem)


@pytest.mark.parametrize("in_c", [False, True])
def test_reference_and_baseline_from_other_files(kband, dialect, c, in_c):
    other = c if in_c else dialect
    function = "KERNEL cube(const float *x, float *y, int n) { EACH(i, n) y[i] = pow(x[i], 3); }"
    kband.write("exact" + other.suffix, other.prelude() + function)
    cubes = dialect.kernel(PARAMETERS, "EACH(i, n) y[i] = x[i] * x[i] * x[i];")
    squares = dialect.kernel(PARAMETERS, "EACH(i, n) y[i] = x[i] * x[i];")
    roles = lines(f"reference exact{other.suffix}:cube", f"baseline base{dialect.suffix}")
    kband.write("base" + dialect.suffix, cubes)
    assert_verdicts(kband, dialect, VECTOR + roles + squares, ok=cubes, wrong=squares)
    kband.write("base" + dialect.suffix, squares)
    message = kband.refusal(dialect.suffix, VECTOR + roles + cubes)
    assert ":6: at n=4096, the baseline does not match the reference" in message


@pytest.mark.parametrize("in_c", [False, True])
def test_the_users_own_inputs_and_comparison_allow_ties(kband, dialect, c, in_c):
    other = c if in_c else dialect
    kband.write(
        "own" + other.suffix,
        other.prelude()
        + "KERNEL coarsen(float *x, int n, uint64_t seed) { EACH(i, n * 8) x[i] = roundf(x[i]); }\n"
        "KERNEL same_peak(const float *x, const int *at, const int *expected, int n, int *wrong)\n"
        "{ EACH(i, n) if ((unsigned)at[i] > 7 || x[i * 8 + at[i]] != x[i * 8 + expected[i]])"
        " *wrong = 1; }",
    )
    contract = lines("case n=500", "check n=9", "in x f32[n, 8]", "out at i32[n]")
    contract += lines(f"inputs own{other.suffix}:coarsen")
    verify = lines(f"verify own{other.suffix}:same_peak")

    def argmax(comparison):
        return dialect.kernel(
            "const float *x, int *at, int n",
            "EACH(i, n) { int b = 0; for (int j = 1; j < 8; j++)"
            f" if (x[i * 8 + j] {comparison} x[i * 8 + b]) b = j; at[i] = b; }}",
        )

    assert_verdicts(kband, dialect, contract + argmax(">"), wrong=argmax(">="))
    assert_verdicts(
        kband, dialect, contract + verify + argmax(">"), ok=argmax(">="), wrong=argmax("<")
    )


def test_knobs_are_tuned_for_each_case(kband, dialect):
    # Each shape is far slower at all values but its own, and value 3 is wrong.
    body = (
        "EACH(i, n) for (int k = 0; k < (WAY == n / 50000 ? 1 : 100); k++)"
        " ((volatile float *)y)[i] = x[i] + (WAY == 3);"
    )
    problem = lines("case n=50000", "case n=100000", "check n=3", "in x f32[n]", "out y f32[n]")
    problem += dialect.kernel(
        PARAMETERS, body, plan=["tune WAY = 0, 3, 4, 2, 1", "require WAY < 4"]
    )
    result = kband.judge(dialect.suffix, problem, {"same": problem}, "--tune")["same"]
    assert [case["knobs"] for case in result["cases"]] == ["WAY=1", "WAY=2"]
    assert result["knob_trials"] == 6


def test_launch_forms(kband, cuda):
    problem = lines(
        "case n=4096", "check n=64", "assume n % 64 == 0", "in x f32[n]", "out y f32[n]"
    )
    problem += cuda.kernel(PARAMETERS, "EACH(i, n) y[i] = 2 * x[n - 1 - i];")
    groups = "#include <cooperative_groups.h>\n" + cuda.prelude()
    assert_verdicts(
        kband,
        cuda,
        problem,
        ok_struct=lines("launch f<float, n % 2><<<dim3(8, 1), 256>>>({x, 2, {y, n}})")
        + cuda.prelude()
        + "struct Out { float *y; long n; }; struct All { const float *x; float k; Out out; };\n"
        "template <class T, int Odd> KERNEL f(All a)"
        "{ EACH(i, a.out.n) a.out.y[i] = T(a.k) * a.x[a.out.n - 1 - i] + Odd; }",
        ok_cooperative=lines(
            "scratch s f32[n]", "launch f<<<SM_COUNT, 256>>>(x, s, y, n) cooperative"
        )
        + groups
        + "KERNEL f(const float *x, float *s, float *y, int n) { EACH(i, n) s[i] = 2 * x[i];"
        " cooperative_groups::this_grid().sync(); EACH(i, n) y[i] = s[n - 1 - i]; }",
        ok_large_shared=lines("launch f<<<1, 256, 60000>>>(x, y, n)")
        + cuda.prelude()
        + "KERNEL f(const float *x, float *y, int n) { extern __shared__ float s[];"
        " EACH(i, n) s[14999 - i] = x[i]; __syncthreads();"
        " EACH(i, n) y[i] = 2 * s[15000 - n + i]; }",
    )


def test_tensor_maps_and_clusters(kband, cuda):
    problem = lines("case m=64 n=256", "check m=5 n=40", "assume n % 4 == 0")
    problem += lines("in x f32[m, n]", "out y f32[m, n]")
    problem += cuda.kernel("const float *x, float *y, int m, int n", "EACH(i, m * n) y[i] = -x[i];")
    candidate = (
        lines(
            "tensormap tiles = x box(8, 32)",
            "launch f<<<dim3(2 * cdiv(n, 64), cdiv(m, 8)), dim3(32, 8)>>>(tiles, y, m, n)",
        )
        + r"""
#if __CUDA_ARCH__ < 900
#error needs Hopper
#endif
__global__ void __cluster_dims__(2, 1, 1)
f(const __grid_constant__ CUtensorMap tiles, float *y, int m, int n)
{
    __shared__ __align__(128) float tile[8][32];
    __shared__ uint64_t barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), done = 0;
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    if (threadIdx.x + threadIdx.y == 0)
        asm volatile("mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 1024;"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%2, {%3, %4}], [%1];"
                     :: "r"(to), "r"(at), "l"(&tiles), "r"(column), "r"(row) : "memory");
    __syncthreads();
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(at) : "memory");
    if (row < m && column < n)
        y[row * n + column] = -tile[threadIdx.y][threadIdx.x];
}"""
    )
    verdict, message = verdicts_of(kband, cuda, problem, tma=candidate)["tma"]
    if "needs Hopper" in message:
        pytest.skip("this GPU has no tensor memory accelerator")
    assert verdict == "ok", message


@pytest.mark.parametrize(
    ("language", "path"),
    [
        pytest.param(language, path, id=f"{language}-{path.stem}")
        for language in ("c", "cuda")
        for path in sorted((ROOT / "benchmarks" / language).rglob("*.c*"))
    ],
)
def test_every_bundled_problem_is_profiled(kband, request, language, path):
    dialect = request.getfixturevalue(language)
    (profile,) = kband.json("profile", path)
    signature = profile["signature"]
    assert profile["unmasked"] and "floor" in profile["diagnosis"]
    assert 0 < signature["dram"] <= 100
    assert signature["estimated"] == ("why_estimated" in signature)
    assert signature["estimated"] or dialect.is_cuda
    assert (profile["registers"] > 0) == dialect.is_cuda
