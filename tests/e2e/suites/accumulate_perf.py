"""The timing script of accumulate.py. Its first shape is one that the wrapper refuses."""

import torch
from performance_utils import Performance_Metrics
from TritonBench_v1.accumulate import accumulate


class performance_metrics(Performance_Metrics):
    def __init__(self, dtype=None, is_backward=False, **kwargs):
        super().__init__("accumulate", dtype=dtype, is_backward=is_backward, **kwargs)

    def get_input_tensors(self):
        for rows in (4, 16, 256):
            weights = torch.randn(48, 32).t()
            self.input_tensors.append((torch.rand(rows, 32), weights, torch.zeros(rows), 0.5))

    def to_cuda(self, input_tensor):
        return (*(tensor.cuda() for tensor in input_tensor[:3]), input_tensor[3])

    def call_op(self, input_tensor):
        x, weights, total, gain = input_tensor
        return accumulate(x, weights, total, gain)
