"""A two-sample test of whether random results have the same distribution."""

import math

import torch
from torch import Tensor

# The chance that two samples of one distribution are told apart.
SIGNIFICANCE = 1e-6


def ranks(draws: Tensor, tolerance: float) -> Tensor:
    """Each number's place in its row. Those that agree within the tolerance share the middle of their places."""
    ordered, order = draws.sort()
    is_new = ~torch.isclose(ordered[:, 1:], ordered[:, :-1], rtol=tolerance, atol=tolerance, equal_nan=True)
    groups = torch.nn.functional.pad(is_new.cumsum(1), (1, 0))
    middles = (torch.searchsorted(groups, groups) + torch.searchsorted(groups, groups, right=True)) / 2
    return torch.empty_like(middles).scatter_(1, order, middles)


def assert_same_distribution(found: Tensor, expected: Tensor, tolerance: float) -> None:
    """Each has a row for each element of the result, and a column for each independent draw.

    This is the Kolmogorov-Smirnov test of each element, and of the mean and the spread of the ranks in a draw. Those
    two show a small bias that the elements share, and whether they depend on each other alike.
    """
    count = found.shape[1]
    elements = ranks(torch.cat([found, expected], 1).double(), tolerance).double()
    statistics = torch.cat([elements, elements.sum(0, True), (elements - count).abs().sum(0, True)])
    ours, theirs = (half.sort().values.contiguous() for half in statistics.split(count, 1))
    below = [torch.searchsorted(sample, statistics, right=True) for sample in (ours, theirs)]
    distances = (below[0] - below[1]).abs().amax(1) / count
    limit = math.sqrt(math.log(2 * len(statistics) / SIGNIFICANCE) / count)
    worst = int(distances.argmax())
    assert distances[worst] <= limit, f"statistic {worst} is {distances[worst]:.2f} apart, more than {limit:.2f}"
