"""Exceptions as verdicts, in words that help a repair."""

import errno
import os
import re
import traceback

import torch

from kband import sources

MESSAGE_CHARACTERS = 1500
COMPILER_ERRORS = {"CompilationError", "OutOfResources", "PTXASError"}


class Fault(Exception):
    """One that kband found itself. `kind` is invalid, wrong or crash."""

    def __init__(self, kind: str, message: str, details: str = "") -> None:
        super().__init__(message + details)
        self.kind = kind
        self.without_sizes = message


def place_of(error: BaseException) -> str:
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno))
    known = [f"{sources.NAMES[path]}:{line}: " for path, line in frames if path in sources.NAMES]
    return known[-1] if known else ""


def text_of(error: BaseException) -> str:
    text = str(error.msg if isinstance(error, SyntaxError) else error)
    if error.__cause__:
        text += f"\n{text_of(error.__cause__)}"
    if text.startswith("Error building extension"):
        return "\n".join(re.findall(r"^.*\berror\b.*$", text, re.MULTILINE | re.IGNORECASE)[:7])
    # What follows is PyTorch's advice on debugging.
    return re.split(r"\n(?:Search for|CUDA kernel errors might)", text)[0][-MESSAGE_CHARACTERS:]


def lacked_room(error: BaseException) -> bool:
    """Whether the GPU is full of others' work, which says nothing about the kernel."""
    if not isinstance(error, torch.OutOfMemoryError):
        return "CUDA error: out of memory" in str(error)
    asked = re.search(r"allocate ([\d.]+) GiB", str(error))
    needed = torch.cuda.memory_allocated() + (float(asked[1]) * 2**30 if asked else 0)
    return bool(needed < torch.cuda.mem_get_info()[1] / 2)


def explain(error: BaseException, loading: bool = False, secret: bool = False) -> tuple[str, str]:
    """The kind of failure and its message. A `secret` call's sizes must not be given away."""
    if isinstance(error, Fault):
        return error.kind, error.without_sizes if secret else str(error)
    if lacked_room(error):
        return "machine", "the GPU is out of memory"
    if os.strerror(errno.ENOSPC) in str(error):
        return "machine", "there is no room on the disk to compile in"
    name = type(error).__name__
    compiling = loading or any(kind.__name__ in COMPILER_ERRORS for kind in type(error).__mro__)
    text = text_of(error)
    if "illegal memory access" in text:
        text += " (a read or write out of bounds, or a write to an input)"
    text = re.sub(r"\b\d+\b", "N", text) if secret else text
    return "compile" if compiling else "crash", f"{place_of(error)}{name}: {text}"
