"""Prints a world for the simulation, fitted to recorded runs: fit.py RUN... > WORLD.ini

Only what a few runs can show is fitted. A run's best stands for its floor, and every strategy is
taken to remove the same share of every waste.
"""

import json
import math
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from statistics import mean, median, stdev

# The share of the gap that a rewrite closed means nothing where the gap is within the scatter.
LEAST_GAP = 0.1


def main(folders: list[str]) -> None:
    gaps, closed, scatter, noise, correct, compute_bound = [], [], [], [], [], []
    for folder in folders:
        address = Path(folder, "run.db").resolve().as_uri() + "?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            rows = database.execute("SELECT verdict, signature FROM candidates ORDER BY id")
            verdicts, signatures = zip(*rows, strict=True)
            steps = database.execute(
                "SELECT parent, candidate FROM steps WHERE kind < 2 AND state = 3"
            ).fetchall()
        judged = [json.loads(verdict) for verdict in verdicts]
        speed = {i: math.log(v["speedup"]) for i, v in enumerate(judged) if v["verdict"] == "ok"}
        best = max(speed.values())
        if best > speed[0] + 0.02:
            gaps.append(math.log(best - speed[0]))
        if profiled := [json.loads(signature) for signature in signatures if signature]:
            compute_bound.append(profiled[-1].get("sm", 0) > profiled[-1].get("dram", 0))
        correct += [child in speed for _, child in steps]
        for parent, child in steps:
            if child not in speed or parent not in speed:
                continue
            noise.append((speed[child] - math.log(judged[child]["speedup_low"])) / 1.96)
            if best - speed[parent] >= LEAST_GAP:
                closed.append((speed[child] - speed[parent]) / (best - speed[parent]))
            else:
                scatter.append(best - speed[child])
    if len(gaps) < 2 or not closed or not scatter:
        sys.exit(
            "fit.py: name two or more runs that gained, with rewrites near and far from the best"
        )
    # Laplace's rule, since no failure seen is not none possible.
    failure = (correct.count(False) + 1) / (len(correct) + 2)
    print(f"# Fitted by fit.py to {len(correct)} replies in {len(folders)} runs.")
    for key, value in {
        "gap": math.exp(mean(gaps)),
        "gap-spread": stdev(gaps),
        "compute-bound": mean(compute_bound or [0]),
        "own": max(mean(closed), 0),
        "others": max(mean(closed), 0),
        "restart": min(1 - mean(closed), 1),
        "scatter": math.sqrt(mean(x * x for x in scatter)),
        "failure": failure,
        "redesign-failure": failure,
        "repair": 1 - failure,
        "noise": median(noise),
    }.items():
        print(f"{key} = {value:.3g}")


if __name__ == "__main__":
    main(sys.argv[1:])
