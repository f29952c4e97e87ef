"""What a format must provide, and how its tasks are called."""

import math
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from kband import steps, tensors

Values = dict[str, Any]

# What the text of an argument that is no tensor may name.
LITERALS = {"torch": torch, "inf": math.inf, "nan": math.nan}


@dataclass
class Draw:
    """One shape's arguments, by name, as the suite makes them."""

    values: Values
    # Each tensor's DATA, or a word of drawing.py. One that has none is `custom`.
    laws: dict[str, str]
    axes: dict[str, int] = field(default_factory=dict)
    flops: float = 0
    # Stand-ins for the results, where the arguments have no data to run on.
    results: list[torch.Tensor] | None = None


class Task(ABC):
    """`record` has `sources`. Once the task is a problem it has `cases` and `results` too."""

    # Whether it sweeps sizes, of which some may not work.
    sweeps = False

    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record
        self.sources: dict[str, str] = record["sources"]

    @abstractmethod
    def reference(self) -> str:
        """The source that is right."""

    @abstractmethod
    def rule(self) -> dict[str, Any]:
        """The suite's own check: {rtol, atol, matched, positive}."""

    @abstractmethod
    def interface(self) -> str:
        """What a candidate in Python must define, for its author."""

    @abstractmethod
    def draw(self, group: int, device: torch.device) -> list[Draw]:
        """Makes a group of shapes' arguments, from PyTorch's generator."""

    @abstractmethod
    def entry(
        self, module: types.ModuleType, values: Values, outputs: Values
    ) -> tuple[steps.Function, list[Any]]:
        """The function to call in a kernel's module, and its arguments."""

    def groups(self) -> int:
        return 1

    def rehearsals(self) -> Iterator[Callable[[torch.device], object]]:
        """Calls of the reference for jit.precompile, if it has kernels to compile."""
        return iter(())

    def result_names(self) -> list[str]:
        return []

    def trace_of(self, group: int) -> dict[str, Any] | None:
        """What the suite's traces say of a shape, if it has any."""
        return None

    def code_in(self, source: str) -> str:
        return source

    def bind(
        self, module: types.ModuleType, script: dict[str, Any], views: Values, wrap: steps.Wrap
    ) -> steps.Call:
        case = self.record["cases"][script["values"].get("workload", 0)]
        shown = {
            name: tensors.as_declared(view, case["orders"].get(name))
            for name, view in views.items()
        }
        if script.get("role") == "inputs":
            return steps.Call(lambda: self.fill(case, script, shown), [])
        results = self.record["results"]
        outputs = {name: shown[name] for name in results if name}
        values = {
            name: shown[buffer] if buffer else eval(case["literals"][name], LITERALS)
            for name, buffer in self.record["buffers"].items()
        }
        function, arguments = self.entry(module, values, outputs)
        returns = not any(each is given for each in outputs.values() for given in arguments)
        function = wrap(function)
        return steps.Call(lambda: function(*arguments), results if returns else [], case["orders"])

    def fill(self, case: dict[str, Any], script: dict[str, Any], shown: Values) -> None:
        torch.manual_seed(script["values"]["kband_seed"])
        drawn = self.draw(case["group"], next(iter(shown.values())).device)[case["member"]]
        custom = {buffer["name"] for buffer in script["buffers"] if buffer["custom"]}
        for name, buffer in self.record["buffers"].items():
            if buffer in custom:
                shown[buffer].copy_(drawn.values[name])
