"""From a user's files and back. Every rewrite is scripted."""

import json
import shutil

import project
import pytest
from harness import PYTHON, ROOT, lines
from project import BUILD, rewrite

SUITES = ROOT / "tests/e2e/suites"


def export(kband, run, form, *options, status=(0,)):
    [result] = kband.json("export", run, "--format", form, *options, status=status)
    return result


def as_on_windows(text):
    return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode().replace(b"licence", b"lic\xe9nce")


@pytest.mark.parametrize("save", [str.encode, as_on_windows])
def test_a_patch_diverts_only_what_was_verified(kband, save):
    slower_when_small = rewrite("n == 512 ? 12000 : 1")
    run = kband.search(project.set_up(kband, save=save), [slower_when_small])
    result = export(kband, run, "patch")
    assert result["verdict"] == "ok" and result["fast_cases"] == 1
    kband.shell(f"patch --binary -p1 <../{result['path']} && {BUILD}", "project")
    outputs = [
        kband.shell(f"./program {arguments}", "project").split()
        for arguments in ("2048 2", "512 2", "2047 2", "2048 3", "2048 2 in-place")
    ]
    assert outputs[0] == ["last=6094.000", "slow_calls=0"]
    assert [output[1] for output in outputs[1:]] == ["slow_calls=1"] * 4
    after = (kband.folder / "project/src/scale.c").read_bytes()
    kept = [
        line for line in after.splitlines(True) if b"kband" not in line and b"return" not in line
    ]
    assert b"".join(kept) == save(project.KERNEL)
    assert "already" in kband.run("export", run, "--format", "patch", status=(2,)).stderr


def test_the_model_sees_the_kernel_and_what_it_needs(kband):
    run = kband.search(project.set_up(kband, "gate test ./secret"), [rewrite()])
    [step] = kband.rows(run, "steps")
    [header] = kband.rows(run, "run")
    assert "typedef REAL real;" in step["prompt"] and "#define EFFORT" in step["prompt"]
    assert "report" not in step["prompt"] and "secret" not in header["instructions"]


def test_source_fixes_knobs_for_each_case_and_needs_nothing(kband):
    plan = ["tune EFFORT = 1, 2", "pick EFFORT=2 if n == 512"]
    plan += ["scratch t f32[n] zeroed", "let half = n / 2"]
    code = lines(*plan, "repeat I = 0..2", "call part(x + I * half, t + I * half, half, by)", "end")
    code += lines("call part(x + n - 1, t + n - 1, 1, by) if n % 2", "call part(t, y, n, 1)")
    code += (
        rewrite("EFFORT", before="#define EFFORT 1\n").split("\n", 1)[1].replace("scale", "part")
    )
    run = kband.search(project.set_up(kband), [code])
    shutil.rmtree(kband.folder / "project")
    result = export(kband, run, "source", "--out", "shipped")
    text = (kband.folder / result["path"]).read_text()
    assert result["fast_cases"] == 2 and "#define EFFORT 1" in text and "#define EFFORT 2" in text
    kband.write(
        "shipped/use.c",
        '#include "scale.c"\n#include <stdio.h>\n#define EFFORT none\n'
        "static float x[2048], y[2048];\n"
        "int main(void) { for (int i = 0; i < 2048; i++) x[i] = i;\n"
        'for (int n = 511; n < 514; n++) kband_scale(x, y, n), printf("%g ", y[n - 1]); }\n',
    )
    assert kband.shell("cc -DREAL=float use.c && ./a.out", "shipped") == "1020 1022 1024 "
    assert "where they were" in kband.run("export", run, "--format", "patch", status=(2,)).stderr


def test_a_kernel_that_needs_alignment_is_not_given_less(kband):
    needs_it = rewrite(value="(unsigned long)x % 64 ? 0 : by * x[i]")
    run = kband.search(project.set_up(kband), [needs_it])
    assert "aligned to 256" in kband.run("export", run).stdout


