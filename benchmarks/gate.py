"""Puts three scripted Triton kernels through the gate of examples/transformer, on a GPU.

It fails unless the first is accepted and the others are rejected.
Usage: python -m benchmarks.gate [KERNEL...]
"""

import sys

from benchmarks.overnight.night import MODEL, ROOT, fenced, night_in, scratch_folder
from tests.e2e.model_server import ModelServer

KERNEL = """# kband: call rms_norm(x, weight)
import torch
import triton
import triton.language as tl


@triton.jit
def norm_row(x, weight, y):
    at = tl.arange(0, 512)
    row = tl.load(x + tl.program_id(0) * 512 + at).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / {count} + 1e-6)
    tl.store(y + tl.program_id(0) * 512 + at, tl.load(weight + at) * row * scale)


def rms_norm(x, weight):
    warps = max(range({choices}), key=lambda warps: warps == 4)
    y = torch.empty_like(x)
    norm_row[(len(x),)](x, weight, y, num_warps=warps)
    return y
"""
KERNELS = {
    "right": KERNEL.format(count=512, choices=5),
    "1% too large": KERNEL.format(count=522, choices=5),
    "slow to launch": KERNEL.format(count=512, choices=5000),
}


def main() -> None:
    names = sys.argv[1:] or list(KERNELS)
    replies = [fenced(KERNELS[name]) for name in names]
    with scratch_folder() as folder, night_in(folder, ModelServer(replies.__getitem__)) as night:
        for name in names:
            problem = ROOT / "examples/transformer/norm.py"
            [run] = night.json("optimize", problem, *MODEL, "--budget", 1)
            print(f"A kernel that is {name}:", flush=True)
            print(night.run("gate", run["run"], status=int(name != "right"))[0], flush=True)


if __name__ == "__main__":
    main()
