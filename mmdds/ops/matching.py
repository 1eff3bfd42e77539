"""Greedy one-to-one matching, for a whole batch at once."""

import torch
from torch import Tensor


def greedy_match(affinity: Tensor, threshold: float | Tensor) -> Tensor:
    """Let each row in turn take the free column of highest affinity, if that is at least `threshold`.

    Args:
        affinity: [..., N, M] in [0, 1]; 0 forbids a pair. Ties go to the first column.
        threshold: above 0; a tensor broadcasts with the leading dimensions.

    Returns:
        [..., N]: the column of each row, or -1.
    """
    *leading, rows, columns = affinity.shape
    batch = torch.broadcast_shapes(tuple(leading), torch.as_tensor(threshold).shape)
    if rows == 0 or columns == 0:
        return torch.full((*batch, rows), -1, device=affinity.device)
    # The spare last column absorbs the rows that match nothing.
    free = affinity.new_ones(*batch, columns + 1)
    taken = []
    for row in affinity.unbind(-2):
        best, column = (row * free[..., :-1]).max(-1)
        column.masked_fill_(best < threshold, columns)
        free.scatter_(-1, column[..., None], 0.0)
        taken.append(column)
    matches = torch.stack(taken, -1)
    return matches.masked_fill_(matches == columns, -1)
