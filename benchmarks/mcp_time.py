"""Times a `judge` call to a warm `kband mcp` beside `kband judge`, in alternation.

Usage: python3 benchmarks/mcp_time.py build/kband PROBLEM
Each turn judges the problem's kernel with a new comment, so that it is compiled anew.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TURNS = 11


def ask(server: subprocess.Popen[str], method: str, **params: Any) -> Any:
    assert server.stdin and server.stdout
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def measure(program: str, problem: str, candidate: Path) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {"kband mcp, warm": [], "kband judge": []}
    command = [program, "mcp"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        ask(server, "initialize", protocolVersion="2025-11-25")
        ask(server, "tools/call", name="judge", arguments={"problem": problem})
        arguments = {"problem": problem, "candidate": str(candidate)}
        comment = "#" if candidate.suffix == ".py" else "//"
        for turn in range(TURNS):
            candidate.write_text(f"{Path(problem).read_text()}\n{comment} {turn}\n")
            began = time.perf_counter()
            result = ask(server, "tools/call", name="judge", arguments=arguments)
            between = time.perf_counter()
            subprocess.check_output([program, "judge", problem, candidate])
            times["kband judge"].append(time.perf_counter() - between)
            times["kband mcp, warm"].append(between - began)
            assert result["structuredContent"]["verdict"] == "ok", result
    return times


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    program, problem = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        times = measure(program, problem, Path(folder, "kernel" + Path(problem).suffix))
    for name, each in times.items():
        print(f"{name:16} {statistics.median(each):.2f} s ({min(each):.2f}–{max(each):.2f})")


if __name__ == "__main__":
    main()
