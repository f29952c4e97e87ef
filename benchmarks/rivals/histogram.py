"""PyTorch's histc. Unlike bincount it reads nothing back, so a CUDA graph can hold it."""

# kband: call histogram(tokens, bins)
import torch
from torch import Tensor


def histogram(tokens: Tensor, bins: int) -> Tensor:
    return torch.histc(tokens, bins, min=0, max=bins)