def test_an_export_replaces_no_other_file(kband):
    run = kband.search(project.set_up(kband), [rewrite()])
    assert "no export" in kband.run("export", run, "--out", "project/src", status=(2,)).stderr
    assert (kband.folder / "project/src/scale.c").read_text() == project.KERNEL
    assert "source, patch" in kband.run("export", run, "--format", "sol", status=(2,)).stderr


def test_there_is_no_patch_when_the_original_stands(kband):
    run = kband.search(project.set_up(kband), [rewrite(value="0")])
    assert "stands" in kband.run("export", run, "--format", "patch", status=(1,)).stderr
    assert kband.json("judge", f"{run}/best.c")[0]["verdict"] == "ok", "it needs no other file"


def test_a_c_winner_is_an_operator_under_torch_compile(kband, torch_on_cpu):
    run = kband.search(project.set_up(kband), [rewrite()])
    assert export(kband, run, "torch", *torch_on_cpu, "--out", ".")["verdict"] == "ok"
    script = (
        "import torch\nfrom scale_op import scale\n"
        "f = torch.compile(lambda x: scale(x + 1) - 1, fullgraph=True, backend='aot_eager')\n"
        "for n in 2048, 7:\n    x = torch.randn(n)\n"
        "    torch.testing.assert_close(f(x), 2 * x + 1)\n"
        "torch.library.opcheck(scale, (x,), test_utils=['test_schema', 'test_faketensor'])\n"
        "try:\n    scale(x.double())\nexcept ValueError as error:\n    print(error)\n"
    )
    assert "dense f32" in kband.shell(f"{PYTHON} {kband.write('use.py', script)}")


SCRIPT = '''"""A script, with its test at the end."""
import time

import torch

TIMES = 2


def shift(x, by, mode="add"):
    """Slow."""
    time.sleep(0.01)
    print("slow")
    return x + TIMES * by if mode == "add" else x


for x in torch.ones(4, 8), torch.ones(4, 9), torch.ones(4, 8, requires_grad=True):
    print(float(shift(x, 0.5).sum()))
print(float(shift(torch.ones(4, 8), 0.5, "keep").sum()))
'''


def test_a_python_function_in_every_format(kband, torch_on_cpu):
    kband.write("script.py", SCRIPT)
    head = lines(
        *("case m=4 n=8", "in x f32[m, n]", "scalar by f32", "out y f32[m, n]", "origin script.py"),
        "call shift(x, by)",
    ).replace("//", "#")
    problem = kband.write("shift.kband.py", head + SCRIPT.split("\n\nfor ")[0])
    fast = (
        "# kband: tune TIMES = 4\n# kband: call shift(x, by / 2)\nTIMES = 4\n"
        "def shift(x, by):\n    return x + dict(TIMES=TIMES)['TIMES'] * by\n"
    )
    run = kband.search(problem, [fast], *torch_on_cpu)
    for form in "source", "torch", "kernelbench", "patch":
        assert export(kband, run, form, *torch_on_cpu, "--out", ".")["verdict"] == "ok"
    printed = kband.shell(f"patch -p1 <shift.patch >&2 && {PYTHON} script.py")
    assert printed.split() == ["64.0", "slow", "72.0", "slow", "64.0", "slow", "32.0"]


def slowed(text, head):
    return "import time\n" + text.replace(head, f"{head}\n        time.sleep(0.01)", 1)


def test_a_kernelbench_task_gets_a_model(kband, torch_on_cpu):
    text = (SUITES / "kernelbench.py").read_text()
    head = next(line for line in text.splitlines() if "def forward" in line)
    problem = kband.write("task.py", slowed(text, head))
    run = kband.search(problem, [text.replace("Model", "ModelNew")], *torch_on_cpu)
    result = export(kband, run, "kernelbench", *torch_on_cpu)
    assert result["fast_cases"] == 1
    assert kband.json("judge", problem, result["path"], *torch_on_cpu)[0]["verdict"] == "ok"


