"""Writes the `kband:` lines that say what a task does."""

import json
import re
from typing import Any

import torch

from kband import faults, settings, sources, tensors
from kband.faults import Fault
from kband.suites import probe
from kband.suites.drawing import EMPTY, POSITIVE, SIGNED, ZEROS
from kband.suites.probe import Case, Tensor
from kband.suites.task import Task

TASK_FILE = "task.json"  # As agent/run/source.c names it.
TYPE_NAMES = {dtype: name for name, dtype in tensors.TYPES.items()}
# The judge's default. An output that TF32 moves by less might be too flat for TF32's own.
F32_RTOL = 5e-5
# Of what TF32 costs PyTorch; Triton's rounds towards zero, which costs several times as much.
TF32_ALLOWANCE, LEAST_TF32_RTOL, MOST_TF32_RTOL = 4, 5e-3, 5e-2


class Contract:
    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases
        self.lines: list[str] = []
        # What each `case` line sets, as a value for each case.
        self.series: dict[str, list[Any]] = {}
        self.taken = {"workload", "mflops", "if", "min", "max", "cdiv", "sqrt"}
        self.orders: list[dict[str, tensors.Order]] = [{} for _ in cases]
        for axis in cases[0].axes:
            self.size([case.axes[axis] for case in cases], axis)

    def name(self, wanted: str) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", wanted.rstrip("."), flags=re.ASCII)
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def size(self, values: list[int], wanted: str = "") -> str:
        if len(set(values)) == 1:
            return str(values[0])
        name = next((name for name, known in self.series.items() if known == values), None)
        if wanted or not name:
            name = self.name(wanted or f"n{len(self.series)}")
            self.series[name] = values
        return name

    def data(self, name: str, each: list[Tensor], role: str) -> str:
        laws = [tensor.law for tensor in each]
        if POSITIVE in laws:
            return "range(0, 1)"
        # Indices as many as their range are where a copy goes, and must not collide.
        if all(len(t.dims) == 1 and t.law == f"range(0, {t.dims[0]})" for t in each):
            return "unique"
        laws = [{SIGNED: "", EMPTY: "" if role == "out" else ZEROS}.get(law, law) for law in laws]
        if len(set(laws)) == 1:
            return laws[0]
        self.series[name] = [law or "normal(0, 1)" for law in laws]
        return ""

    def buffer(self, wanted: str, each: list[Tensor], returned: bool = False) -> str:
        name, first = self.name(wanted), each[0]
        if first.dtype not in TYPE_NAMES:
            raise Fault("invalid", f"{wanted} is {first.dtype}, which kband cannot compare")
        changed = any(tensor.changed for tensor in each)
        role = (
            "out" if returned or (changed and first.law == EMPTY) else "inout" if changed else "in"
        )
        dims = [self.size([t.dims[axis] for t in each]) for axis in range(len(first.dims))]
        data = "" if returned else self.data(name, each, role)
        self.lines.append(f"{role} {name} {TYPE_NAMES[first.dtype]}[{', '.join(dims)}] {data}")
        for orders, tensor in zip(self.orders, each, strict=True):
            if tensor.order != sorted(tensor.order):
                orders[name] = tensor.order
        return name

    def number(self, wanted: str, values: list[Any]) -> None:
        """For candidates in CUDA. Python ones get the task's own values."""
        if not all(isinstance(value, (int, float)) and abs(value) < 2**63 for value in values):
            return
        if len(set(values)) == 1:
            self.lines.append(f"const {self.name(wanted)} = {values[0] + 0}")
        elif all(isinstance(value, int) for value in values):
            self.size([int(value) for value in values], wanted)
        else:
            self.series[name := self.name(wanted)] = [f"values({value})" for value in values]
            self.lines.append(f"scalar {name} f64")

    def work(self) -> None:
        millions = [round(case.flops / 1e6) or 1 for case in self.cases]
        if not all(case.flops > 0 for case in self.cases):
            return
        if len(set(millions)) > 1:
            self.series["mflops"] = millions
        self.lines.append(f"flops {'mflops' if 'mflops' in self.series else millions[0]} * 1e6")

    def precision(self, tf32: str, reference: str) -> None:
        """TF32 stays on even where it hardly shows, or the baseline would be slowed."""
        errors = [case.tf32_error for case in self.cases if case.tf32_error is not None]
        in_f32 = any(" f32[" in line for line in self.lines if line.startswith("in "))
        if in_f32 and "tl.dot" in reference and not re.search("allow_tf32=False|ieee", reference):
            self.lines.append("tf32 on")
        elif errors:
            self.lines.append(f"tf32 {tf32}")
            rtol = TF32_ALLOWANCE * max(errors)
            if max(errors) <= F32_RTOL:
                names = re.findall(r"^(?:in)?out (\w+) f32", "\n".join(self.lines), re.MULTILINE)
                self.lines += [f"tolerance {name} rtol={max(rtol, F32_RTOL):.2g}" for name in names]
            elif rtol > LEAST_TF32_RTOL:
                self.lines.append(f"tolerance rtol={min(rtol, MOST_TF32_RTOL):.2g}")

    def text(self) -> str:
        if len(self.cases) > 1:
            self.series["workload"] = list(range(len(self.cases)))
        cases = [
            " ".join(["case", *(f"{name}={values[i]}" for name, values in self.series.items())])
            for i in range(len(self.cases))
        ]
        lines = [f"suite {TASK_FILE}", *cases, *self.lines]
        return "".join(f"# kband: {line.strip()}\n" for line in lines)


