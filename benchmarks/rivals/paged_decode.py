"""A gather of the pages and then fused attention, which cuDNN compiles for each shape.

Eager PyTorch cannot attend over pages in place, so this is far slower than a serving library.
"""

# kband: call paged_decode(q, k_cache, v_cache, table, lengths)
import torch
import torch.nn.functional as F
from torch import Tensor


def paged_decode(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, table: Tensor, lengths: Tensor
) -> Tensor:
    batch, (kv_heads, dim) = len(q), k_cache.shape[2:]
    # Every page is taken, since a CUDA graph cannot read the lengths back.
    k, v = (
        cache.index_select(0, table).view(batch, -1, kv_heads, dim).transpose(1, 2)
        for cache in (k_cache, v_cache)
    )
    seen = torch.arange(k.shape[2], device=q.device) < lengths.view(batch, 1, 1, 1)
    # The heads that share keys act as one head's queries, so the keys are read once.
    queries = q.view(batch, kv_heads, -1, dim)
    return F.scaled_dot_product_attention(queries, k, v, attn_mask=seen).reshape(q.shape)
