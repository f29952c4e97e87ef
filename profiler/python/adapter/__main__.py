"""Imports PyTorch once, and forks a runner whenever the judge asks for one."""

import contextlib
import ctypes
import os
import sys

# The judge's choice for compiled kernels would have PyTorch load all of its own.
os.environ["CUDA_MODULE_LOADING"] = "LAZY"
# A fork of a process that has used the GPU cannot use it, and threads do not survive a fork.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
for pool in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
    os.environ[pool] = "1"
# Else Python would read and write in ASCII.
os.environ["LC_ALL"] = "C.UTF-8"


def main() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 1)
    library = ctypes.CDLL(sys.argv[1])
    try:
        from kband import host
    except Exception as error:
        library.kb_python_hello(None, f"{type(error).__name__}: {error}".encode())
        return
    library.kb_python_hello(host.versions().encode(), None)

    judge = os.getppid()
    while (channel := library.kb_python_await()) >= 0:
        # Twice, so that the runner is orphaned and the judge adopts it.
        if (child := os.fork()) == 0:
            with contextlib.suppress(BaseException):
                if os.fork() == 0:
                    os.dup2(nowhere, 0)
                    host.serve(library, channel, judge)
            os._exit(0)
        os.close(channel)
        os.waitpid(child, 0)


main()
