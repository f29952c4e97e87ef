"""Times `kband report`, and its page in Chromium, on synthetic runs.

Usage, from the repository's root: python3 -m benchmarks.report.measure build/kband
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.report.browser import CHROMIUM, Browser
from benchmarks.report.synthetic import make_run, make_template

REPEATS = 5
NIGHTS = ((1, 2000), (500, 4), (500, 20))  # Runs, and the attempts in each.


def seconds(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def measure_once(program: Path, runs: Path, page: Path, browser: Browser) -> dict[str, float]:
    command = [program, "report", runs, "--out", page]
    times = {"write": seconds(subprocess.check_output, command)}
    times["open the page"] = seconds(browser.open, page)
    if browser.texts(".runs"):
        times["open a run"] = seconds(browser.click, ".runs a", ".advice")
    times["open an attempt"] = seconds(browser.click, "summary", ".attempt")
    return times


def measure(program: Path, template: Path, browser: Browser, count: int, attempts: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs, page = Path(folder, "runs"), Path(folder, "report.html")
        for seed in range(count):
            make_run(template, runs / f"synthetic-{seed}", attempts, seed)
        os.sync()
        rounds = [measure_once(program, runs, page, browser) for _ in range(REPEATS)]
        stored = sum(path.stat().st_size for path in runs.glob("*/run.db"))
        sizes = f"{stored / 1e6:.0f} MB of databases, a page of {page.stat().st_size / 1e6:.0f} MB"
    print(f"{count} × {attempts} attempts (synthetic): {sizes}")
    for name in rounds[0]:
        times = [each[name] for each in rounds]
        print(f"  {name:16} {statistics.median(times):.2f} s ({min(times):.2f}–{max(times):.2f})")


def main() -> None:
    if len(sys.argv) != 2 or not CHROMIUM:
        sys.exit(__doc__ if CHROMIUM else "This needs `chromium` on the PATH.")
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KBAND_HOME"] = folder
        template = make_template(program, Path(folder))
        with closing(Browser(Path(folder, "profile"))) as browser:
            for count, attempts in NIGHTS:
                measure(program, template, browser, count, attempts)


if __name__ == "__main__":
    main()
