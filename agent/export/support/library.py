import ctypes
import functools
import os
import subprocess
import tempfile

import torch


@functools.cache
def _kband_compile(source: str, *flags: str) -> ctypes.CDLL:
    """Once in each process, at the first call."""
    compiler, file = os.environ.get("CC", "cc"), "kernel.c"
    if "-gencode" in flags:
        from torch.utils.cpp_extension import CUDA_HOME

        compiler, file = f"{CUDA_HOME}/bin/nvcc", "kernel.cu"
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/{file}", "w", encoding="utf-8") as out:
            out.write(source)
        command = [compiler, "-shared", "-o", "kernel.so", file, *flags]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if built.returncode:
            raise RuntimeError(f"cannot compile the kernel:\n{built.stderr}")
        return ctypes.CDLL(f"{folder}/kernel.so")


def _kband_run(
    build: tuple[str, ...], name: str, tensors: list[torch.Tensor], *numbers: float
) -> bool:
    """False if the library has no kernel for these arguments."""
    function = getattr(_kband_compile(*build), name)
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
    values = [ctypes.c_int64(n) if isinstance(n, int) else ctypes.c_double(n) for n in numbers]
    if not tensors[0].is_cuda:
        return bool(function(*pointers, *values) == 0)
    with torch.cuda.device(tensors[0].device):
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        status = function(*pointers, *values, stream)
    not_supported = 801
    if status not in (0, not_supported):
        raise RuntimeError(f"{name} failed with CUDA error {status}")
    return bool(status == 0)
