"""The public suites' formats. Each task becomes an ordinary problem."""

from typing import Any

import torch

from kband.suites import contract
from kband.suites.kernelbench import KernelBench
from kband.suites.sol import Sol
from kband.suites.task import Task
from kband.suites.tritonbench import TritonBench

FORMATS: dict[str, type[Task]] = {
    "kernelbench": KernelBench,
    "tritonbench": TritonBench,
    "sol": Sol,
}


def task_of(record: dict[str, Any]) -> Task:
    return FORMATS[record["format"]](record)


def describe(request: dict[str, Any], device: torch.device) -> dict[str, Any]:
    return contract.write(task_of(request), device)
