"""A KernelBench file: `Model`, `get_inputs` and `get_init_inputs`. A candidate has `ModelNew`."""

import functools
import inspect
import types
from typing import Any

import torch

from kband import sources, steps
from kband.faults import Fault
from kband.suites.drawing import Drawing, Placing
from kband.suites.task import Draw, Task, Values

# Marks a value as part of the model, and not an argument of its forward.
STATE = "."
# For parameters that start as all ones or all zeros, so that a kernel cannot leave them out.
SPREAD = 0.25
# Fewer values than this say little of how they were drawn, so they are pooled over several models.
FEW_VALUES, POOLED_MODELS = 16, 32


def state_of(model: torch.nn.Module) -> Values:
    return dict([*model.named_parameters(), *model.named_buffers()])


def law_of(name: str, tensor: torch.Tensor) -> str:
    if not tensor.is_floating_point():
        return "custom" if tensor.any() else "values(0)"
    if name.endswith("running_var"):
        return "range(0.5, 1.5)"
    mean, spread = float(tensor.float().mean()), float(tensor.float().std(correction=0))
    centre = 0 if abs(mean) < spread else mean
    return f"normal({centre:.3g}, {spread or SPREAD * (abs(mean) or 1):.3g})"


class KernelBench(Task):
    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__(record)
        self.models: dict[tuple[types.ModuleType, torch.device], torch.nn.Module] = {}

    @functools.cached_property
    def problem(self) -> types.ModuleType:
        return sources.load(self.reference(), self.record["file"])

    def reference(self) -> str:
        return self.sources["problem"]

    def rule(self) -> dict[str, Any]:
        return {"rtol": 1e-4, "atol": 1e-4, "matched": 1, "positive": True}

    def interface(self) -> str:
        return (
            "Define `class ModelNew(nn.Module)`, which is built and called as `Model` is. Give it "
            "the same parameters and buffers under the same names: their data is replaced after "
            "`__init__` and before every call, so derive nothing from them there. It is in "
            "training mode, and must update the buffers that the contract marks `inout`."
        )

    def build(
        self, module: types.ModuleType, device: torch.device, seed: int = 0
    ) -> torch.nn.Module:
        name = "ModelNew" if hasattr(module, "ModelNew") else "Model"
        with Placing(device):
            # As the suite does, for tensors that a model keeps in plain attributes.
            torch.manual_seed(seed)
            return steps.function_in(module, name)(*self.problem.get_init_inputs())

    def pool_small(self, state: Values, device: torch.device) -> Values:
        """More of the initial values of each small, random parameter."""
        pools = {
            name: [tensor.data]
            for name, tensor in state.items()
            if tensor.is_floating_point() and tensor.numel() < FEW_VALUES
        }
        for seed in range(1, POOLED_MODELS):
            if not pools:
                break
            other = state_of(self.build(self.problem, device, seed))
            pools = {
                name: [*pool, other[name].data]
                for name, pool in pools.items()
                if seed > 1 or not torch.equal(pool[0], other[name])
            }
        return {name: torch.stack(pool) for name, pool in pools.items()}

    def draw(self, group: int, device: torch.device) -> list[Draw]:
        with (drawing := Drawing(device)):
            inputs = self.problem.get_inputs()
        names = [*inspect.signature(self.problem.Model.forward).parameters][1:]
        names = names if len(names) >= len(inputs) else [f"input{i}" for i in range(len(inputs))]
        values = dict(zip(names, inputs, strict=False))
        laws = drawing.laws_of(values)
        state = state_of(self.build(self.problem, device))
        for name, sample in (state | self.pool_small(state, device)).items():
            values[name + STATE], laws[name + STATE] = state[name].data, law_of(name, sample)
        return [Draw(values, laws)]

    def entry(
        self, module: types.ModuleType, values: Values, outputs: Values
    ) -> tuple[steps.Function, list[Any]]:
        device = next(value.device for value in values.values() if isinstance(value, torch.Tensor))
        if (module, device) not in self.models:
            self.models[module, device] = self.build(module, device)
        model = self.models[module, device]
        state = state_of(model)
        shared = {name[:-1]: value for name, value in values.items() if name.endswith(STATE)}
        # A parameter that has been renamed is known by its order and its shape.
        renamed = [name for name in state if name not in shared]
        for name, value in shared.items():
            alike = (other for other in renamed if state[other].shape == value.shape)
            own = name if name in state else next(alike, None)
            if own is None:
                raise Fault("invalid", f"the model has no parameter or buffer like `{name}`")
            renamed = [other for other in renamed if other != own]
            state[own].data = value
        return model, [value for name, value in values.items() if not name.endswith(STATE)]
