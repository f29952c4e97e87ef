"""The kernels that PyTorch's autograd runs for LayerNorm."""

# kband: call layernorm_backward(dy, x, mean, rstd, weight)
import torch
from torch import Tensor


def layernorm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    # Of the bias only the shape and type are used, so the weight stands in for it.
    dx, dweight, dbias = torch.ops.aten.native_layer_norm_backward(
        dy, x, weight.shape, mean.view(-1, 1), rstd.view(-1, 1), weight, weight, [True] * 3
    )
    return dx, dweight, dbias
