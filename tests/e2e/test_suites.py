"""The public suites' formats, on tasks of our own writing."""

import json
import re
import shutil
import struct

from harness import ROOT

SUITES = ROOT / "tests/e2e/suites"


def verdicts(kband, problem, candidates, *options, suffix=".py"):
    files = [kband.write(name + suffix, text) for name, text in candidates.items()]
    found = kband.json("judge", problem, *files, *options, status=(0, 1))
    return dict(zip(candidates, found, strict=True))


def test_kernelbench(kband, torch_on):
    new = (SUITES / "kernelbench.py").read_text().replace("class Model(", "class ModelNew(")
    found = verdicts(
        kband,
        SUITES / "kernelbench.py",
        {
            "same": new,
            "renamed": new.replace("self.scale", "self.gain"),
            "no_relu": new.replace("torch.relu(x)", "x"),
            "no_scale": new.replace(" * self.scale", ""),
            "no_parameter": new.replace("nn.Parameter", ""),
            "stale_statistics": new.replace(
                "BatchNorm2d(channels", "BatchNorm2d(channels, 1e-5, 0"
            ),
        },
        *torch_on,
    )
    assert {name: (each["verdict"], each.get("suite_verdict")) for name, each in found.items()} == {
        "same": ("ok", None),
        "renamed": ("ok", None),
        "no_relu": ("wrong", "ok"),
        "no_scale": ("wrong", "wrong"),
        "no_parameter": ("invalid", None),
        "stale_statistics": ("wrong", "ok"),
    }
    assert found["same"]["tf32"] == ("off" if "cpu" in torch_on else "convolutions")
    assert not found["same"]["memory_only_floor"]


def test_a_lone_random_parameter_keeps_its_spread(kband, torch_on):
    text = (
        "import torch\nclass Model(torch.nn.Module):\n"
        "    def __init__(self):\n        super().__init__()\n"
        "        self.bias = torch.nn.Parameter(torch.randn(1))\n"
        "        self.gain = torch.nn.Parameter(torch.tensor(2.0))\n"
        "    def forward(self, x):\n        return self.gain * x - self.bias\n"
        "def get_inputs():\n    return [torch.rand(4096)]\n"
        "def get_init_inputs():\n    return []\n"
    )
    kband.run("optimize", kband.write("lone.py", text), "--model", "files", *torch_on)
    contract = (kband.folder / "kband-runs/lone/problem/lone.py").read_text()
    laws = {name: law for name, *law in re.findall(r"in (\w+) .*normal\((.*), (.*)\)", contract)}
    assert laws["gain"] == ["2", "0.5"]
    assert laws["bias"][0] == "0" and 0.6 < float(laws["bias"][1]) < 1.4


def test_tf32_stays_on_where_it_hardly_moves_the_output(kband, torch_on_gpu):
    text = (
        "import torch\nclass Model(torch.nn.Module):\n"
        "    def forward(self, x, w):\n        return (x @ w / 1024).logsumexp(1) + x[:, 0]\n"
        "def get_inputs():\n    return [torch.rand(256, 1024), torch.rand(1024, 4096)]\n"
        "def get_init_inputs():\n    return []\n"
    )
    task = kband.write("flat.py", text)
    off = text.replace("class Model", "class ModelNew").replace("0]", "0] * 1.002")
    same, shifted = kband.json(
        "judge", task, task, kband.write("off.py", off), "--tf32", "on", *torch_on_gpu, status=(1,)
    )
    assert (same["tf32"], shifted["verdict"]) == ("on", "wrong")


def test_broken_tasks_are_named_and_the_rest_judged(kband, torch_on_cpu):
    text = (SUITES / "kernelbench.py").read_text().replace("self.norm(", "(")
    tasks = {
        "constant.py": ("y.flatten(1)", "(y * 0 + 1).flatten(1)", "hardly depends on the inputs"),
        "random.py": ("torch.relu(x)", "torch.dropout(x, 0.5, True)", "is it random"),
        "raises.py": ("gather(1", "gather(5", "raises.py:16: IndexError"),
    }
    for name, (old, new, _) in tasks.items():
        kband.write(name, text.replace(old, new))
    kband.write("sound.py", text.replace("\n", "\r\n"))
    result = kband.run("judge", "--each", *tasks, "sound.py", *torch_on_cpu, status=(2,))
    for line, (name, (*_, words)) in zip(result.stderr.splitlines(), tasks.items(), strict=True):
        assert f"{name} is a broken task" in line and words in line
    assert result.stdout.startswith("sound.py: ok")


def test_tritonbench(kband, torch_on):
    text = (SUITES / "accumulate.py").read_text()
    files = [
        kband.write("same.py", text),
        kband.write("forgets.py", text.replace("total += x.sum(1)", "")),
        kband.write("small_only.py", text.replace("gain * x", "(gain if len(x) < 99 else 1) * x")),
    ]
    result = kband.run("judge", SUITES / "accumulate.py", *files, "--json", *torch_on, status=(1,))
    same, forgets, small_only = map(json.loads, result.stdout.splitlines())
    assert "a shape is left out" in result.stderr and "too few rows" in result.stderr
    assert [case["shape"].split()[0] for case in same["cases"]] == ["n0=16", "n0=256"]
    assert "elements of total" in forgets["message"]
    assert "n0=256" in small_only["message"]


def solution(name, body, takes_outputs):
    return json.dumps(
        {
            "name": name,
            "spec": {"entry_point": "main.py::go", "destination_passing_style": takes_outputs},
            "sources": [
                {"path": "main.py", "content": f"from helper import run\n{body}\n"},
                {"path": "helper.py", "content": REFERENCE},
            ],
        }
    )


