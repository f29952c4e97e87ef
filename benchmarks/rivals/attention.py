"""PyTorch's fused attention. On Hopper that is cuDNN, which compiles a kernel for each shape."""

# kband: call attention(q, k, v)
import torch.nn.functional as F
from torch import Tensor


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)
