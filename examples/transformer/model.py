"""A small decoder with random weights, for one sequence at a time."""

import torch
from norm import rms_norm
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, WORDS, LONGEST = 512, 8, 4, 4096, 512


def gains() -> nn.Parameter:
    return nn.Parameter(1 + 0.25 * torch.randn(WIDTH))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = gains(), gains()
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.register_buffer("cache", torch.zeros(2, 1, HEADS, LONGEST, WIDTH // HEADS))

    def forward(self, x: Tensor, start: int) -> Tensor:
        end = start + len(x)
        qkv = self.qkv(rms_norm(x, self.before_attention))
        qkv = qkv.view(1, len(x), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        self.cache[..., start:end, :] = qkv[1:]
        keys, values = self.cache[..., :end, :]
        seen = functional.scaled_dot_product_attention(qkv[0], keys, values, is_causal=not start)
        x = x + self.mix(seen[0].transpose(0, 1).flatten(1))
        return x + self.down(functional.gelu(self.up(rms_norm(x, self.before_mlp))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.before_head, self.head = gains(), nn.Linear(WIDTH, WORDS)

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        """Takes a whole prompt, or the one token at `start`, and gives logits."""
        x = self.words(tokens) + self.places.weight[start : start + len(tokens)]
        for layer in self.layers:
            x = layer(x, start)
        return self.head(rms_norm(x, self.before_head))
