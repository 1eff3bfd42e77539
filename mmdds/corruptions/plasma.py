"""The cloud-like field behind fog."""

from torch import Tensor

from mmdds.corruptions.randomness import Randomness


def plasma(side: int, decay: float, random: Randomness) -> Tensor:
    """Diamond-square fractals [B, side, side] that tile and span 0 to 1.

    `side` is a power of two. The random offsets shrink by `decay` squared from one scale to the next.
    """
    offsets = random.symmetric(side * side)
    field, amplitude = offsets.new_zeros(len(offsets), 1, 1), 1.0
    while (size := field.shape[1]) < side:
        centres, tops, lefts = (offsets[:, size * size : 4 * size * size] * amplitude).view(-1, 3, size, size).unbind(1)
        along, down = field + field.roll(-1, 2), field + field.roll(-1, 1)
        centres.add_(along + along.roll(-1, 1), alpha=0.25)
        tops.add_(along.add_(centres).add_(centres.roll(1, 1)), alpha=0.25)
        lefts.add_(down.add_(centres).add_(centres.roll(1, 2)), alpha=0.25)
        finer = field.new_empty(len(field), 2 * size, 2 * size)
        finer[:, ::2, ::2], finer[:, ::2, 1::2], finer[:, 1::2, ::2], finer[:, 1::2, 1::2] = field, tops, lefts, centres
        field, amplitude = finer, amplitude / decay**2
    lowest, highest = field.amin((1, 2), keepdim=True), field.amax((1, 2), keepdim=True)
    return field.sub_(lowest).div_(highest - lowest)
