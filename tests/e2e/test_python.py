"""Python problems, Python files in a role, and Triton."""

import pytest
from harness import ROOT, lines

CONTRACT = """\
# kband: case n=4096
# kband: check n=1000
# kband: in x f32[n]
# kband: in w f32[n // 8]  # Division, and then a comment.
# kband: scalar gain f32 range(1, 2)
# kband: out y f32[n]
"""


def test_knobs_scratch_and_steps(kband, torch_on):
    problem = CONTRACT + (
        "# kband: tune WASTE = 300, 1\n"
        "# kband: tune UNASSIGNED = 7\n"
        "# kband: scratch sum f32[1]\n"
        "# kband: zero sum\n"
        "# kband: call add_up(w + 1, sum)\n"
        "# kband: call scale(x, sum, gain, n)\n"
        "WASTE: int = 300  # Times over.\n"
        "def add_up(rest, sum):\n    sum += rest.abs().mean()\n"
        "def scale(x, sum, gain, n):\n"
        "    assert (type(n), type(gain), UNASSIGNED) == (int, float, 7)\n"
        "    return [x * sum * gain for _ in range(WASTE)][0]\n"
    )
    [verdict] = kband.json("judge", kband.write("p.py", problem), "--tune", *torch_on)
    assert verdict["cases"][0]["knobs"] == "WASTE=1 UNASSIGNED=7"
    assert verdict["tf32"] == "off"


ROLES = """\
import torch

def precise(first, w, gain):
    return (first.double() * w[0] * gain).float()

def baseline(x, w, y, gain):
    torch.mul(x, w[0] * gain, out=y)

def draw(w):
    w.copy_(torch.rand_like(w) + 1)

def verify(y, expected_y, w):
    return w.min() >= 1 and torch.allclose(y, expected_y, atol=1e-4)
"""


def test_python_in_every_role_of_a_compiled_problem(kband, torch_on, request):
    dialect = request.getfixturevalue("c" if "cpu" in torch_on else "cuda")
    kband.write("roles.py", ROLES)
    parameters = "const float *x, const float *w, float *y, float gain, int n"
    right = dialect.kernel(parameters, "EACH(i, n) y[i] = x[i] * fabsf(w[0]) * gain;")
    roles = lines(
        "reference roles.py:precise",
        "baseline roles.py:baseline",
        "inputs roles.py:draw",
        "verify roles.py:verify",
    )
    problem = kband.write(
        "p" + dialect.suffix,
        CONTRACT.replace("# kband", "// kband").replace("// 8]  #", "/ 8] //") + roles + right,
    )
    wrong = kband.write("wrong" + dialect.suffix, right.replace("* gain", ""))
    python = kband.write("c.py", "# kband: call f(x, w, gain)\nf = lambda x, w, g: x * w[0] * g\n")
    found = kband.json("judge", problem, problem, wrong, python, *torch_on, status=(1,))
    assert [each["verdict"] for each in found] == ["ok", "wrong", "ok"]


@pytest.mark.parametrize(
    "body, words",
    [
        ("return x + torch.rand_like(x)", "does not agree with itself"),
        ("return x.no_such_thing()", "p.py:10: AttributeError"),
    ],
)
def test_a_bad_reference_is_refused(kband, torch_on_cpu, body, words):
    text = f"{CONTRACT}# kband: call f(x)\nimport torch\ndef f(x):\n    {body}\n"
    assert words in kband.run("judge", kband.write("p.py", text), *torch_on_cpu, status=(2,)).stderr


def test_a_reference_that_differs_between_processes_is_named(kband, torch_on_cpu):
    problem = (
        "# kband: case n=64\n# kband: in x f32[n]\n# kband: out y f32[n]\n# kband: call f(x)\n"
        "import os\ndef f(x):\n    return x + os.getpid() % 1000\n"
    )
    [verdict] = kband.json("judge", kband.write("unsteady.py", problem), *torch_on_cpu, status=(1,))
    assert verdict["message"].startswith("this is the reference itself")


def test_an_interpreter_that_cannot_work_is_named(kband):
    problem = kband.write("p.py", CONTRACT + "# kband: call f(x)\n")
    for python, words in [("no-such-python", "there is no Python"), ("true", "with PyTorch")]:
        refusal = kband.run("judge", problem, "--device", "cpu", "--python", python, status=(3,))
        assert words in refusal.stderr and "--python" in refusal.stderr


def test_triton_gets_features_and_counters(kband, torch_on_gpu):
    problem = ROOT / "benchmarks/python/swiglu.py"
    [case] = kband.json("profile", problem, *torch_on_gpu)
    assert case["registers"] > 8 and case["block_size"] == 128 and case["spill_bytes"] == 0
    assert [kernel["name"] for kernel in case["kernels"]] == ["swiglu_kernel"]
    assert not case["signature"]["estimated"], case["signature"]
    assert case["signature"]["dram"] > 50

    text = problem.read_text()
    spills = text.replace("BLOCK = 1024", "BLOCK = 65536").replace("WARPS = 4", "WARPS = 1")
    [case] = kband.json(
        "profile",
        problem,
        kband.write("spills.py", spills.replace("65536", "16384")),
        *torch_on_gpu,
    )
    assert "spills" in case["diagnosis"]


def test_a_winner_stands_against_torch_compile(kband, torch_on_gpu):
    problem = ROOT / "benchmarks/python/swiglu.py"
    broken = kband.write("broken.py", problem.read_text().replace("tl.sigmoid", "tl.nothing"))
    good, bad = kband.json(
        "judge", problem, problem, broken, "--thorough", *torch_on_gpu, status=(1,)
    )
    [rival] = good["rivals"]
    assert rival["name"] == "torch.compile" and rival["time_us"] < good["baseline_us"]
    assert "obstacle" not in rival, rival
    assert bad["verdict"] == "compile_error" and "nothing" in bad["message"]


def test_torch_compiles_progress_bar_is_not_taken_for_a_kernels_thread(kband, torch_on_cpu):
    body = "torch.hub.tqdm(total=1, disable=True)\n    return -x"
    problem = kband.write(
        "p.py", f"{CONTRACT}# kband: call f(x)\nimport torch\ndef f(x):\n    {body}\n"
    )
    assert kband.json("judge", problem, *torch_on_cpu)[0]["verdict"] == "ok"


def test_a_random_reference_is_named_so_under_a_wide_tolerance(kband, torch_on_cpu):
    code = "# kband: call f(x)\nimport torch\ndef f(x):\n    return torch.dropout(x, 0.5, True)\n"
    problem = kband.write("p.py", f"{CONTRACT}# kband: tf32 on\n{code}")
    assert "is it random" in kband.run("judge", problem, *torch_on_cpu, status=(2,)).stderr


def test_a_reference_that_returns_unwritten_memory_is_refused(kband, torch_on_gpu):
    body = "y = torch.empty_like(x)\n    y[:-1] = x[:-1]\n    return y"
    problem = kband.write(
        "p.py", f"{CONTRACT}# kband: call f(x)\nimport torch\ndef f(x):\n    {body}\n"
    )
    assert (
        "leaves y[4095] unwritten" in kband.run("judge", problem, *torch_on_gpu, status=(2,)).stderr
    )
