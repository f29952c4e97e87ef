"""PyTorch as its users would write it, for problems to name as a reference or a baseline."""

import torch


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.silu(gate) * up
