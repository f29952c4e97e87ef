"""CUTLASS's grouped product, which reads the groups' ends on the device."""

# kband: call moe_matmul(x, w, starts)
import torch
from torch import Tensor


def moe_matmul(x: Tensor, w: Tensor, starts: Tensor) -> Tensor:
    return torch._grouped_mm(x, w.transpose(1, 2), offs=starts[1:])
