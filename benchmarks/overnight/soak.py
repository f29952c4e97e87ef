"""Queues many CPU problems against a scripted model that fails a fifth of its requests.

Usage: python -m benchmarks.overnight.soak [--problems 500] [--seed 1]
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

from benchmarks.overnight.night import (
    MODEL,
    REPLY_USD,
    cpu_seconds,
    fenced,
    kernel,
    night_in,
    problem_of,
    scratch_folder,
    wait_until,
)
from tests.e2e.model_server import OUTPUT_TOKENS, Json, ModelServer, Raw, stream

BUDGET, IDLE_S = 3, 30
# The prompt is reckoned at its dearest, so this buys fewer replies than the budget.
TIGHT_CAP_USD, LOOSE_CAP_USD = 0.016, 0.05


def error(**members: object) -> str:
    return json.dumps({"error": members})


DRAFT: Json = {"choices": [{"delta": {"content": "Here"}}]}
FAULTS = [
    Raw(0),
    Raw(408),
    Raw(409),
    Raw(402, error(code=402, message="budget in flight"), (("Retry-After", "1"),)),
    Raw(429, error(type="rate_limit_error"), (("retry-after-ms", "200"),)),
    Raw(429, f"[{error(code=429, status='RESOURCE_EXHAUSTED')}]"),
    Raw(400, error(message="try again"), (("x-should-retry", "true"),)),
    Raw(500, error(type="api_error")),
    Raw(502, "<html>Bad gateway</html>"),
    Raw(529, error(type="overloaded_error")),
    Raw(200, error(code=502, message="upstream failed")),
    Raw(200, ": keep-alive\n\n"),
    Raw(200, stream([DRAFT])),
    Raw(200, stream([DRAFT]) + "data: {oops\n\n"),
    Raw(200, stream([DRAFT, {"error": {"type": "overloaded_error"}}])),
    Raw(200, stream([DRAFT, {"choices": [{"finish_reason": "insufficient_system_resource"}]}])),
]


class Flaky:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.answered: list[int] = []

    def __call__(self, number: int) -> str | Raw:
        draw = random.Random(f"{self.seed} {number}")
        if draw.random() < 0.2:
            return draw.choice(FAULTS)
        self.answered.append(number)
        return fenced(kernel(draw.choice([50, 400, 400, 400, 800]), number))


def resident_mb(pid: int, measure: str = "VmRSS") -> float:
    return int(re.findall(rf"{measure}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1e3


def cap_of(number: int) -> float:
    return TIGHT_CAP_USD if number % 4 == 0 else LOOSE_CAP_USD


def soak(folder: Path, count: int, seed: int, idle_s: float = 0) -> Json:
    model = Flaky(seed)
    with night_in(folder, ModelServer(model)) as night:
        options = (*MODEL, "--budget", BUDGET, "--max-tokens", OUTPUT_TOKENS)
        for number, problem in enumerate(night.problems(count)):
            night.run("submit", problem, *options, "--max-cost", cap_of(number))
        queue_cap_usd = count * BUDGET * REPLY_USD * 1.25 + LOOSE_CAP_USD
        began = time.monotonic()
        daemon = night.start("daemon", "--max-cost", f"{queue_cap_usd:.2f}")
        memory: dict[int, tuple[float, int]] = {}

        def is_over() -> bool:
            ended = sum(len(list(night.home.glob(f"queue/{t}/*"))) for t in ("ended", "held"))
            descriptors = len(list(Path(f"/proc/{daemon.pid}/fd").iterdir()))
            memory.setdefault(ended * 10 // count, (round(resident_mb(daemon.pid), 1), descriptors))
            time.sleep(0.2)
            return ended == count

        wait_until(is_over, "every run has ended", 60 + 20 * count)
        figures: Json = {"wall_s": round(time.monotonic() - began)}
        runs = night.json("status")
        assert [run["state"] for run in runs] == ["done"] * count, runs
        billed = Counter(problem_of(night.server.requests[number]) for number in model.answered)
        for number, run in enumerate(runs):
            assert run["model_calls"] == run["judged"] == billed[number] <= BUDGET, run
            assert billed[number] * REPLY_USD - 1e-9 <= run["spent_usd"] <= cap_of(number), run
            assert run["model_calls"] == BUDGET or "cost cap" in run["note"], run
        figures |= {
            "requests": len(night.server.requests),
            "failed": len(night.server.requests) - len(model.answered),
            "runs_ended_by_their_cap": sum("note" in run for run in runs),
            "replies_usd": round(len(model.answered) * REPLY_USD, 3),
            "spent_usd": round(sum(run["spent_usd"] for run in runs), 3),
            "queue_cap_usd": round(queue_cap_usd, 2),
            "peak_mb": resident_mb(daemon.pid, "VmHWM"),
            "mb_and_descriptors_at_each_tenth": [at for tenth, at in memory.items() if tenth],
        }
        assert figures["spent_usd"] <= queue_cap_usd
        if idle_s:
            wait_until(lambda: night.processes() == [daemon.pid], "the judge has left")
            before = cpu_seconds(daemon.pid)
            time.sleep(idle_s)
            figures[f"cpu_s_in_{idle_s}_idle_s"] = cpu_seconds(daemon.pid) - before
        daemon.terminate()
        assert daemon.wait(60) == 0
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with scratch_folder() as folder:
        figures = soak(folder, options.problems, options.seed, IDLE_S)
    print(f"All {options.problems} runs are done, and every cap was kept. Replies were scripted.")
    for name, value in figures.items():
        print(f"{name}: {value}")


if __name__ == "__main__":
    main()
