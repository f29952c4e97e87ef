"""A plan's steps as one function."""

import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kband import tensors
from kband.faults import Fault

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]


@dataclass
class Call:
    run: Callable[[], Any]
    # The buffer of each tensor that it returns; None for one that is not looked at.
    targets: list[str | None]
    orders: dict[str, tensors.Order] = field(default_factory=dict)


def function_in(module: types.ModuleType, name: str) -> Function:
    function: Function | None = getattr(module, name, None)
    if not callable(function):
        raise Fault("invalid", f"the file defines no `{name}`")
    return function


def of_plan(
    module: types.ModuleType, script: dict[str, Any], views: list[torch.Tensor], wrap: Wrap
) -> Call:
    """Outputs that no step is given are expected back from the steps, in order."""
    given = set()

    def argument(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        given.add(value["buffer"])
        view = views[value["buffer"]]
        return view.view(-1)[value["offset"] :] if value["offset"] else view

    steps = [
        (torch.Tensor.zero_, [argument({"buffer": step["zero"], "offset": 0})])
        if "zero" in step
        else (wrap(function_in(module, step["function"])), [*map(argument, step["arguments"])])
        for step in script["steps"]
    ]
    buffers = enumerate(script["buffers"])
    targets = [each["name"] for i, each in buffers if each["role"] == "out" and i not in given]

    def run() -> Any:
        results = [function(*arguments) for function, arguments in steps]
        return results[-1] if results else None

    return Call(run, targets)


def of_role(
    module: types.ModuleType, script: dict[str, Any], views: list[torch.Tensor], wrap: Wrap
) -> Call:
    """The user's own function gets what its parameters name, and else the inputs in order."""
    function = function_in(module, script["steps"][0]["function"])
    roles = {each["name"]: each["role"] for each in script["buffers"]}
    known = dict(zip(roles, views, strict=True)) | script["values"]
    known = {name.removeprefix("kband_"): value for name, value in known.items()}
    parameters = inspect.signature(function).parameters
    inputs = [name for name, role in roles.items() if role in ("in", "inout")]
    unnamed = [name for name in inputs if name not in parameters]
    arguments = {}
    for name, parameter in parameters.items():
        if name in known:
            arguments[name] = known[name]
        elif parameter.default is parameter.empty and unnamed:
            arguments[name] = known[unnamed.pop(0)]
    function = wrap(function)

    def verify() -> None:
        known["wrong"].fill_(int(not function(**arguments)))

    def draw() -> None:
        torch.manual_seed(known["seed"])
        function(**arguments)

    if script["role"] in ("verify", "inputs"):
        return Call(verify if script["role"] == "verify" else draw, [])
    targets = [name for name, role in roles.items() if role == "out" and name not in parameters]
    return Call(lambda: function(**arguments), list(targets))
