"""How well the daemon overlaps model calls, compiling and timing. The model is a replay.

Usage: python -m benchmarks.overnight.overlap [--device cpu] [OPTION OF THE DAEMON...]
"""

import argparse
import math
import re
import time

from benchmarks.overnight.night import MODEL, ROOT, Night, fenced, kernel, night_in, scratch_folder
from tests.e2e.model_server import ModelServer

SWIGLU = (ROOT / "benchmarks/judge/swiglu.cu").read_text()
WIDTH = 4


def cuda_candidate(serial: int) -> str:
    code = re.sub(r"// kband: (case|check|in|out) .*\n", "", SWIGLU)
    return code.replace("#define STRIDE 1", f"#define STRIDE {2 * serial + 3}")


def cuda_problems(night: Night, count: int) -> list[str]:
    """Each differs, so that each has to be vetted and has buffers of its own."""
    names = [f"swiglu{number}.cu" for number in range(count)]
    for number, name in enumerate(names):
        text = SWIGLU.replace("rows=8192", f"rows={8192 + number}")
        (night.folder / name).write_text(f"{text}// Problem {number}.\n")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--problems", type=int, default=16)
    parser.add_argument("--budget", type=int, default=20)
    parser.add_argument("--delay", type=float, default=2, help="seconds for each reply")
    options, for_daemon = parser.parse_known_args()
    on_cpu = options.device == "cpu"

    def answer(number: int) -> str:
        time.sleep(options.delay)
        return fenced(kernel(200, number + 1) if on_cpu else cuda_candidate(number))

    with scratch_folder() as folder, night_in(folder, ModelServer(answer)) as night:
        count = options.problems
        problems = night.problems(count) if on_cpu else cuda_problems(night, count)
        # A device's ceilings are measured once in its life, and so not in the night.
        night.run("judge", problems[0], "--device", options.device)
        night.run("submit", *problems, *MODEL, "--budget", options.budget, "--width", WIDTH)
        began = time.monotonic()
        _, told = night.run("daemon", "--until-empty", "--device", options.device, *for_daemon)
        wall_s = time.monotonic() - began
        runs = night.json("status")
        assert all(run["state"] == "done" for run in runs), told
        verdicts = "SELECT verdict FROM candidates WHERE id > 0"
        judged = [row["verdict"] for run in runs for row in night.query(run["run"], verdicts)]

    device_s = float(re.findall(r"devices busy for ([\d.]+) s", told)[-1])
    chain_s = math.ceil(max(run["model_calls"] for run in runs) / WIDTH) * options.delay
    right = sum('"verdict":"ok"' in verdict for verdict in judged)
    print(f"A replay: {count} runs on {re.findall(r' on (.*): policy', told)[0]}")
    print(f"Replies, each after {options.delay:g} s: {len(judged)}, of which {right} were right")
    print(f"The night:              {wall_s:6.1f} s")
    print(f"The device's own work:  {device_s:6.1f} s (while a judge held it)")
    print(f"Longest chain of calls: {chain_s:6.1f} s ({WIDTH} at a time)")
    print(f"Ratio:                  {wall_s / max(device_s, chain_s):6.2f}")


if __name__ == "__main__":
    main()
