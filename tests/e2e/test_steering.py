"""Policies, hints and the user's own edits, on the CPU. Replies are scripted."""

import json
import math
import os
import signal
import sqlite3
import subprocess
import tarfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, lines
from test_search import CONTRACT, C, kernel, reply

RUN = "kband-runs/slow"


@pytest.fixture
def problem(kband):
    return kband.write("slow.c", CONTRACT + kernel(200))


def prompt(kband, step, run=RUN):
    return (kband.folder / run / f"exchange/{step:03}.prompt.md").read_text()


def answer(kband, step, text):
    kband.write(f"{RUN}/exchange/{step:03}.reply.md", text)


def test_the_model_chooses_among_the_policys_strategies_and_gets_the_hint(kband, problem):
    kband.write("config/kband/strategies/magic.ini", "target = none\ngoal = Use magic.")
    kband.write(
        "own.ini", "base = llm-choice\nstrategies = magic+tiling\ncounters = on\nrepairs = 1"
    )
    options = ("--model", "files", "--policy", "own.ini", "--width", 2, "--hint", "Mind {{n}}.")
    kband.run("optimize", problem, *options, env={"XDG_CONFIG_HOME": str(kband.folder / "config")})
    first = prompt(kband, 1)
    assert "## magic\n\nUse magic." in first and "## tiling" in first and "## fusion" not in first
    assert "Mind {{n}}." in first and "throughput_percent_of_peak" in first

    answer(kband, 1, reply(1, "missing").replace("work.\n", "work.\n// Strategy: `Magic`\n"))
    kband.run("resume", RUN, "--hint", "Mind the tail.")
    assert [step["strategy"] for step in kband.rows(RUN, "steps")] == ["magic", "free", "magic"]
    for waiting_and_repair in (prompt(kband, 2), prompt(kband, 3)):
        assert "Mind the tail." in waiting_and_repair and "Mind {{n}}." not in waiting_and_repair


def test_tune_only_asks_no_model_and_a_done_run_takes_edits(kband):
    problem = kband.write("slow.c", CONTRACT + kernel("K", plan=["tune K = 800, 100 for fusion"]))
    kband.write("own.ini", "base = tune-only\nstrategies = none")
    options = ("--model", "command", "--command", "false", "--policy", "own.ini", "--budget", 1)
    (tuned,) = kband.json("optimize", problem, *options)
    assert (tuned["state"], tuned["model_calls"], tuned["knob_trials"]) == ("done", 0, 1)

    best = kband.folder / tuned["best"]
    kept = best.read_text()
    best.write_text(kept.replace("-x[i]", "x[i] + 1"))
    rejected = kband.run("resume", RUN, "--add", best, "--json", status=(1,))
    assert "best.c: wrong: " in rejected.stderr and best.read_text() == kept
    assert json.loads(rejected.stdout) == tuned | {"judged": 2}
    assert "x[i] + 1" in kband.json("logs", RUN, "--step", 2)[0]["edit"]

    # The edit is in the store before any judge starts, so a run that fails then still has it.
    edit = kband.write("mine.c", CONTRACT + kernel(1))
    kband.run("resume", RUN, "--add", edit, "--launcher", "false", status=(3,))
    (kband.folder / edit).unlink()
    (added,) = kband.json("resume", RUN)
    assert (added["state"], added["steps"], added["model_calls"]) == ("done", 1, 0)
    assert "k < 1;" in best.read_text()
    assert kband.json("score", RUN)[-1]["correct"] == 0
    kband.run("report", RUN)
    assert "one run" in kband.run("resume", RUN, RUN, "--add", best, status=(2,)).stderr


