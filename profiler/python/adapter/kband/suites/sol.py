"""A SOL-ExecBench or FlashInfer-Bench problem: a definition and its workloads."""

import functools
import inspect
import json
import math
import os
import re
import types
from typing import Any

import torch

from kband import sources, steps
from kband.faults import Fault
from kband.suites.drawing import SIGNED
from kband.suites.task import Draw, Task, Values

# The suite draws some floats by their names. Norms' weights, which it fixes, are random here.
NAMED_LAWS = [
    (r"(.*norm\d*)_weight", "normal(1, 0.25)"),
    (r"(.*norm\d*)_bias", "normal(0, 0.25)"),
    (r"(x|text|aspect_ratio|drop|attention)_mask", "values(0, 1)"),
    (r"(rope_)?(cos|sin)(_cached)?", "range(-1, 1)"),
    (r"(.*_)?(rstd|std|var|variance)\d*", "range(0.1, 2)"),
    (r"A", "range(-1, -0.001)"),
    (r"A_log", "range(-5, -1)"),
    (r"g", "range(-5, 0)"),
]
MATRIX = r"(.*_)?weight\d*|.*_(weights|projs?|weight_matrix)\d*"


def structured(name: str, blank: torch.Tensor) -> torch.Tensor | None:
    """Floats whose elements depend on one another."""
    square = blank.dim() > 1 and blank.shape[-1] == blank.shape[-2]
    if name in ("attention_mask", "causal_mask") and square:
        return blank.fill_(torch.finfo(blank.dtype).min).triu_(1)
    if name == "A_cumsum":
        return blank.uniform_(-0.1, 0).cumsum(-1)
    if name in ("attn_weights", "attention_weights", "routing_weights"):
        return blank.normal_().softmax(-1)
    return None


def law_of(name: str, blank: torch.Tensor) -> str:
    if not blank.is_floating_point():
        most = {torch.bool: 0, torch.int8: 128}.get(blank.dtype, 1024)
        return f"range({-most}, {most or 2})"
    if blank.element_size() == 1:
        return "range(-2, 2)"
    named = (law for pattern, law in NAMED_LAWS if re.fullmatch(pattern, name))
    matrix = blank.dim() > 1 and re.fullmatch(MATRIX, name)
    return next(named, f"normal(0, {1 / math.sqrt(blank.shape[-1]):.3g})" if matrix else SIGNED)


def sample(law: str, blank: torch.Tensor) -> torch.Tensor:
    first, second = map(float, re.findall(r"-?[\d.]+(?:e-\d+)?", law) or (0, 1))
    values = torch.empty_like(blank, dtype=torch.float32)
    if law == SIGNED or law.startswith("normal"):
        return blank.copy_(values.normal_(first, second))
    values.uniform_(first, second)
    whole = law.startswith("values") or not blank.is_floating_point()
    return blank.copy_(values.round_().clamp_(max=second - (law[0] == "r")) if whole else values)


class Sol(Task):
    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__(record)
        self.definition = json.loads(self.sources["definition"])
        lines = [
            json.loads(line) for line in self.sources["workloads"].splitlines() if line.strip()
        ]
        # FlashInfer-Bench wraps each in a trace.
        self.workloads = [line.get("workload", line) for line in lines]
        self.is_flashinfer = any("workload" in line for line in lines)

    def reference(self) -> str:
        return str(self.definition["reference"])

    def rule(self) -> dict[str, Any]:
        given = self.workloads[0].get("tolerance") or {}
        return {
            "rtol": given.get("max_rtol", 1e-2),
            "atol": given.get("max_atol", 1e-2),
            "matched": given.get("required_matched_ratio", 1 if self.is_flashinfer else 0.99),
            "positive": False,
        }

    def interface(self) -> str:
        inputs, outputs = (", ".join(self.definition[side]) for side in ("inputs", "outputs"))
        return f"Define `run({inputs})`, which returns {outputs}."

    def groups(self) -> int:
        return len(self.workloads)

    def result_names(self) -> list[str]:
        return list(self.definition["outputs"])

    def trace_of(self, group: int) -> dict[str, Any]:
        return {"definition": self.definition.get("name", ""), "workload": self.workloads[group]}

    def axes_of(self, workload: dict[str, Any]) -> dict[str, int]:
        declared = self.definition["axes"].items()
        axes = {name: axis["value"] for name, axis in declared if axis["type"] == "const"}
        axes |= workload["axes"]
        for name, axis in declared:
            if axis["type"] == "expr":
                axes[name] = int(eval(axis["expression"], {"__builtins__": {}}, axes))
        return axes

    @functools.cached_property
    def make_custom(self) -> steps.Function:
        module = sources.load(self.reference(), self.record["file"])
        return steps.function_in(module, self.definition["custom_inputs_entrypoint"])

    def draw(self, group: int, device: torch.device) -> list[Draw]:
        given, axes = self.workloads[group]["inputs"], self.axes_of(self.workloads[group])

        def blank_for(declared: dict[str, Any], where: Any) -> torch.Tensor:
            dims = [axes[name] if name in axes else int(name) for name in declared["shape"] or []]
            return torch.empty(dims, dtype=getattr(torch, declared["dtype"]), device=where)

        kinds = {
            name: given.get(name, {}).get("type", "random") for name in self.definition["inputs"]
        }
        scalars = {name: given[name]["value"] for name in kinds if kinds[name] == "scalar"}
        made = self.make_custom(axes | scalars, device) if "custom" in kinds.values() else {}
        drawn = Draw({}, {}, axes)
        for name, declared in self.definition["inputs"].items():
            if kinds[name] in ("scalar", "custom"):
                drawn.values[name] = (scalars | made)[name]
                continue
            if declared["shape"] is None:
                raise Fault("invalid", f"the workload gives no value for the scalar {name}")
            drawn.values[name] = blank = blank_for(declared, device)
            if kinds[name] == "safetensors":
                path = os.path.normpath(
                    os.path.join(self.record.get("data", ""), given[name]["path"])
                )
                drawn.laws[name] = f"file({path})"
                drawn.results = [
                    blank_for(each, "meta") for each in self.definition["outputs"].values()
                ]
            elif blank.is_floating_point() and (whole := structured(name, blank)) is not None:
                drawn.values[name] = whole
            else:
                drawn.laws[name] = law_of(name, blank)
                sample(drawn.laws[name], blank)
        return [drawn]

    def entry(
        self, module: types.ModuleType, values: Values, outputs: Values
    ) -> tuple[steps.Function, list[Any]]:
        """`run` may take its outputs after its inputs, as the suite's solutions do by default."""
        function = steps.function_in(module, "run")
        parameters = inspect.signature(function).parameters.values()
        needed = sum(p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD for p in parameters)
        takes_outputs = getattr(module, "TAKES_OUTPUTS", needed > len(values))
        return function, [*values.values(), *(outputs.values() if takes_outputs else [])]
