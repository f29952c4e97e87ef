"""Runs a suite's own code for making inputs on our device, and notes how each tensor was drawn."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors

# Floats that the judge may draw as it likes. Only some kernels take negative values for POSITIVE.
SIGNED, POSITIVE = "signed", "positive"
# Memory that was never written, so an output or unused.
EMPTY = "empty"
ZEROS = "values(0)"

LAWS = {"randn": SIGNED, "rand": POSITIVE, "empty": EMPTY, "zeros": ZEROS}


class Placing(TorchFunctionMode):
    """Puts every new tensor on one device, whichever the code asks for."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0].to(self.device)
        if func is torch.Tensor.to:
            args = [self.device if isinstance(a, (str, torch.device)) else a for a in args]
        if "device" in kwargs or func in _device_constructors() or func is torch.randperm:
            kwargs["device"] = self.device
        return func(*args, **kwargs)


class Drawing(Placing):
    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self.made: dict[int, tuple[torch.Tensor, int, str]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        name = getattr(func, "__name__", "").removesuffix("_like")
        law = LAWS.get(name)
        if func is torch.randint and isinstance(args[0], int):
            low, high = args[:2] if isinstance(args[1:2] and args[1], int) else (0, args[0])
            law = None if result.is_floating_point() else f"range({low}, {high})"
        if law == EMPTY:
            result.zero_()
        if law:
            self.made[result.data_ptr()] = result, result._version, law
        return result

    def laws_of(self, values: dict[str, Any]) -> dict[str, str]:
        laws = {}
        for name, value in values.items():
            if not isinstance(value, torch.Tensor) or value.data_ptr() not in self.made:
                continue
            first, version, law = self.made[value.data_ptr()]
            untouched = first._version == version and first.nbytes == value.nbytes
            # A Triton kernel writes without PyTorch knowing.
            if (
                untouched
                and first.dtype == value.dtype
                and not (law in (EMPTY, ZEROS) and value.any())
            ):
                laws[name] = law
        return laws
