"""`status` over many runs, and a search and a `resume` over many candidates.

Usage: python -m benchmarks.overnight.scale [--runs 500] [--candidates 2000]
Replies are scripted, and every one is really judged on the CPU.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import time

from benchmarks.overnight.night import (
    MODEL,
    Night,
    cpu_seconds,
    fenced,
    kernel,
    night_in,
    scratch_folder,
)
from tests.e2e.model_server import ModelServer

PARTS, REPEATS = 4, 9


def answer(number: int) -> str:
    return fenced(kernel(random.Random(number).randrange(300, 900), number))


def time_status(night: Night, what: str, count: int, *folders: object) -> None:
    times = []
    for _ in range(REPEATS):
        began = time.monotonic()
        out, _ = night.run("status", "--json", *folders)
        times.append(time.monotonic() - began)
        assert len(out.splitlines()) == count
    print(
        f"status over {count} {what}: {statistics.median(times):.3f} s, {max(times):.3f} at worst"
    )


def many_runs(night: Night, count: int) -> None:
    night.run("submit", *night.problems(count), *MODEL)
    time_status(night, "queued runs", count)
    (done,) = night.json("optimize", "p0.c", *MODEL)
    copies = [night.folder / f"done/{number}" for number in range(count)]
    for copy in copies:
        shutil.copytree(night.folder / done["run"], copy)
    time_status(night, "finished runs of 20 steps", count, *copies)


def many_candidates(night: Night, count: int) -> None:
    options = (*MODEL, "--budget", count, "--out", "long")
    agent = night.start("optimize", *night.problems(1), *options, output=subprocess.PIPE)
    steps, spent_s, part = 0, 0.0, count // PARTS
    for line in agent.stderr or ():
        steps += line.startswith("  step")
        if line.startswith("  step") and steps % part == 0:
            before_s, spent_s = spent_s, cpu_seconds(agent.pid)
            each_ms = 1e3 * (spent_s - before_s) / part
            print(f"steps up to {steps}: {each_ms:.1f} ms of the agent's CPU time each")
    assert agent.wait() == 0
    size_mb = (night.folder / "long/p0/run.db").stat().st_size / 1e6

    began = time.monotonic()
    agent = night.start("resume", "long/p0", "--budget", count + 1, output=subprocess.PIPE)
    first_s = next(time.monotonic() - began for line in agent.stderr or () if "  step" in line)
    agent.communicate()
    print(f"resume on {count} candidates ({size_mb:.0f} MB): a new verdict after {first_s:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--candidates", type=int, default=2000)
    options = parser.parse_args()
    with scratch_folder() as folder, night_in(folder, ModelServer(answer)) as night:
        many_runs(night, options.runs)
        many_candidates(night, options.candidates)


if __name__ == "__main__":
    main()
