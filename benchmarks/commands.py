"""Times every command on a small and a large C project, on the CPU.

Usage: python3 -m benchmarks.commands
Replies are scripted and come at once, so the times are kband's own.
"""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.mcp_time import ask
from benchmarks.overnight.night import MODEL, Night, fenced, night_in, scratch_folder
from tests.e2e.model_server import ModelServer


@dataclass(frozen=True)
class Size:
    elements: int
    other_functions: int
    replies: int


SIZES = {"small": Size(1 << 14, 2, 4), "large": Size(1 << 22, 1000, 20)}

HEAD = "void blend(const float *a, const float *b, float *y, int n)\n"
SLOW = "{\n    for (int i = 0; i < n; i++)\n        y[i] = exp(a[i] * 0.0) * a[i] + b[i];\n}\n"
FAST = "{\n    for (int i = 0; i < n; i++)\n        y[i] = a[i] + b[i];\n}\n"
OTHER = "int step_{0}(int x)\n{{\n    return x % 7 ? x * {0} + 1 : x / 7;\n}}\n"
MAIN = """int main(void)
{{
    int n = {elements};
    float *a = malloc(n * sizeof(float)), *b = malloc(n * sizeof(float));
    float *y = malloc(n * sizeof(float));
    for (int i = 0; i < n; i++)
        a[i] = b[i] = rand() % 9;
    blend(a, b, y, n);
    return y[7] != 2 * a[7];
}}
"""
GATE = "// kband: gate build cc program.c -lm\n// kband: gate test ./a.out\n"
PROBLEM, RUN = "blend.kband.c", "kband-runs/blend"


def answer(number: int) -> str:
    return fenced(f"// kband: call blend(a, b, y, n)\n// reply {number}\n{HEAD}{FAST}")


def write_program(night: Night, size: Size) -> None:
    others = "".join(map(OTHER.format, range(size.other_functions)))
    head = "#include <math.h>\n#include <stdlib.h>\n"
    text = head + others + HEAD + SLOW + MAIN.format(elements=size.elements)
    (night.folder / "program.c").write_text(text)


def commands(night: Night, size: Size) -> Iterator[tuple[str, tuple[object, ...]]]:
    search = (*MODEL, "--budget", size.replies)
    yield "doctor", ("doctor",)
    yield "manual", ("manual",)
    yield "completion", ("completion", "bash")
    yield "init", ("init", "program.c", "--kernel", "blend")
    yield "judge", ("judge", PROBLEM)
    yield "profile", ("profile", PROBLEM)
    yield "optimize", ("optimize", PROBLEM, *search)
    yield "resume, one more reply", ("resume", RUN, "--budget", size.replies + 1)
    yield "export, source", ("export", RUN, "--format", "source")
    yield "export, patch", ("export", RUN, "--format", "patch")
    with (night.folder / PROBLEM).open("a") as problem:
        problem.write(GATE)
    yield "gate", ("gate", RUN)
    for reader in "report", "score", "status", "logs":
        yield reader, (reader, RUN)
    yield "submit", ("submit", PROBLEM, *search, "--out", "night")
    yield "cancel", ("cancel", "night/blend")
    night.run("submit", "night/blend")
    yield "daemon", ("daemon", "--until-empty")
    yield "ablate, two runs", ("ablate", PROBLEM, *search, "--seeds", 1)


def time_mcp(night: Night) -> float:
    began = time.perf_counter()
    with night.start("mcp", stdin=subprocess.PIPE, output=subprocess.PIPE) as server:
        ask(server, "initialize", protocolVersion="2025-11-25")
        result = ask(server, "tools/call", name="judge", arguments={"problem": PROBLEM})
        assert result["structuredContent"]["verdict"] == "ok", result
        return time.perf_counter() - began


def measure(size: Size) -> dict[str, float]:
    times = {}
    with scratch_folder() as folder, night_in(folder, ModelServer(answer)) as night:
        write_program(night, size)
        night.run("judge", *night.problems(1))  # Measures the ceilings, which happens once.
        for name, arguments in commands(night, size):
            began = time.perf_counter()
            night.run(*arguments)
            times[name] = time.perf_counter() - began
        times["mcp, to its first verdict"] = time_mcp(night)
    return times


def main() -> None:
    columns = [measure(size) for size in SIZES.values()]
    print(f"{'seconds':28}", *(f"{name:>7}" for name in SIZES))
    for name in columns[0]:
        print(f"{name:28}", *(f"{column[name]:7.2f}" for column in columns))


if __name__ == "__main__":
    main()
