"""A Python file that the judge calls."""

import _thread
import fcntl
import functools
import json
import os
import sys
import threading
import zlib
from typing import Any

import torch

from kband import jit, settings, sources, steps, suites, tensors
from kband.faults import Fault


class Kernel:
    def __init__(self, unit: dict[str, Any], stream: torch.cuda.Stream | None) -> None:
        self.unit = unit
        self.stream = stream
        self.task = suites.task_of(unit["task"]) if "task" in unit else None
        self.switches = settings.switches_for(unit["tf32"])
        self.compiled = functools.cache(functools.partial(torch.compile, dynamic=False))
        self.script = ""
        self.secret = False
        self.returned: Any = None  # Kept until the runner has taken it.

    def enter(self) -> None:
        settings.apply(self.switches)
        if self.stream:
            torch.cuda.set_stream(self.stream)

    def load(self) -> None:
        settings.undo_patches()
        self.enter()
        source = self.task.code_in(self.unit["source"]) if self.task else self.unit["source"]
        self.module = sources.load(source, self.unit["file"], self.unit["knobs"])
        self.switches = settings.read_switches()

    def unload(self) -> None:
        sys.modules.pop(self.module.__name__ if hasattr(self, "module") else "", None)

    def bind(self, text: str, device: torch.device) -> None:
        self.returned = None
        self.enter()
        if text == self.script:
            return
        script = json.loads(text)
        self.secret = script.get("secret", False)
        views = [tensors.view_of(buffer, device) for buffer in script["buffers"]]
        names = [buffer["name"] for buffer in script["buffers"]]
        self.views = dict(zip(names, views, strict=True))
        self.places = {name: place for place, name in enumerate(names)}
        self.shared = {view.data_ptr() for view in views}
        wrap = self.compiled if script.get("compiled") else lambda function: function
        if self.task and not script["steps"]:
            self.bound = self.task.bind(self.module, script, self.views, wrap)
        else:
            form = steps.of_role if script.get("role") else steps.of_plan
            self.bound = form(self.module, script, views, wrap)
        self.script = text

    def precompile(self, scripts: list[dict[str, Any]]) -> None:
        """The first process to ask does the work, and others wait for it."""
        digest = zlib.crc32(json.dumps([self.unit["knobs"], scripts]).encode())
        with open(f"{self.module.__name__}-{digest}.precompiled", "a") as mark:
            # Once it is done nobody waits, since the lock's holder may be frozen.
            if not mark.tell():
                fcntl.flock(mark, fcntl.LOCK_EX)
            if not mark.seek(0, os.SEEK_END):
                calls = [functools.partial(self.rehearse, script) for script in scripts]
                jit.precompile(self.unit["source"], calls)
                mark.write("done")

    def rehearse(self, script: dict[str, Any], device: torch.device) -> None:
        """For jit.precompile, after which the process is thrown away."""
        self.stream = None
        self.bind(json.dumps(script), device)
        self.bound.run()

    def call(self, addresses: Any) -> None:
        result = self.bound.run()
        if _thread._count():
            names = "".join(f" ({each.name})" for each in threading.enumerate()[1:])
            raise Fault("wrong", f"it leaves a thread running{names}, whose work cannot be timed")
        targets = self.bound.targets
        if not any(targets):
            return
        leaves = tensors.leaves_of(result)
        if len(leaves) != len(targets):
            raise Fault("wrong", f"it must return {len(targets)} tensors, not {len(leaves)}")
        self.returned = []
        for name, leaf in zip(targets, leaves, strict=True):
            if name:
                self.returned.append(self.as_stored(name, leaf))
                addresses[self.places[name]] = self.returned[-1].data_ptr()

    def as_stored(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        """A view of an input, or another layout, is work left undone, which is done here."""
        view = self.views[name]
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            kind = type(tensor).__name__
            raise Fault("wrong", f"it returns a {kind} for {name}, which could put off its work")
        if (tensor.dtype, tensor.device) != (view.dtype, view.device):
            got, wanted = (f"{each.dtype} on {each.device}" for each in (tensor, view))
            raise Fault("wrong", f"it returns {got} for {name}, which is {wanted}")
        order = self.bound.orders.get(name)
        stored = tensor.permute(order) if order and len(order) == tensor.dim() else tensor
        if stored.shape != view.shape:
            sizes = f": {[*tensor.shape]}, not {[*tensors.as_declared(view, order).shape]}"
            raise Fault("wrong", f"it returns the wrong shape for {name}", sizes)
        if stored.untyped_storage().data_ptr() in self.shared:
            return stored.clone(memory_format=torch.contiguous_format)
        return stored.contiguous()