def test_a_sol_task_gets_a_solution(kband, torch_on_cpu):
    shutil.copytree(SUITES / "sol", kband.folder / "task")
    definition = json.loads((SUITES / "sol/definition.json").read_text())
    fast = definition["reference"] + "\n"
    definition["reference"] += (
        "\nimport time\nplain = run\ndef run(a, b, c, d):\n"
        "    time.sleep(0.01)\n    return plain(a, b, c, d)\n"
    )
    kband.write("task/definition.json", json.dumps(definition))
    run = kband.search("task", [fast], *torch_on_cpu)
    result = export(kband, run, "sol", *torch_on_cpu)
    solution = json.loads((kband.folder / result["path"]).read_text())
    assert result["fast_cases"] == 2 and solution["definition"] == definition["name"]
    assert kband.json("judge", "task", result["path"], *torch_on_cpu)[0]["verdict"] == "ok"


CUDA_PROGRAM = """#include <cstdio>
#include <cublas_v2.h>
__constant__ float factors[2] = {2, 3};
__device__ int slow_calls;
template <int WHICH> __global__ void scale(const float *x, float *y, int n)
{
    for (int i = threadIdx.x; i < n; i += 32)
        y[i] = factors[WHICH] * x[i];
    slow_calls = 1;
}
void with_cublas(const float *x, float *y, int n)
{
    static cublasHandle_t handle;
    const float two = 2, none = 0;
    if (!handle)
        cublasCreate(&handle);
    cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, 1, &two, x, n, &none, x, n, y, n);
}
int main(int count, char **words)
{
    int n = atoi(words[1]), calls;
    float *x, *y, one = 1, first;
    cudaMalloc(&x, 4 * n), cudaMalloc(&y, 4 * n), cudaMemcpy(x, &one, 4, cudaMemcpyDefault);
    if (count == 2)
        scale<0><<<1, 32>>>(x, y, n);
    else
        scale<1><<<1, 32>>>(x, y, n);
    cudaMemcpy(&first, y, 4, cudaMemcpyDefault), cudaMemcpyFromSymbol(&calls, slow_calls, 4);
    printf("%g %d", first, calls);
}
"""


def test_a_cuda_program_against_cublas_and_back(kband, cuda):
    kband.write("program.cu", CUDA_PROGRAM)
    head = ("case n=1048576", "in x f32[n]", "out y f32[n]", "flags -lcublas")
    head += ("baseline program.cu:with_cublas", "launch scale<0><<<1, 32>>>(x, y, n)")
    problem = kband.write("scale.kband.cu", lines(*head) + '#include "program.cu"\n')
    fast = cuda.kernel(
        "const float *x, float *y, int n", "EACH(i, n) y[i] = 2 * x[i];", plan=["scratch t f32[n]"]
    )
    run = kband.search(problem, [fast])
    for form in "source", "patch":
        assert export(kband, run, form, "--out", "shipped")["verdict"] == "ok"
    kband.shell("patch -p1 <shipped/scale.patch && nvcc -arch=native program.cu -lcublas")
    printed = [kband.shell(f"./a.out {each}") for each in ("1048576", "1024", "1048576 other")]
    assert printed == ["2 0", "2 1", "3 1"]


def test_a_cuda_candidate_cannot_call_host_code(kband, cuda):
    contract = lines("case n=1024", "in x f32[n]", "out y f32[n]")
    code = cuda.kernel("const float *x, float *y, int n", "EACH(i, n) y[i] = x[i];").split("\n", 1)[
        1
    ]
    code = lines("call go(x, y, n, CUDA_STREAM)") + code
    code += (
        "void go(float *x, float *y, int n, cudaStream_t s) { run<<<64, 256, 0, s>>>(x, y, n); }\n"
    )
    found = kband.judge(".cu", contract + code, {"same": code, "other": code.replace("64", "32")})
    assert [each["verdict"] for each in found.values()] == ["ok", "invalid"]
