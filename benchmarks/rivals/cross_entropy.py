"""torch.compile at the timed shape, which spares the copy in f32."""

# kband: tune COMPILED = 0, 1
# kband: pick COMPILED=1 if rows == 4096 && vocab == 50257
# kband: call cross_entropy(logits, labels)
import torch
import torch.nn.functional as F
from torch import Tensor

COMPILED = 0


@torch.compile(dynamic=False, disable=not COMPILED)
def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), labels, reduction="none")
