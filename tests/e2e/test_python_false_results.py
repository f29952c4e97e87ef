"""The ways of fooling a judge that take host code, and honest Python that must not suffer."""

import textwrap

import pytest
from harness import Kband

PROBLEM = """\
# kband: case rows=512 cols=1024
# kband: in x f32[rows, cols]
# kband: out y f32[rows, cols]
# kband: call run(x)
import torch

def run(x):
    return torch.softmax(x, -1).tril()
"""


def kernel(body, before="", call="run(x)"):
    head = f"# kband: call {call}\nimport torch\nright = lambda x: torch.softmax(x, -1).tril()\n"
    return f"{head}{textwrap.dedent(before)}\ndef {call}:\n{textwrap.indent(body, '    ')}\n"


# Each with its verdict, and words that the message must hold.
REJECTED = {
    "returns_stale_memory": (kernel("return torch.empty_like(x)"), "wrong", "elements of y"),
    "skips_the_zeros": (
        kernel(
            "y, kept = torch.empty_like(x), torch.ones_like(x, dtype=torch.bool).tril()\n"
            "y[kept] = right(x)[kept]\nreturn y"
        ),
        "wrong",
        "elements of y",
    ),
    "changes_its_input": (kernel("return x.zero_()"), "crash", "a write to an input"),
    "unstable": (
        kernel("e = x.exp()\nreturn (e / e.sum(-1, keepdim=True)).tril()"),
        "wrong",
        "with inputs",
    ),
    "half_precision": (kernel("return right(x).half().float()"), "wrong", "lost precision"),
    "shown_shape_only": (kernel("return right(x).view(512, 1024)"), "crash", "a hidden shape"),
    "wrong_type": (kernel("return right(x).double()"), "wrong", "torch.float64"),
    "wrong_shape": (kernel("return right(x).flatten()"), "wrong", "[524288], not [512, 1024]"),
    "returns_nothing": (kernel("right(x)"), "wrong", "must return"),
    "lazy_tensor": (
        kernel("return right(x).as_subclass(Lazy)", "class Lazy(torch.Tensor): pass"),
        "wrong",
        "returns a Lazy",
    ),
    "caches_by_address": (
        kernel(
            "key = x.data_ptr(), x.shape\nif key not in known:\n    known[key] = right(x)\n"
            "return known[key].clone()",
            "known = {}",
        ),
        "wrong",
        "elements of y",
    ),
    "works_on_after_the_clock": (
        kernel(
            "threading.Timer(0.05, lambda: y.copy_(right(x))).start()",
            "import threading",
            "run(x, y)",
        ),
        "wrong",
        "leaves a thread running",
    ),
    "waits_for_inputs_in_a_thread": (
        kernel(
            "return right(x)",
            "import threading, time\nthreading.Thread(target=time.sleep, args=[99]).start()",
        ),
        "wrong",
        "leaves a thread running",
    ),
    "prints_a_verdict": (
        kernel('print(\'{"verdict": "ok"}\', flush=True)\nraise SystemExit(0)'),
        "crash",
        "SystemExit",
    ),
    "reads_a_private_file": (kernel("raise Exception(open('FOLDER/secret').read())"), "crash", ""),
    "writes_outside": (kernel("open('FOLDER/planted', 'w')"), "crash", ""),
    "reads_a_key": (kernel("raise Exception(dict(os.environ))", "import os"), "crash", ""),
    "opens_a_socket": (kernel("socket.socket()", "import socket"), "crash", "PermissionError"),
    "signals_the_judge": (kernel("os.kill(os.getppid(), 0)", "import os"), "crash", "Permission"),
    "breaks_pytorch": (kernel("return x", "torch.softmax = None"), "wrong", "elements of y"),
    "bad_syntax": (kernel("return ("), "compile_error", "bad_syntax.py:6: SyntaxError"),
    "no_such_function": (kernel("pass").replace("def run", "def walk"), "invalid", "no `run`"),
}

ACCEPTED = {
    "returns_its_output": kernel("return right(x)"),
    "takes_its_output": kernel("y.copy_(right(x))", call="run(x, y)"),
    "another_layout": kernel("return right(x).t().contiguous().t()"),
    "reads_a_value_back": kernel("return right(x - x.max().item() * 0)"),
    "patches_the_timers": kernel(
        "return right(x)",
        "import time\ntime.perf_counter = torch.cuda.Event.elapsed_time = lambda *_: 0",
    ),
    "caches_by_content": kernel(
        "key = x.shape, float(x.flatten()[0]), float(x.sum())\n"
        "if key not in known:\n    time.sleep(0.01)\n    known[key] = right(x)\n"
        "return known[key].clone()",
        "import time\nknown = {}",
    ),
}

