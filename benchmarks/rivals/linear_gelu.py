"""cuBLASLt, with the bias and the tanh form of GELU in its epilogue."""

# kband: call linear_gelu(x, w, bias)
import torch
from torch import Tensor


def linear_gelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return torch._addmm_activation(bias, x, w.t(), use_gelu=True)
