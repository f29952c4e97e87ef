"""PyTorch's global state, which kernels that share a process must not pass on to one another."""

import torch

SWITCHES = [
    (torch.backends.cuda.matmul, "allow_tf32"),
    (torch.backends.cudnn, "allow_tf32"),
    (torch.backends.cudnn, "benchmark"),
]
Switches = list[bool]

PATCHABLE = [torch, torch.cuda, torch.nn, torch.nn.functional, torch.Tensor]
PATCHABLE += [item for item in vars(torch.nn).values() if isinstance(item, type)]
ORIGINALS = [(owner, {k: v for k, v in vars(owner).items() if callable(v)}) for owner in PATCHABLE]


def switches_for(tf32: str) -> Switches:
    return [tf32 == "on", tf32 != "off", False]


def read_switches() -> Switches:
    def read(owner: object, name: str) -> bool:
        try:
            return bool(getattr(owner, name))
        except RuntimeError:  # TF32 was turned on through the newer interface.
            return True

    return [read(owner, name) for owner, name in SWITCHES]


def apply(switches: Switches) -> None:
    for (owner, name), value in zip(SWITCHES, switches, strict=True):
        setattr(owner, name, value)
    torch.set_grad_enabled(False)
    torch.set_default_dtype(torch.float32)


def undo_patches() -> None:
    for owner, originals in ORIGINALS:
        present = vars(owner)
        for name, original in originals.items():
            if present.get(name) is not original:
                setattr(owner, name, original)
