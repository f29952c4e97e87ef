"""The judge's buffers as tensors."""

import math
from typing import Any

import torch

TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "bool": torch.bool,
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
}

Order = list[int]


def view_of(buffer: dict[str, Any], device: torch.device) -> torch.Tensor:
    dtype, dims = TYPES[buffer["type"]], buffer["dims"]
    if device.type == "meta":
        return torch.empty(dims, dtype=dtype, device=device)
    size = math.prod(dims) * dtype.itemsize
    storage = torch._C._construct_storage_from_data_pointer(buffer["address"], device, size)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, dims)


def order_of(tensor: torch.Tensor) -> Order:
    """Its dimensions as they lie in memory, the outermost first."""
    plain = list(range(tensor.dim()))
    order = sorted(plain, key=lambda axis: -tensor.stride(axis))
    return order if not tensor.is_contiguous() and tensor.permute(order).is_contiguous() else plain


def as_declared(stored: torch.Tensor, order: Order | None) -> torch.Tensor:
    """Undoes `permute(order)`."""
    return stored.permute([order.index(axis) for axis in range(len(order))]) if order else stored


def lies_in(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    return bool(tensor.untyped_storage().data_ptr() == other.untyped_storage().data_ptr())


def leaves_of(result: Any) -> list[torch.Tensor]:
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, (tuple, list)):
        return [leaf for part in result for leaf in leaves_of(part)]
    return [result] if isinstance(result, torch.Tensor) else []
