import torch

_kband_min, _kband_max = min, max


def _kband_cdiv(a: int, b: int) -> int:
    return -(-a // b)


def _kband_sqrt(a: float) -> float:
    return float(a**0.5)


def _kband_fits(tensor: object, dtype: torch.dtype, shape: list[int], device: str) -> bool:
    """Whether it is what the faster kernel was checked on. That kernel has no gradient."""
    return (
        isinstance(tensor, torch.Tensor)
        and tensor.dtype == dtype
        and list(tensor.shape) == shape
        and tensor.device.type == device
        and tensor.is_contiguous()
        and not (tensor.requires_grad and torch.is_grad_enabled())
    )
