"""torch.compile at the timed shape, which fuses the two steps."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if batch == 16 && seq == 2048 && hidden == 8192
# kband: call swiglu(gate, up)
import torch
import torch.nn.functional as F
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up
