"""A parallel scan in tensor operations, since PyTorch has no kernel for this one.

Every state goes through memory, so this is far slower than Mamba's own kernel.
"""

# kband: call selective_scan(u, delta, a, b, c, d, z)
import torch
import torch.nn.functional as F
from torch import Tensor


def scan(decay: Tensor, h: Tensor) -> None:
    """Does h[:, t] += decay[:, t] * h[:, t - 1] for each t in turn, by joining steps in pairs."""
    steps = h.shape[1]
    if steps < 2:
        return
    h[:, 1::2].addcmul_(decay[:, 1::2], h[:, : steps - 1 : 2])
    scan(decay[:, 1::2] * decay[:, : steps - 1 : 2], h[:, 1::2])
    h[:, 2::2].addcmul_(decay[:, 2::2], h[:, 1 : steps - 1 : 2])


def selective_scan(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor, z: Tensor
) -> Tensor:
    dt = F.softplus(delta.float())
    h = (dt * u)[..., None] * b[:, :, None]
    scan((dt[..., None] * a).exp_(), h)
    y = torch.matmul(h, c.float()[..., None]).squeeze(-1)
    return ((y + d * u) * F.silu(z.float())).to(u.dtype)
