"""What the runner's library asks of Python. Each method is an op, and may raise."""

import contextlib
import ctypes
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch._dynamo  # Half of PyTorch imports it on first use, which takes seconds.

from kband import faults, jit, suites
from kband.kernel import Kernel

# Less than this is not worth the time that allocating it again takes.
KEPT_BYTES = 1 << 30

Numbers = Any  # A pointer to 64-bit words.


def versions() -> str:
    return f"PyTorch {torch.__version__}" + jit.version()


class Host:
    def __init__(self) -> None:
        self.kernels: dict[int, Kernel] = {}
        self.device = torch.device("cpu")

    def open(self, _: int, text: str, numbers: Numbers) -> list[str]:
        """Gives the paths that Python must be able to read."""
        request = json.loads(text)
        tempfile.tempdir = request["folder"]
        os.chdir(request["folder"])
        os.environ.update(HOME=request["folder"], TMPDIR=request["folder"], USER="kband")
        for tool in ("TRITON", "TORCHINDUCTOR"):
            os.environ[f"{tool}_CACHE_DIR"] = os.path.abspath(tool.lower())
        os.environ["TRITON_CACHE_AUTOTUNING"] = "1"
        # torch.compile would leave a progress bar's thread, to be taken for the kernel's.
        torch.hub.tqdm.monitor_interval = 0
        if request["backend"] == "cuda":
            self.device = torch.device("cuda", request["index"])
            torch.cuda.set_device(self.device)
            os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
        tools = Path(sys.executable).parent
        os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        # A virtual environment may be the root of the user's project, so only its tool folders.
        prefixes = {sys.prefix, sys.base_prefix, os.environ.get("CUDA_HOME", sys.prefix)}
        parts = ("bin", "lib", "lib64", "include", "targets", "nvvm", "pyvenv.cfg")
        libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        return [f"{root}/{part}" for root in prefixes for part in parts] + sys.path + libraries

    def load(self, kernel: int, text: str, numbers: Numbers) -> None:
        """Takes the unit, and the stream in numbers[0]."""
        stream = torch.cuda.ExternalStream(numbers[0], self.device) if numbers[0] else None
        self.kernels[kernel] = Kernel(json.loads(text), stream)
        self.kernels[kernel].load()

    def precompile(self, kernel: int, text: str, numbers: Numbers) -> None:
        if self.device.type == "cuda":
            self.kernels[kernel].precompile(json.loads(text))

    def compile_ahead(self, _: int, text: str, numbers: Numbers) -> bool:
        request = json.loads(text)

        def work() -> None:
            kernel = Kernel(request["unit"], None)
            kernel.load()
            kernel.precompile(request["calls"])

        jit.start_ahead(hash(text), work)
        return True

    def unload(self, kernel: int, text: str, numbers: Numbers) -> None:
        if kernel in self.kernels:
            self.kernels.pop(kernel).unload()

    def bind(self, kernel: int, text: str, numbers: Numbers) -> None:
        """Does all that a call needs and that is not the kernel's own work."""
        self.kernels[kernel].bind(text, self.device)

    def call(self, kernel: int, text: str, numbers: Numbers) -> None:
        """Puts the address of each returned tensor at its buffer's place in numbers."""
        self.kernels[kernel].call(numbers)

    def memory(self, kernel: int, text: str, numbers: Numbers) -> None:
        """Gives the peak in bytes since it was last asked, and how often memory was given back."""
        if self.device.type == "cuda":
            stats = torch.cuda.memory_stats_as_nested_dict()
            numbers[0] = stats["allocated_bytes"]["all"]["peak"]
            numbers[1] = stats["segment"]["all"]["freed"]
            torch.cuda.reset_peak_memory_stats()

    def recover(self, kernel: int, text: str, numbers: Numbers) -> None:
        """A failed recording leaves an error behind, which the next launch would report."""
        with contextlib.suppress(RuntimeError):
            torch.ones(1, device=self.device)

    def tidy(self, _: int, text: str, numbers: Numbers) -> None:
        for kernel in self.kernels.values():
            kernel.returned = None
        if self.device.type == "cuda" and torch.cuda.memory_reserved() > KEPT_BYTES:
            torch.cuda.empty_cache()

    def foresee(self, _: int, text: str, numbers: Numbers) -> bool:
        """Compiles what describing a task will need. That takes no turn on the device."""
        task = suites.task_of(json.loads(text))
        if self.device.type == "cuda":
            jit.precompile(task.reference(), task.rehearsals())
        return True

    def describe(self, _: int, text: str, numbers: Numbers) -> dict[str, Any]:
        """Takes a suite's task, and gives it as a problem."""
        return suites.describe(json.loads(text), self.device)


def serve(library: ctypes.CDLL, channel: int, judge: int) -> None:
    host = Host()

    def adapter(op: bytes, kernel: int, text: bytes | None, numbers: Numbers) -> None:
        try:
            answer = getattr(host, op.decode())(kernel, text and text.decode(), numbers)
            if answer is not None:
                library.kb_python_reply(b"answer", json.dumps(answer).encode())
        except BaseException as error:
            known = host.kernels.get(kernel)
            kind, message = faults.explain(
                error, loading=op == b"load", secret=bool(known and known.secret)
            )
            library.kb_python_reply(kind.encode(), message.encode(errors="replace"))

    words = ctypes.POINTER(ctypes.c_uint64)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p, words)
    library.kb_python_serve(channel, judge, signature(adapter))
