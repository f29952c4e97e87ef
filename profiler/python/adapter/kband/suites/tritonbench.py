"""A TritonBench-G task: a kernel with its wrapper and test, and a script that times the wrapper."""

import ast
import contextlib
import functools
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from kband import sources, steps
from kband.faults import Fault
from kband.suites.drawing import Drawing
from kband.suites.task import Draw, Task, Values


class Metrics:
    """Stands in for the timing script's base class, whose job is the judge's."""

    def __init__(
        self, op_name: str, dtype: Any = None, is_backward: bool = False, **kwargs: Any
    ) -> None:
        self.op_name, self.dtype, self.is_backward, self.kwargs = (
            op_name,
            dtype,
            is_backward,
            kwargs,
        )
        self.input_tensors: list[Any] = []


class TritonBench(Task):
    sweeps = True

    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__(record)
        self.script = ast.parse(self.sources["timing"])
        self.caller = self.method("call_op")
        # Its inputs for all shapes may not fit in memory, so its loop is run one turn at a time.
        loops = [
            node for node in self.method("get_input_tensors").body if isinstance(node, ast.For)
        ]
        for loop in loops[:1]:
            loop.iter = ast.Call(ast.Name("kband_turn", ast.Load()), [loop.iter], [])
        self.turn, self.turns = 0, 1
        self.bench_of = functools.cache(self.load_script)

    def method(self, name: str) -> ast.FunctionDef:
        for node in ast.walk(self.script):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                return node
        raise Fault("invalid", f"its timing script has no `{name}`")

    def reference(self) -> str:
        return self.sources["kernel"]

    def code_in(self, source: str) -> str:
        return re.split(r"^#{100,}\s*$", source, flags=re.MULTILINE)[0]

    def rule(self) -> dict[str, Any]:
        return {"rtol": 1e-4, "atol": 1e-4, "matched": 1, "positive": True}

    def interface(self) -> str:
        names = ", ".join(f"`{alias.name}`" for node in self.imports() for alias in node.names)
        return (
            f"Define {names}, as the kernel to improve does. The contract's inputs, in order, are "
            f"`input_tensor` here:\n\n```python\n{ast.unparse(self.caller)}\n```"
        )

    def imports(self) -> list[ast.ImportFrom]:
        found = (node for node in self.script.body if isinstance(node, ast.ImportFrom))
        return [node for node in found if (node.module or "").startswith("TritonBench")]

    def load_script(self, module: types.ModuleType) -> Any:
        def turn(items: Any) -> list[Any]:
            self.turns = len(items := list(items))
            return list(items[self.turn : self.turn + 1])

        utilities = types.ModuleType("performance_utils")
        vars(utilities).update(Performance_Metrics=Metrics, do_bench_config=dict)
        sys.modules[utilities.__name__] = utilities
        for node in self.imports():
            sys.modules[str(node.module)] = module
        search_path = list(sys.path)
        script = sources.load(ast.unparse(self.script), "the timing script", {"kband_turn": turn})
        sys.path[:] = search_path
        return script.performance_metrics()

    @functools.cached_property
    def bench(self) -> Any:
        return self.bench_of(sources.load(self.code_in(self.reference()), self.record["file"]))

    def groups(self) -> int:
        self.turn = sys.maxsize
        with Drawing(torch.device("meta")), contextlib.suppress(Exception):
            self.bench.get_input_tensors()
        return self.turns

    def rehearsals(self) -> Iterator[Callable[[torch.device], object]]:
        for group in range(self.groups()):
            self.turn = group
            yield lambda _: [self.bench.call_op(item) for item in self.items()]

    def items(self) -> list[Any]:
        """The arguments of one turn of the script's loop."""
        self.bench.input_tensors = []
        self.bench.get_input_tensors()
        made, self.bench.input_tensors = self.bench.input_tensors, []
        return [self.bench.to_cuda(item) for item in made]

    def names(self, count: int) -> list[str]:
        """Those that `call_op` unpacks its argument to."""
        for node in ast.walk(self.caller):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
                names = [ast.unparse(part) for part in node.targets[0].elts]
                if len(set(names)) == count:
                    return names
        return [f"input{i}" for i in range(count)]

    def draw(self, group: int, device: torch.device) -> list[Draw]:
        self.turn = group
        with (drawing := Drawing(device)):
            items = self.items()
        draws = []
        for item in items:
            many = isinstance(item, (tuple, list))
            values = (
                dict(zip(self.names(len(item)), item, strict=True)) if many else {"input": item}
            )
            draws.append(Draw(values, drawing.laws_of(values)))
            with contextlib.suppress(Exception):
                draws[-1].flops = float(self.bench.get_tflops(item, 1000)) * 1e12
        return draws

    def entry(
        self, module: types.ModuleType, values: Values, outputs: Values
    ) -> tuple[steps.Function, list[Any]]:
        item = values["input"] if [*values] == ["input"] else tuple(values.values())
        return self.bench_of(module).call_op, [item]