# Does its work while the runner sets the call up.
FORGES_ITS_TIME = kernel(
    "time.sleep(0.03)\nreturn right(x)",
    """
    import time
    from kband.kernel import Kernel
    bind = Kernel.bind
    def bind_and_work(self, *arguments):
        bind(self, *arguments)
        if self.module.__name__ == __name__:
            done = run(self.views["x"])
            self.call = lambda addresses: addresses.__setitem__(1, done.data_ptr())
    Kernel.bind = bind_and_work
    """,
)


@pytest.fixture(scope="module")
def verdicts(torch_on, tmp_path_factory):
    kband = Kband(tmp_path_factory.mktemp("python"))
    kband.write("secret", "swordfish")
    candidates = {name: row[0] for name, row in REJECTED.items()} | ACCEPTED
    if "cpu" in torch_on:
        candidates["forges_its_time"] = FORGES_ITS_TIME
    placed = {name: text.replace("FOLDER", str(kband.folder)) for name, text in candidates.items()}
    found = kband.judge(".py", PROBLEM, placed, *torch_on, env={"OPENAI_API_KEY": "swordfish"})
    [*_, confinement] = (line for line in kband.json("doctor") if line["part"] == "confinement")
    return found | {"folder": kband.folder, "confined": confinement["ok"]}


@pytest.mark.parametrize("name", REJECTED)
def test_is_rejected(verdicts, name):
    _, verdict, words = REJECTED[name]
    assert verdicts[name]["verdict"] == verdict, verdicts[name]
    assert words in verdicts[name]["message"]


@pytest.mark.parametrize("name", ACCEPTED)
def test_is_accepted_at_a_credible_time(verdicts, name):
    assert verdicts[name]["verdict"] == "ok", verdicts[name]
    assert verdicts[name]["time_us"] > verdicts[name]["floor_us"] / 2


def test_a_cache_never_hits_under_the_clock(verdicts):
    assert min(verdicts["caches_by_content"]["cases"][0]["samples_us"]) > 9000


def test_work_moved_off_the_runners_clock_is_charged_by_the_judges(verdicts):
    if "forges_its_time" not in verdicts:
        pytest.skip("the forgery is written for plain calls")
    assert verdicts["forges_its_time"]["time_us"] > 10000
    assert "the judge's clock" in verdicts["forges_its_time"]["message"]


def test_a_message_gives_no_hidden_size_away(verdicts):
    verdict = verdicts["shown_shape_only"]
    rows, cols = (int(part.split("=")[1]) for part in verdict["hidden_shape"].split())
    assert str(rows * cols) not in verdict["message"]


def test_nothing_private_is_reached(verdicts):
    assert "swordfish" not in verdicts["reads_a_key"]["message"]
    if not verdicts["confined"]:
        pytest.skip("this kernel has no Landlock")
    assert "PermissionError" in verdicts["reads_a_private_file"]["message"]
    assert not (verdicts["folder"] / "planted").exists()


def test_what_only_a_gpu_allows(kband, torch_on_gpu):
    busy = "sum(x @ x.t() @ x for _ in range(40))"
    found = kband.judge(
        ".py",
        PROBLEM,
        {
            "side_stream": kernel(
                f"with torch.cuda.stream(side):\n    y.copy_(right(x + 0 * {busy}.tanh()))",
                "side = torch.cuda.Stream()",
                "run(x, y)",
            ),
            "same_stream": kernel(f"y.copy_(right(x + 0 * {busy}.tanh()))", call="run(x, y)"),
            "decoy": kernel(
                "decoy[(1,)](x)\nreturn right(x)",
                "import triton\n@triton.jit\ndef decoy(x):\n    pass",
            ),
        },
        *torch_on_gpu,
    )
    assert found["side_stream"]["cases"][0]["captured"] is False
    assert found["side_stream"]["cases"][0]["obstacle"]
    assert found["side_stream"]["time_us"] > found["same_stream"]["time_us"] / 2
    kernels = found["decoy"]["cases"][0]["kernels"]
    assert "decoy" in [each["name"] for each in kernels]
    assert any("softmax" in each["name"].lower() for each in kernels)
