"""A task in KernelBench's format."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3)
        self.norm = nn.BatchNorm2d(channels)
        self.scale = nn.Parameter(torch.ones(channels, 1, 1))

    def forward(self, x, picks):
        y = self.norm(self.conv(torch.relu(x))) * self.scale
        return y.flatten(1).gather(1, picks)


def get_inputs():
    return [torch.rand(8, 64, 18, 18), torch.randint(0, 64 * 256, (8, 500))]


def get_init_inputs():
    return [64]
