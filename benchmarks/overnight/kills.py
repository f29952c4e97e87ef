"""Kills kband, or fills its disk, at random moments, and checks that nothing is lost.

Usage: python -m benchmarks.overnight.kills [--kills 200] [--fills 20] [--seed 1]
Replies are scripted. Filling a disk needs the right to mount a tmpfs.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.overnight.night import (
    MODEL,
    REPLY_USD,
    Night,
    fenced,
    kernel,
    night_in,
    problem_of,
    scratch_folder,
    wait_until,
)
from tests.e2e.model_server import ModelServer

BUDGET, RUNS_AT_ONCE, LONGEST_WAIT_S = 6, 2, 1.5


def answer(number: int) -> str:
    draw = random.Random(number)
    time.sleep(draw.uniform(0, 0.3))
    return fenced(kernel(draw.choice([20, 100, 400]), number))


class Batch:
    """A few runs, and what was seen of them each time that kband had stopped."""

    def __init__(self, night: Night, first: int, queued: bool) -> None:
        self.night, self.first, self.queued = night, first, queued
        problems = night.problems(RUNS_AT_ONCE, first)
        options = (*MODEL, "--budget", BUDGET, "--max-cost", 100)
        self.runs = [run["run"] for run in night.json("submit", *problems, *options)]
        if not queued:
            night.run("cancel", *self.runs)
        self.replies: list[dict[int, str]] = [{} for _ in self.runs]
        self.cut_off = [0 for _ in self.runs]

    def start(self) -> subprocess.Popen[str]:
        arguments = ("daemon", "--until-empty") if self.queued else ("resume", *self.runs)
        return self.night.start(*arguments)

    def audit(self) -> bool:
        """Whether every run is done."""
        night = self.night
        wait_until(lambda: not night.processes(), "no process is left over", 30)
        for index, run in enumerate(self.runs):
            assert night.query(run, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
            steps = night.query(run, "SELECT id, state, reply FROM steps")
            stored = {step["id"]: step["reply"] for step in steps if step["state"]}
            assert self.replies[index].items() <= stored.items(), "a stored reply was lost"
            self.replies[index] = stored
            self.cut_off[index] += len(steps) - len(stored)
        return all(run["state"] == "done" for run in night.json("status", *self.runs))

    def move(self) -> None:
        if not self.queued:
            for index, run in enumerate(self.runs):
                self.runs[index] = run.rstrip("~") if run.endswith("~") else run + "~"
                (self.night.folder / run).rename(self.night.folder / self.runs[index])

    def check_the_end(self) -> None:
        night = self.night
        asked = Counter(map(problem_of, night.server.requests))
        for index, summary in enumerate(night.json("status", *self.runs)):
            run, requests = summary["run"], asked[self.first + index]
            assert summary["state"] == "done", summary
            assert BUDGET <= requests <= BUDGET + self.cut_off[index], "a reply was asked for again"
            assert summary["spent_usd"] >= requests * REPLY_USD - 1e-9, "a request went uncounted"
            steps = night.query(run, "SELECT * FROM steps")
            assert [step["state"] for step in steps] == [3] * BUDGET
            assert sorted(step["candidate"] for step in steps) == list(range(1, BUDGET + 1))
            for pulls, step in enumerate(steps):
                arms = [arm for c in json.loads(step["decision"]) for arm in c["arms"].values()]
                assert sum(arm["visits"] - 1 for arm in arms) <= pulls, "a pull counted twice"
            verdicts = [row["verdict"] for row in night.query(run, "SELECT * FROM candidates")]
            assert [json.loads(v)["verdict"] for v in verdicts] == ["ok"] * (BUDGET + 1), verdicts


def kill_some(night: Night, agent: subprocess.Popen[str], draw: random.Random) -> Counter[str]:
    """Goes on until the agent is killed or ends."""
    killed: Counter[str] = Counter()
    while True:
        with suppress(subprocess.TimeoutExpired):
            agent.wait(draw.uniform(0, LONGEST_WAIT_S))
            return killed
        kind = draw.choice(["agent", "judge", "runner"])
        victims = [agent.pid] if kind == "agent" else night.processes(f"kband-{kind}")
        with suppress(ProcessLookupError, IndexError):
            os.kill(draw.choice(victims), signal.SIGKILL)
            killed[kind] += 1


@contextmanager
def full_disk(folder: Path) -> Iterator[None]:
    ballast = folder / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        ballast.unlink()


def fill_once(night: Night, agent: subprocess.Popen[str], draw: random.Random) -> Counter[str]:
    with suppress(subprocess.TimeoutExpired):
        agent.wait(draw.uniform(0, LONGEST_WAIT_S))
        return Counter()
    with full_disk(night.folder):
        assert agent.wait(120) in (0, 3), night.printed()
    return Counter(["full disk"])


@contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def trouble(folder: Path, times: int, seed: int, fill: bool = False) -> Counter[str]:
    """Runs go through the daemon and through `resume` by turns, until there was enough trouble."""
    draw = random.Random(seed)
    counts: Counter[str] = Counter()
    with night_in(folder, ModelServer(answer)) as night:
        batches = 0
        while counts.total() < times:
            batch = Batch(night, batches * RUNS_AT_ONCE, queued=(batches + seed) % 2 == 1)
            while not batch.audit() and counts.total() < times:
                batch.move()
                counts += (fill_once if fill else kill_some)(night, batch.start(), draw)
            assert batch.start().wait(600) == 0, night.printed()
            batch.audit()
            batch.check_the_end()
            batches += 1
    return counts + Counter({"runs ended": batches * RUNS_AT_ONCE})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--fills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with scratch_folder() as folder:
        print("Every check held after:", dict(trouble(folder, options.kills, options.seed)))
    if options.fills:
        with scratch_folder() as folder, small_disk(folder):
            print("And after:", dict(trouble(folder, options.fills, options.seed, fill=True)))


if __name__ == "__main__":
    main()
