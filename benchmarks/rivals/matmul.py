"""cuBLAS."""

# kband: call matmul(a, b)
import torch
from torch import Tensor


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.matmul(a, b)
