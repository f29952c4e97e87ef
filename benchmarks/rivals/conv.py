"""cuDNN with channels last, so that no tensor is rearranged."""

# kband: call conv(x, w)
import torch
import torch.nn.functional as F
from torch import Tensor

# At the first call with a shape, cuDNN compiles and times several kernels and keeps the fastest.
torch.backends.cudnn.benchmark = True


def conv(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1).permute(0, 2, 3, 1)
