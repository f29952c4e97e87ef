"""torch.compile at the timed shape, where it beats PyTorch's own copy."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if rows == 8192 && cols == 8192
# kband: call transpose(x)
import torch
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def transpose(x: Tensor) -> Tensor:
    return x.t().contiguous()
