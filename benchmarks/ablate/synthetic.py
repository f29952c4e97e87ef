"""Makes an ablation's folder whose runs end at the speed-ups given. Its figures are synthetic."""

import json
import math
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count, product
from pathlib import Path
from urllib.parse import quote

from benchmarks.report.synthetic import DEVICE, Search, make_run

SPEEDUP = "json_extract(verdict, '$.speedup')"


def stretch(run: Path, final: float) -> None:
    """Raises every speed-up to the power that takes the best to `final`."""
    with closing(sqlite3.connect(run / "run.db")) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        rows = database.execute(f"SELECT id, {SPEEDUP} FROM candidates WHERE {SPEEDUP}").fetchall()
        power = math.log(final) / math.log(max(speedup for _, speedup in rows))
        database.executemany(
            "UPDATE candidates SET verdict = json_set(verdict, '$.speedup', ?1,"
            " '$.speedup_low', ?1 / 1.01, '$.speedup_high', ?1 * 1.01) WHERE id = ?2",
            [(speedup**power, number) for number, speedup in rows],
        )


def gains(seed: int, steps: int) -> bool:
    search = Search(seed)
    for _ in range(steps):
        search.add_step()
    return bool(search.frontier[-1]["verdict"]["speedup"] > 1.1)


def make_ablation(
    template: Path,
    folder: Path,
    problems: Sequence[str],
    policies: Sequence[str],
    seeds: int,
    final: Callable[[str, str, int], float],
    budget: int = 20,
) -> Path:
    """`final(problem, policy, seed)` is a run's speed-up, which must be over 1."""
    file_name = {name: quote(name, safe="+=") for name in (*problems, *policies)}
    for name in problems:
        copy = folder / "copies/problems" / file_name[name]
        copy.mkdir(parents=True)
        shutil.copy(template / "problem/synthetic.c", copy / f"{name}.c")
    for name in policies:
        others = shutil.ignore_patterns("run.db*", "*.json", "problem", "best.c", "log.txt")
        shutil.copytree(template, folder / "copies/policies" / file_name[name], ignore=others)
    cells = product(problems, policies, range(1, seeds + 1))
    draws = (number for number in count() if gains(number, budget))
    for (problem, policy, seed), number in zip(cells, draws, strict=False):
        run = folder / f"{file_name[problem]}@{file_name[policy]}@{seed}"
        stretch(make_run(template, run, budget, number), final(problem, policy, seed))
    ledger = {
        "format": 1,
        "terms": {"model": "synthetic", "budget": str(budget), "width": "4"},
        "problems": {
            name: {"file": f"{name}.c", "device": DEVICE["name"], "copied": True}
            for name in problems
        },
        "policies": dict.fromkeys(policies, True),
        "latest": {"problems": problems, "policies": policies, "seed": "1", "seeds": seeds},
    }
    (folder / "ablation.json").write_text(json.dumps(ledger))
    return folder
