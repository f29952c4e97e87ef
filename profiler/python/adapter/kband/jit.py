"""Compiles a file's Triton kernels for all its shapes at once, into Triton's cache on disk."""

import collections
import contextlib
import functools
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from kband.suites.drawing import Placing

MOST_COMPILERS = 16
META = torch.device("meta")
LIMIT_S = 120
# Triton's autotuner spends 125 ms on each setting at each shape, and this is enough to rank them.
AUTOTUNE_MS = (2, 8)
# So that the candidate in hand comes first.
AHEAD_NICENESS = 10

AT_WORK: set[int] = set()
STARTED: collections.deque[int] = collections.deque(maxlen=256)

try:
    import triton
except ImportError:
    triton = None
else:
    defaults = triton.testing.do_bench.__defaults__
    triton.testing.do_bench.__defaults__ = AUTOTUNE_MS + defaults[len(AUTOTUNE_MS) :]
    # Hashes all of Triton, once for every fork.
    getattr(triton.runtime.cache, "triton_key", str)()


def version() -> str:
    return f", Triton {triton.__version__}" if triton else ""


def compilers() -> int:
    return min(len(os.sched_getaffinity(0)), MOST_COMPILERS)


def in_fork(work: Callable[[], object]) -> int:
    """Whatever fails there is met again, and reported, when the kernel is called."""
    if (child := os.fork()) == 0:
        with contextlib.suppress(BaseException):
            signal.alarm(LIMIT_S)
            work()
        os._exit(0)
    return child


@contextlib.contextmanager
def compiling_in_forks() -> Iterator[None]:
    """Turns each launch into a compile in a process of its own. Cannot be undone."""
    driver, compile_now = triton.runtime.driver.active, triton.compiler.compile
    launch, most = triton.JITFunction.run, compilers()
    children: set[int] = set()
    launchers: set[str] = set()

    def start(work: Callable[[], object]) -> None:
        if len(children) >= most:
            children.discard(os.wait()[0])
        children.add(in_fork(work))

    def compile_later(source: Any, **options: Any) -> object:
        start(lambda: compile_now(source, **options))
        if (signature := str(source.signature)) not in launchers:
            launchers.add(signature)
            start(lambda: driver.launcher_cls(source, None))
        return source

    triton.compiler.compile = compile_later
    triton.JITFunction.run = lambda self, *a, **k: launch(self, *a, **k | {"warmup": True})
    triton.runtime.Autotuner.do_bench = lambda self, run, **_: run() or [1.0] * 3
    triton.runtime.Autotuner.check_disk_cache = lambda self, key, configs, bench: bench()
    yield
    for child in children:
        os.waitpid(child, 0)


@functools.cache
def describe_gpu() -> tuple[int, Any, Any]:
    """For forks, which cannot ask the GPU."""
    driver = triton.runtime.driver.active
    index = driver.get_current_device()
    return index, driver.get_current_target(), torch.cuda.get_device_properties(index)


def start_ahead(key: int, work: Callable[[], object]) -> None:
    """In a fork that is not waited for; not at all if it has been done, or the cores are busy."""
    AT_WORK.difference_update([child for child in AT_WORK if os.waitpid(child, os.WNOHANG)[0]])
    if triton and key not in STARTED and len(AT_WORK) < 2 * compilers():
        describe_gpu()
        STARTED.append(key)
        AT_WORK.add(in_fork(lambda: (os.nice(AHEAD_NICENESS), work())))


def precompile(source: str, calls: Iterable[Callable[[torch.device], object]]) -> None:
    """Makes each call on tensors that have a shape and no data, in a fork."""
    if not triton or "triton" not in source:
        return
    driver = triton.runtime.driver.active
    index, target, properties = describe_gpu()

    def work() -> None:
        driver.get_current_device = torch.cuda.current_device = lambda: index
        driver.get_current_stream = lambda _: 0
        driver.get_current_target = lambda: target
        torch.cuda.get_device_properties = lambda *_: properties
        torch.cuda.device = lambda *_: contextlib.nullcontext()
        torch.Tensor.is_cuda = True
        with compiling_in_forks():
            for call in calls:
                with contextlib.suppress(Exception), Placing(META):
                    call(META)

    os.waitpid(in_fork(work), 0)