REFERENCE = json.loads((SUITES / "sol/definition.json").read_text())["reference"]


def test_sol_execbench(kband, torch_on):
    fill = "def go(*a):\n    for out, made in zip(a[4:], run(*a[:4])):\n        out.copy_(made)"
    found = verdicts(
        kband,
        SUITES / "sol",
        {
            "returns": solution("returns", "go = run", False),
            "fills": solution("fills", fill, True),
            "no_weight": solution("ones", "go = lambda x, w, *a: run(x, w * 0 + 1, *a)", False),
            "swapped": solution("swapped", "go = lambda *a: run(*a)[::-1]", False),
        },
        "--trace",
        "traces.jsonl",
        *torch_on,
        suffix=".json",
    )
    assert [each["verdict"] for each in found.values()] == ["ok", "ok", "wrong", "wrong"]
    traces = [*map(json.loads, (kband.folder / "traces.jsonl").read_text().splitlines())]
    assert [(t["solution"], t["workload"]["uuid"], t["evaluation"]["status"]) for t in traces][
        1::2
    ] == [
        ("returns", "tokens-512", "PASSED"),
        ("fills", "tokens-512", "PASSED"),
        ("ones", "tokens-512", "INCORRECT_NUMERICAL"),
        ("swapped", "tokens-512", "INCORRECT_DTYPE"),
    ]
    milliseconds = traces[1]["evaluation"]["performance"]["latency_ms"]
    assert round(milliseconds * 1e3, 6) == round(found["returns"]["cases"][1]["time_us"], 6)
    assert traces[5]["evaluation"]["correctness"]["max_absolute_error"] > 0.1


def test_a_solution_may_keep_its_sources_beside_it(kband, torch_on_cpu):
    whole = json.loads(solution("apart", "go = run", False))
    for source in whole["sources"]:
        kband.write("apart/" + source["path"], source["content"])
        source["content"] = ""
    path = kband.write("apart/solution.json", json.dumps(whole))
    [verdict] = kband.json("judge", SUITES / "sol", path, *torch_on_cpu)
    assert verdict["verdict"] == "ok"


def test_flashinfer_bench_with_stored_data(kband, torch_on):
    shutil.copytree(SUITES / "flashinfer", kband.folder / "set")
    header = json.dumps({"rows": {"dtype": "I32", "shape": [4], "data_offsets": [0, 16]}}).encode()
    data = struct.pack("<Q", len(header)) + header + struct.pack("<4i", 3, 2, 1, 0)
    kband.write("set/blob/rows.safetensors", data)
    candidates = {
        "flips": "def run(x, rows):\n    return x.flip(0) * 2\n",
        "does_not": "def run(x, rows):\n    return x * 2\n",
    }
    found = verdicts(kband, "set", candidates, *torch_on)
    assert [each["verdict"] for each in found.values()] == ["ok", "wrong"]


def test_files_that_are_no_whole_task(kband):
    shutil.copy(SUITES / "accumulate.py", kband.folder)
    kband.write("empty/notes.txt", "")
    kband.write("bad/definition.json", "{")
    kband.write("bad/workload.jsonl", "")
    for path, words in [
        ("accumulate.py", "needs accumulate_perf.py"),
        ("empty", "no definition.json"),
        ("bad", "a definition is JSON"),
        (kband.write("plain.py", "print(1)\n"), "no `# kband:` lines"),
    ]:
        assert words in kband.run("judge", path, status=(2,)).stderr


def test_a_search_on_every_format_and_its_scores(kband, torch_on_cpu):
    slow = "import time\n" + (SUITES / "kernelbench.py").read_text()
    kband.write(
        "slow.py", slow.replace("        return y", "        time.sleep(0.02)\n        return y")
    )
    kband.write("constant.py", slow.replace("self.norm(", "0 * ("))
    problems = ["slow.py", "constant.py", SUITES / "accumulate.py", SUITES / "sol"]
    options = ("--model", "files", "--budget", 1, "--out", "runs", *torch_on_cpu)
    started = kband.run("optimize", *problems, *options, status=(2,))
    assert "constant.py is a broken task" in started.stderr
    assert sorted(path.name for path in (kband.folder / "runs").iterdir()) == [
        "accumulate",
        "slow",
        "sol",
    ]

    replies = {
        "slow": ("class ModelNew(nn.Module)", slow.replace("class Model(", "class ModelNew(")),
        "accumulate": ("def call_op(", "def accumulate(x, weights, total, gain):\n    return x"),
        "sol": (
            "`run(x, norm_weight, rows, eps)`",
            "import time\n" + REFERENCE.replace("    wide =", "    time.sleep(0.01)\n    wide ="),
        ),
    }
    for name, (taught, reply) in replies.items():
        prompt = (kband.folder / f"runs/{name}/exchange/001.prompt.md").read_text()
        assert taught in prompt and "# kband: in " in prompt and "{{" not in prompt
        kband.write(f"runs/{name}/exchange/001.reply.md", f"```python\n{reply}\n```")
    # A run stays on its kind of device, and needs none of the files that it came from.
    (kband.folder / "slow.py").unlink()
    (kband.folder / "runs").rename(kband.folder / "moved")
    done = kband.json("resume", *(f"moved/{name}" for name in replies), *torch_on_cpu[:2])
    assert [run["state"] for run in done] == ["done"] * 3
    assert "class ModelNew" in (kband.folder / done[0]["best"]).read_text()

    [scores] = kband.json("score", "moved")
    assert (scores["runs"], round(scores["correct"] * 3), round(scores["fast_2"] * 3)) == (3, 2, 1)
    assert "not the official one" in kband.run("score", "moved").stdout
