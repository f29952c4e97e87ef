"""Times each CUDA problem's rival with PyTorch's own timer, eager and compiled.

Usage: python benchmarks/torch_times.py [--eager] benchmarks/cuda/*.cu
"""

import argparse
import json
import math
import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from triton.testing import do_bench

RIVALS = Path(__file__).parent / "rivals"
TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "i64": torch.int64,
    "i32": torch.int32,
}

Operator = Callable[..., Any]
Values = dict[str, Any]


def directives(path: Path, keyword: str, pattern: str) -> list[Any]:
    return re.findall(rf"^(?://|#) kband: {keyword} {pattern}$", path.read_text(), re.MULTILINE)


def evaluate(expression: str, values: Values) -> Any:
    """The problems' expressions read the same in Python, except that `/` keeps a fraction."""
    return eval(expression, {"sqrt": math.sqrt}, values)


def draw(dims: list[int], dtype: torch.dtype, data: str, values: Values) -> Tensor:
    """Draws the kinds of data that the problems' cases use, much as the judge does."""
    law, arguments = "normal", (0, 1)
    if given := re.match(r"(\w+)\((.*)\)", data):
        law, arguments = given[1], evaluate(given[2] + ",", values)
    unit, length = torch.rand(dims), dims[-1]
    if "sorted" in data:
        unit = (torch.arange(length) + unit) / length

    if law == "offsets":
        drawn = (torch.arange(length) + unit.double() - 0.5) * arguments[0] / (length - 1)
        drawn[..., 0], drawn[..., -1] = 0, arguments[0]
    elif law == "range":
        drawn = arguments[0] + unit * (arguments[1] - arguments[0])
        if not dtype.is_floating_point:
            drawn = drawn.clamp(max=arguments[1] - 1)
    elif "unique" in data and not dtype.is_floating_point:
        drawn = unit.argsort()
    else:
        # PyTorch's fp8 does not saturate.
        most = torch.finfo(dtype).max
        drawn = unit.normal_(*arguments).clamp(-most, most)
    return drawn.to(dtype)


def build(path: Path) -> tuple[Operator, list[Any]]:
    """Returns the problem's rival, not compiled, and its arguments at the first case."""
    rival = RIVALS / f"{path.stem}.py"
    if not rival.exists():
        raise SystemExit(f"{path}: there is no {rival}")
    sizes = re.findall(r"(\w+)=(\d+)", directives(path, "case", "(.*)")[0])
    values: Values = {name: int(size) for name, size in sizes}
    for name, expression in directives(path, "const", r"(\w+) = (.*)"):
        values[name] = evaluate(expression, values)
    for name, kind, extent, data in directives(path, "in", r"(\w+) (\w+)\[(.*)\] ?(.*)"):
        dims = [int(size) for size in evaluate(extent + ",", values)]
        values[name] = draw(dims, TYPES[kind], data, values)
    ((function, arguments),) = directives(rival, "call", r"(\w+)\((.*)\)")
    return runpy.run_path(str(rival))[function], list(evaluate(arguments + ",", values))


def median_us(operator: Operator, arguments: list[Any]) -> float:
    # do_bench makes one untimed call first, which absorbs compilation.
    median_ms = do_bench(lambda: operator(*arguments), warmup=25, rep=100, return_mode="median")
    return round(1000 * float(median_ms), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time PyTorch on the CUDA problems.")
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out")
    options = parser.parse_args()
    for path in options.problems:
        with torch.device("cuda"):
            operator, arguments = build(path)
        times = {"problem": path.stem, "eager_us": median_us(operator, arguments)}
        if not options.eager:
            times["compile_us"] = median_us(torch.compile(operator, dynamic=False), arguments)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
