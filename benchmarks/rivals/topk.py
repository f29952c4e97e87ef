"""PyTorch's own radix select."""

# kband: call topk(x, k)
import torch
from torch import Tensor


def topk(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, indices = torch.topk(x, k, dim=-1)
    return values, indices
