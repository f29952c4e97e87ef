"""Makes run folders of any size from a seed. Every figure in them is synthetic.

The texts are the replies in ../rewrites with their numbers redrawn, so that they are as long as
real ones and compress no better.
"""

import json
import math
import random
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

Row = dict[str, Any]

BENCHMARKS = Path(__file__).resolve().parents[1]
REPLIES = [path.read_text() for path in sorted(BENCHMARKS.glob("rewrites/*-*.md"))]
TARGETS = {"tiling": "l2", "vectorization": "dram", "fusion": "dram"}
TARGETS |= {"pipeline": "sm", "reordering": "sm", "layout": "dram"}
CLUSTERS = 3
SIZES = (1 << 24, 1 << 20)
DEVICE = {"name": "Synthetic GPU", "ceilings": {"memory_gb_s": 3000, "f32_tflops": 60}}
CONTRACT = [*(f"case n={n}" for n in SIZES), "in x f32[n]", "out y f32[n]", "flops 40 * n"]
START = """// kband: call negate(x, y, n)
void negate(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = -x[i];
}
"""


def problem(contract: list[str]) -> str:
    return "".join(f"// kband: {line}\n" for line in contract) + START


def make_template(program: Path, folder: Path) -> Path:
    """An empty run. kband makes it, so that its format is the present one."""
    (folder / "synthetic.c").write_text(problem(["case n=4096", "in x f32[n]", "out y f32[n]"]))
    command = [str(program), "optimize", "synthetic.c", "--budget=0", "--model=none", "--out=."]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    run = folder / "synthetic"
    (run / "strategies/redesign.ini").unlink()
    (run / "problem/synthetic.c").write_text(problem(CONTRACT))
    execute(run, "DELETE FROM candidates")
    execute(run, "UPDATE run SET model = 'synthetic', device = ?", json.dumps(DEVICE))
    return run


def execute(run: Path, statement: str, *values: Any) -> None:
    with closing(sqlite3.connect(run / "run.db")) as database, database:
        database.execute(statement, values)


def figures(speedup: float, n: float) -> Row:
    floor_us = 8 * n / 3e6
    times = {"floor_us": floor_us, "baseline_us": 5 * floor_us, "time_us": 5 * floor_us / speedup}
    return times | {
        "speedup": speedup,
        "speedup_low": speedup / 1.01,
        "speedup_high": speedup * 1.01,
    }


def right_verdict(draw: random.Random, speedup: float) -> Row:
    skew = speedup ** draw.uniform(0, 0.1)
    resources = {"registers": draw.randrange(24, 128), "block_size": draw.choice((128, 256, 512))}
    resources |= {"shared_bytes": draw.choice((0, 4096, 16384))}
    cases = [
        figures(ratio, n)
        | resources
        | {"shape": f"n={n}", "occupancy": draw.choice((0.25, 0.5, 1))}
        | {"samples_us": [round(draw.uniform(100, 200), 3) for _ in range(9)]}
        for n, ratio in zip(SIZES, (speedup * skew, speedup / skew), strict=True)
    ]
    findings = {"verdict": "ok", "message": "", "error": draw.random() / 2, "cases": cases}
    return findings | figures(speedup, math.sqrt(math.prod(SIZES)))


class Search:
    """Rows that look like a search's: fast parents are favoured, and gains shrink."""

    def __init__(self, seed: int) -> None:
        self.draw = random.Random(seed)
        self.limit = self.draw.uniform(1.1, 5)
        self.candidates: list[Row] = []
        self.steps: list[Row] = []
        self.frontier: list[Row] = []
        self.add_candidate(-1, START, right_verdict(self.draw, 1))
        self.profiled = self.frontier * CLUSTERS

    def add_candidate(self, parent: int, source: str, verdict: Row) -> Row:
        speedup = verdict.get("speedup", 0)
        row = {"id": len(self.candidates), "parent": parent, "source": source, "verdict": verdict}
        row["cluster"] = min(int(CLUSTERS * speedup / self.limit), CLUSTERS - 1)
        row["promoted"] = not self.frontier or speedup > self.frontier[-1]["verdict"]["speedup"]
        row["signature"] = {unit: self.draw.uniform(10, 85) for unit in ("sm", "dram", "l2")}
        self.candidates.append(row)
        if speedup:
            self.frontier.append(row)
            self.frontier.sort(key=lambda member: member["verdict"]["speedup"])
        return row

    def decide(self) -> list[Row]:
        if len(self.steps) % 10 == 9:
            self.profiled = self.draw.choices(self.frontier, k=CLUSTERS)
        decision = []
        for cluster, member in enumerate(self.profiled):
            arms = {
                name: {"open": name == "tiling" or member["signature"][target] < 75, "visits": 1}
                | {"mean": self.draw.random(), "score": self.draw.uniform(1, 3)}
                for name, target in TARGETS.items()
            }
            decision.append({"cluster": cluster, "profiled": member["id"], "arms": arms})
        return decision

    def add_step(self) -> None:
        draw, decision = self.draw, self.decide()
        parent = self.frontier[int(len(self.frontier) * draw.random() ** 0.3)]
        arms = decision[parent["cluster"]]["arms"]
        before = parent["verdict"]["speedup"]
        after = (before + (self.limit - before) * draw.random() ** 3 / 2) * draw.uniform(0.85, 1)
        verdict = right_verdict(draw, after)
        if draw.random() < 0.2:
            kind = draw.choice(("compile_error", "wrong", "crash"))
            verdict, after = {"verdict": kind, "message": f"A synthetic {kind}."}, before
        reply = re.sub(r"\b\d\d+", lambda _: str(draw.randrange(999)), draw.choice(REPLIES))
        child = self.add_candidate(parent["id"], reply.split("```")[1].partition("\n")[2], verdict)
        prompt = f"Synthetic prompt {child['id']}\n\n```\n{parent['source']}```\n"
        self.steps.append(
            {"id": child["id"], "state": 3, "kind": 0, "repairs": 0, "decision": decision}
            | {"strategy": draw.choice([name for name, arm in arms.items() if arm["open"]])}
            | {"cluster": parent["cluster"], "parent": parent["id"], "candidate": child["id"]}
            | {"prompt": prompt, "reply": reply, "reward": max(0, 1 - before / after)}
            | {"input_tokens": len(prompt) // 3, "output_tokens": len(reply) // 3}
            | {"cost_usd": len(reply) / 1e5}
        )


def make_run(template: Path, run: Path, steps: int, seed: int) -> Path:
    search = Search(seed)
    for _ in range(steps):
        search.add_step()
    clusterings = [
        {"id": number, "pulls": pulls}
        | {"assignment": {row["id"]: row["cluster"] for row in search.candidates[:pulls]}}
        for number, pulls in enumerate(range(2 * CLUSTERS, steps, 10))
    ]
    tables = {"candidates": search.candidates, "steps": search.steps, "clusterings": clusterings}
    shutil.copytree(template, run)
    with closing(sqlite3.connect(run / "run.db")) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("UPDATE run SET budget = ?", (steps,))
        for table, rows in tables.items():
            for row in rows:
                values = [json.dumps(v) if isinstance(v, dict | list) else v for v in row.values()]
                slots = ", ".join("?" * len(row))
                database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({slots})", values)
    return run
