"""Runs a task's reference at one shape, to learn what it reads, changes and returns."""

import types
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from kband import settings, tensors
from kband.faults import Fault
from kband.suites.drawing import POSITIVE, SIGNED
from kband.suites.task import Draw, Task

# The judge holds outputs twice, and two runners each hold their own and their temporaries.
MOST_SHARE_OF_MEMORY = 0.25
COMPARED_ELEMENTS = 1 << 24


@dataclass
class Tensor:
    dtype: torch.dtype
    order: tensors.Order
    dims: list[int]  # As stored.
    law: str = "custom"
    changed: bool = False


@dataclass
class Case:
    group: int
    member: int
    arguments: dict[str, Any]  # Each a Tensor or a plain value.
    results: list[Tensor | None]  # None for one that is an argument.
    axes: dict[str, int]
    flops: float
    tf32_error: float | None = None  # In units of |value| + rms; None where TF32 has no part.


def note(tensor: torch.Tensor, law: str = "custom") -> Tensor:
    if not tensor.numel():
        raise Fault("invalid", "a tensor has no elements")
    order = tensors.order_of(tensor)
    return Tensor(tensor.dtype, order, [tensor.shape[axis] for axis in order], law)


def check_room(held: list[torch.Tensor], memory_bytes: float) -> None:
    size = sum(tensor.nbytes for tensor in held)
    if size > MOST_SHARE_OF_MEMORY * memory_bytes:
        raise Fault("invalid", f"its tensors take {size / 1e9:.1f} GB, over a quarter of memory")


def sample_of(tensor: torch.Tensor) -> torch.Tensor:
    stored = tensor.permute(tensors.order_of(tensor)).reshape(-1)
    return stored[:: stored.numel() // COMPARED_ELEMENTS + 1].to(torch.float32, copy=True)


def is_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    bits = tensors.TYPES[f"i{8 * a.element_size()}"]
    return bool(torch.equal(a.view(bits), b.view(bits)))


class Probe:
    def __init__(self, task: Task, module: types.ModuleType, drawn: Draw) -> None:
        self.task, self.module, self.drawn = task, module, drawn
        self.inputs = {k: v for k, v in drawn.values.items() if isinstance(v, torch.Tensor)}
        self.changed: set[str] = set()
        self.results: list[Tensor | None] = []
        self.convolves = False

    def run(self, tf32: str, signed: bool) -> list[torch.Tensor]:
        """On copies of the inputs. Gives a sample of each output."""
        settings.apply(settings.switches_for(tf32))
        torch.manual_seed(0)
        copies = {name: value.clone() for name, value in self.inputs.items()}
        to_sign = [name for name in copies if signed and self.drawn.laws.get(name) == POSITIVE]
        for name in to_sign:
            copies[name].mul_(4).sub_(2)
        function, arguments = self.task.entry(self.module, self.drawn.values | copies, {})
        with FlopCounterMode(display=False) as counter:
            leaves = tensors.leaves_of(function(*arguments))
        self.drawn.flops = self.drawn.flops or counter.get_total_flops()
        self.convolves |= "convolution" in str(counter.get_flop_counts())
        own = [not any(tensors.lies_in(leaf, c) for c in copies.values()) for leaf in leaves]
        self.results = [note(leaf) if new else None for leaf, new in zip(leaves, own, strict=True)]
        outputs = [leaf for leaf, new in zip(leaves, own, strict=True) if new]
        check_room([*copies.values(), *outputs], self.task.record["memory_bytes"])
        for name, before in self.inputs.items():
            if not is_same(copies[name], before.mul(4).sub_(2) if name in to_sign else before):
                self.changed.add(name)
                outputs.append(copies[name])
        return [sample_of(output) for output in outputs]

    def learn(self, tf32: str) -> float | None:
        """Settles whether inputs may be negative, and gives how far TF32 moves the outputs."""
        check_room(list(self.inputs.values()), self.task.record["memory_bytes"])
        laws, signed = self.drawn.laws, True
        samples = self.run(tf32, signed)
        if POSITIVE in laws.values() and not all(sample.isfinite().all() for sample in samples):
            samples = self.run(tf32, signed := False)
        in_f32 = any(each.is_cuda and each.dtype == torch.float32 for each in self.inputs.values())
        exact = self.run("off", signed) if tf32 != "off" and self.drawn.flops and in_f32 else []
        if signed:
            laws.update({name: SIGNED for name, law in laws.items() if law == POSITIVE})
        errors = (
            ((rough - true).abs() / (true.abs() + true.square().mean().sqrt())).nan_to_num(0, 0, 0)
            for rough, true in zip(samples, exact, strict=False)
        )
        worst = max((float(error.max()) for error in errors), default=None)
        return worst if worst or tf32 == "on" or self.convolves else None


def case_of(task: Task, module: types.ModuleType, drawn: Draw, group: int, member: int) -> Case:
    probe, tf32_error = Probe(task, module, drawn), None
    if drawn.results is None:
        tf32_error = probe.learn(task.record["tf32"])
    else:
        probe.results = [note(result) for result in drawn.results]
    arguments = dict(drawn.values)
    for name, value in probe.inputs.items():
        arguments[name] = note(value, drawn.laws.get(name, "custom"))
        arguments[name].changed = name in probe.changed
    return Case(group, member, arguments, probe.results, drawn.axes, drawn.flops, tf32_error)