def form_of(case: Case) -> list[Any]:
    parts = [*case.arguments.values(), *case.results]
    return [(part.dtype, len(part.dims)) if isinstance(part, Tensor) else None for part in parts]


def gather(task: Task, device: torch.device, answer: dict[str, Any]) -> list[Case]:
    """The shapes at which the reference runs. The others get a note."""
    settings.apply(settings.switches_for("off"))
    module = sources.load(task.code_in(task.reference()), task.record["file"])
    cases: list[Case] = []
    for group in range(task.groups()):
        try:
            torch.manual_seed(group)
            for member, drawn in enumerate(task.draw(group, device)):
                case = probe.case_of(task, module, drawn, group, member)
                if cases and form_of(case) != form_of(cases[0]):
                    raise Fault("invalid", "its arguments differ in kind from the first shape's")
                cases.append(case)
        except Exception as error:
            kind, message = faults.explain(error)
            if kind == "machine":
                raise
            answer["notes"].append(f"at its shape number {group + 1}, {message}")
            if "CUDA error" in message or "[CUDA]" in message:
                answer["device_lost"] = True
                break
    if not cases:
        raise Fault("invalid", answer["notes"][-1] if answer["notes"] else "it has no shapes")
    return cases


def write(task: Task, device: torch.device) -> dict[str, Any]:
    """{text, task, notes, sweeps, device_lost}"""
    answer: dict[str, Any] = {"notes": [], "sweeps": task.sweeps}
    cases = gather(task, device, answer)
    contract, first = Contract(cases), cases[0]
    buffers: dict[str, str | None] = {}
    for name, value in first.arguments.items():
        each = [case.arguments[name] for case in cases]
        buffers[name] = contract.buffer(name, each) if isinstance(value, Tensor) else None
        if not buffers[name]:
            contract.number(name, each)
    names = task.result_names() or ["output"] * len(first.results)
    results = [
        result and contract.buffer(name, [case.results[i] for case in cases], returned=True)  # type: ignore[misc]
        for i, (name, result) in enumerate(zip(names, first.results, strict=True))
    ]
    if not any(line.startswith(("out", "inout")) for line in contract.lines):
        raise Fault("invalid", "it returns no tensor and changes none")
    contract.work()
    contract.precision(task.record["tf32"], task.reference())

    record = {key: task.record[key] for key in ("format", "file", "sources")}
    record |= {"rule": task.rule(), "interface": task.interface()}
    record |= {"buffers": buffers, "results": results, "cases": []}
    for case, orders in zip(cases, contract.orders, strict=True):
        literals = {k: repr(v) for k, v in case.arguments.items() if not isinstance(v, Tensor)}
        place = {"group": case.group, "member": case.member, "trace": task.trace_of(case.group)}
        record["cases"].append(place | {"literals": literals, "orders": orders})
    # The lines go last, so that messages give the source's own line numbers.
    answer["text"] = f"{task.code_in(task.reference()).rstrip()}\n\n\n{contract.text()}"
    answer["task"] = json.dumps(record, indent=1)
    return answer
