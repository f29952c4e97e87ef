"""torch.compile at the timed shape, where it beats PyTorch's own kernel."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if rows == 16384 && cols == 4096
# kband: call rmsnorm(x, weight, eps)
import torch
import torch.nn.functional as F
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def rmsnorm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, eps)
