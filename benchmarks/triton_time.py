"""Times a warm judge on new Triton candidates, and sets its times beside do_bench's.

Usage: triton_time.py [TASK.py TASK_perf.py]..., for tasks of your own copy of TritonBench-G.
SwiGLU in f32 at 8192x8192 comes first. `kband` must be on PATH.
"""

import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
CANDIDATES = 4
LEAST_COMPARED_US = 100


def judge(problem: Path, source: str) -> dict[str, Any]:
    """Prints the wait for each verdict but the first, and gives the last."""
    # Triton's cache is keyed by a kernel's line too, so each of these is compiled anew.
    files = [Path(f"candidate{i}.py") for i in range(CANDIDATES)]
    for i, file in enumerate(files):
        file.write_text("\n" * (i + 1) + source)
    command = ["kband", "judge", "--json", *map(str, [problem, *files])]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        verdicts = [(time.perf_counter(), json.loads(line)) for line in process.stdout or []]
    if process.returncode:
        sys.exit(f"{problem.name}: {verdicts[-1:]}")
    waits = [later[0] - earlier[0] for earlier, later in itertools.pairwise(verdicts)]
    last: dict[str, Any] = verdicts[-1][1]
    print(
        f"{problem.name}, {len(last['cases'])} shapes: median {statistics.median(waits):.2f} s "
        f"a candidate, from {min(waits):.2f} to {max(waits):.2f}"
    )
    return last


def compare(kernel: Path, timing: Path, verdict: dict[str, Any]) -> None:
    sys.path.insert(0, str(ROOT / "profiler/python/adapter"))
    import torch
    import triton
    from kband.suites.tritonbench import TritonBench

    sources = {"kernel": kernel.read_text(), "timing": timing.read_text()}
    task = TritonBench({"file": kernel.name, "sources": sources})
    ratios, clean_ratios = [], []
    for case in verdict["cases"]:
        if case["time_us"] < LEAST_COMPARED_US:
            continue
        [drawn] = task.draw(int(case["shape"].split("workload=")[1]), torch.device("cuda"))
        # Power, and so the clock, depends on the data, so it is drawn as the judge draws it.
        values = [v.normal_() if torch.is_tensor(v) else v for v in drawn.values.values()]
        call = functools.partial(task.bench.call_op, values if len(values) > 1 else values[0])
        theirs_us = 1e3 * triton.testing.do_bench(call, return_mode="median")
        # do_bench empties L2 by writing, which leaves dirty lines for the kernel to write back.
        with patch.object(triton.runtime.driver.active, "clear_cache", torch.amax):
            clean_us = 1e3 * triton.testing.do_bench(call, return_mode="median")
        clean_ratios.append(f"{case['time_us'] / clean_us:.3f}")
        ratios.append(f"{case['time_us']:.0f}/{theirs_us:.0f} = {case['time_us'] / theirs_us:.3f}")
    print("  kband over do_bench, in µs:", ", ".join(ratios))
    print("  the same, with do_bench emptying L2 by reading:", ", ".join(clean_ratios))


def main() -> None:
    paths = [Path(argument).resolve() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        text = (ROOT / "benchmarks/python/swiglu.py").read_text().replace("f16", "f32")
        text = text.replace("batch=16 tokens=2048", "batch=1 tokens=8192")
        Path("swiglu.py").write_text(text)
        Path("eager.py").write_text((ROOT / "benchmarks/python/eager.py").read_text())
        judge(Path("swiglu.py"), text)
        tasks = list(zip(paths[::2], paths[1::2], strict=True))
        verdicts = [judge(kernel, kernel.read_text()) for kernel, _ in tasks]
        for (kernel, timing), verdict in zip(tasks, verdicts, strict=True):
            print(kernel.name)
            compare(kernel, timing, verdict)


if __name__ == "__main__":
    main()
