# The kernel to speed up, at a prompt's length and at one token.
# kband: case tokens=256
# kband: case tokens=1
# kband: in x bf16[tokens, 512]
# kband: in weight bf16[512] normal(1, 0.25)
# kband: out y bf16[tokens, 512]
# kband: call rms_norm(x, weight)

# kband: gate root .
# kband: gate test python3 check.py cache
# kband: gate accuracy atol=0.002 python3 check.py logits
# kband: gate latency python3 check.py latency
import torch


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    wide = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
    return weight * wide.to(x.dtype)
