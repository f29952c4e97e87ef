"""torch.compile at the timed shape, where it beats PyTorch's own kernel."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if rows == 4096 && cols == 16384
# kband: call scan(x)
import torch
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def scan(x: Tensor) -> Tensor:
    return torch.cumsum(x, dim=-1)
