"""PyTorch's sort, which is CUB's radix sort for long rows."""

# kband: call sort(x)
import torch
from torch import Tensor


def sort(x: Tensor) -> tuple[Tensor, Tensor]:
    values, indices = torch.sort(x, dim=-1, descending=True, stable=True)
    return values, indices
