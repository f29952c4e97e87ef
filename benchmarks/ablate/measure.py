"""Times `kband ablate FOLDER` on 1,000 finished, synthetic runs.

Usage, from the repository's root: python3 -m benchmarks.ablate.measure build/kband
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.ablate.synthetic import make_ablation
from benchmarks.report.measure import REPEATS, seconds
from benchmarks.report.synthetic import make_template

PROBLEMS = [f"problem-{number}" for number in range(20)]
POLICIES = [f"policy-{number}" for number in range(10)]
SEEDS = 5


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program, draw = Path(sys.argv[1]).resolve(), random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        os.environ["KBAND_HOME"] = name
        folder = Path(name)
        template = make_template(program, folder)
        runs = folder / "ablation"
        make_ablation(template, runs, PROBLEMS, POLICIES, SEEDS, lambda *_: draw.uniform(1.1, 4))
        os.sync()
        command = [program, "ablate", runs, "--csv", folder / "a.csv", "--page", folder / "a.html"]
        times = [seconds(subprocess.check_output, command) for _ in range(REPEATS)]
    print(
        f"{len(PROBLEMS)} problems × {len(POLICIES)} policies × {SEEDS} seeds (synthetic): "
        f"{statistics.median(times):.2f} s ({min(times):.2f}–{max(times):.2f})"
    )


if __name__ == "__main__":
    main()
