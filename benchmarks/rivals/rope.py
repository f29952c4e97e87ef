"""torch.compile at the timed shape, which fuses the steps."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if batch == 8 && heads == 32 && seq == 2048 && dim == 128
# kband: call rope(x, cosines, sines)
import torch
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def rope(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    a, b = x.chunk(2, dim=-1)
    return torch.cat((a * cosines - b * sines, b * cosines + a * sines), dim=-1).to(x.dtype)
