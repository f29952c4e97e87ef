"""The gate's commands. Usage: check.py cache|logits|latency"""

import functools
import statistics
import sys
import time
from collections.abc import Callable

import torch
from model import WORDS, Transformer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PROMPT, SECONDS = 256, 0.5


def make(dtype: torch.dtype) -> tuple[Transformer, torch.Tensor]:
    torch.manual_seed(0)
    model = Transformer().to(torch.bfloat16).to(DEVICE, dtype)
    return model, torch.randint(WORDS, [PROMPT + 1]).to(DEVICE)


def two_steps(model: Transformer, tokens: torch.Tensor) -> torch.Tensor:
    return torch.cat([model(tokens[:PROMPT]), model(tokens[PROMPT:], PROMPT)]).float()


def cache() -> None:
    """A token gets the same logits from the cache as in a whole prompt."""
    model, tokens = make(torch.bfloat16)
    torch.testing.assert_close(two_steps(model, tokens), model(tokens).float(), rtol=0, atol=0.1)


def logits() -> None:
    """Against the same weights in f32, where only the original kernel runs."""
    exact, found = (two_steps(*make(dtype)) for dtype in (torch.float32, torch.bfloat16))
    print(f"logit_error={(found - exact).norm() / exact.norm():.5f}")


def milliseconds(step: Callable[[], torch.Tensor]) -> float:
    times: list[float] = []
    while sum(times[3:]) < SECONDS:
        start = time.perf_counter()
        step()[-1].argmax().item()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def latency() -> None:
    model, tokens = make(torch.bfloat16)
    first = milliseconds(functools.partial(model, tokens[:PROMPT]))
    each = milliseconds(functools.partial(model, tokens[PROMPT:], PROMPT))
    print(f"first_token_ms={first:.4f} output_token_ms={each:.4f}")


if __name__ == "__main__":
    with torch.no_grad():
        {"cache": cache, "logits": logits, "latency": latency}[sys.argv[1]]()
