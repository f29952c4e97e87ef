# SwiGLU in Triton, with PyTorch's eager code as the time to beat.
# kband: case batch=16 tokens=2048 width=8192
# kband: check batch=3 tokens=37 width=1003
# kband: in gate f16[batch, tokens, width]
# kband: in up f16[batch, tokens, width]
# kband: out y f16[batch, tokens, width]
# kband: reference eager.py:swiglu
# kband: baseline eager.py:swiglu

# kband: tune BLOCK = 1024, 512, 2048, 4096 for tiling
# kband: tune WARPS = 4, 8 for tiling
# kband: call swiglu(gate, up)
import torch
import triton
import triton.language as tl

BLOCK = 1024
WARPS = 4


@triton.jit
def swiglu_kernel(
    gate: tl.tensor, up: tl.tensor, y: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    x = tl.load(gate + at, inside).to(tl.float32)
    tl.store(y + at, x * tl.sigmoid(x) * tl.load(up + at, inside), inside)


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(gate)
    swiglu_kernel[(triton.cdiv(y.numel(), BLOCK),)](gate, up, y, y.numel(), BLOCK, num_warps=WARPS)
    return y