def test_a_run_at_the_limit_says_why_it_stopped_and_can_be_overruled(kband):
    # So many declared bytes put any kernel at the floor.
    problem = kband.write("slow.c", CONTRACT + lines("bytes 1e9") + kernel(20))
    kband.write("own.ini", "patience = 1\nwidth = 1\nstrategies = tiling+redesign")
    kband.run("optimize", problem, "--model", "files", "--policy", "own.ini")
    # A CPU has no counters, so these stand in for a GPU's.
    with closing(sqlite3.connect(kband.folder / RUN / "run.db")) as database, database:
        database.execute("""UPDATE candidates SET signature = '{"dram": 88}'""")
    answer(kband, 1, reply(200))
    assert "stopped after 1 of 20 steps" in kband.run("resume", RUN).stdout
    (result,) = kband.json("resume", RUN)
    assert result["state"] == "done" and "DRAM at 88%" in result["stopped"]

    (result,) = kband.json("resume", RUN, "--budget", 21, "--width", 3)
    assert result["state"] == "waiting" and "stopped" not in result
    redesign = next(s["prompt"] for s in kband.rows(RUN, "steps") if s["strategy"] == "redesign")
    assert "The floor, estimated" in redesign and "{{" not in redesign


def test_an_older_folder_goes_on_as_it_began(kband):
    """It was made under `default` before policies had the keys for scaling, sharing or priors. One
    of its four requests has been answered, and it has no template for hints."""
    with tarfile.open(Path(__file__).parent / "format-1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            kband.write(member.name, archive.extractfile(member).read())
    kband.run("report", "old")
    (result,) = kband.json("resume", "old", "--width", 5, "--hint", "Mind the tail.")
    assert (result["state"], result["model_calls"]) == ("waiting", 1)
    *earlier, step = kband.rows("old", "steps")
    arms = json.loads(step["decision"])[0]["arms"]
    assert (step["id"], step["strategy"], len(arms)) == (6, "reordering", 6)
    assert arms["tiling"]["mean"] == pytest.approx((0.5 + earlier[0]["reward"]) / 2)
    assert arms["layout"]["score"] == pytest.approx(0.5 + 2 * math.sqrt(math.log(5)))
    assert "Mind the tail." in prompt(kband, 6, "old")
    assert "priors.json" not in os.listdir(kband.folder / "old")


def descendants(pid):
    found = []
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, children.read_text().split())
    return found + [lower for child in found for lower in descendants(child)]


def test_a_kernel_that_is_always_killed_for_its_memory_has_crashed(kband, problem):
    hungry = C.kernel(
        "const float *x, float *y, int n",
        "EACH(i, sizeof heap / 4096) heap[i * 4096] = 1; for (;;) heap[0]++;",
        before="static volatile char heap[64 << 20];",
    )
    kband.run("optimize", problem, "--model", "files", "--budget", 2, "--width", 1)
    answer(kband, 1, f"```c\n{hungry}```")
    with kband.start("resume", RUN) as process:
        # As the kernel does when a machine runs out of memory.
        while process.poll() is None:
            for pid in descendants(process.pid):
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{pid}/status").read_text()
                    is_large = int(status.split("RssAnon:")[1].split()[0]) > 60 << 10
                    if is_large and "kband-runner" in status:
                        os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)
        assert process.returncode == 0, process.stderr.read()
    assert "`crash`" in prompt(kband, 2) and "too much memory" in prompt(kband, 2)


def test_the_simulation_is_paired_and_ranks_a_search_over_none():
    program = PROGRAM.with_name("kband-simulate")
    if not program.exists():
        pytest.skip("the simulation is built only in the source tree")
    policies = ("best-of-n", "best-of-n,repairs=0", "default")
    options = [f"--policy={policy}" for policy in policies]
    world = ROOT / "benchmarks/policy/worlds/gradual.ini"
    text = subprocess.check_output([program, "--users=4", *options, world], text=True)
    *_, same, better = (line.split() for line in text.splitlines())
    assert text.startswith("SIMULATION") and same[6] == "(1.000-1.000)"
    assert float(better[6].strip("()").split("-")[0]) > 1
