"""cuBLASLt or CUTLASS, with the scales and the bias in its epilogue."""

# kband: call fp8_linear(x, w, x_scale, w_scale, bias)
import torch
from torch import Tensor


def fp8_linear(x: Tensor, w: Tensor, x_scale: Tensor, w_scale: Tensor, bias: Tensor) -> Tensor:
    # The problem lets a kernel leave the whole sum in the tensor cores, so its rival does too.
    return torch._scaled_mm(
        x,
        w.t(),
        x_scale.view(-1, 1),
        w_scale.view(1, -1),
        bias,
        out_dtype=torch.bfloat16,
        use_fast_accum=True,
    )
