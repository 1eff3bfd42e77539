"""Multi-head attention straight through the fused kernel."""

import torch.nn.functional as F
from torch import Tensor, nn


def attend(
    layer: nn.MultiheadAttention, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None
) -> Tensor:
    """Apply the layer's weights to [B, N, C] tokens, without dropout. `visible` [N, N] says what each query may see."""
    parts = zip((query, key, value), layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    query, key, value = (
        F.linear(*part).unflatten(2, (layer.num_heads, layer.head_dim)).transpose(1, 2) for part in parts
    )
    return layer.out_proj(F.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2))
