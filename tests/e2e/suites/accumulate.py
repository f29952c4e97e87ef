"""A task in TritonBench-G's format, in plain PyTorch so that it runs on any device."""

# ruff: noqa: E501
import torch


def accumulate(x, weights, total, gain):
    assert len(x) >= 8, "too few rows"
    total += x.sum(1)
    return gain * x @ weights


##################################################################################################################################################

result_gold = accumulate(torch.rand(8, 8, device="cuda"), None, None, 1)
