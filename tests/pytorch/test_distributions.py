"""The sweep's test of random operators tells apart what it should. This needs no device."""

import pytest
import torch
from distributions import assert_same_distribution
from torch.nn.functional import dropout

SHAPE = (25, 1000)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def dropped(chance=0.5):
    return dropout(torch.ones(SHAPE), chance)


def test_fresh_draws_and_rounding_pass():
    assert_same_distribution(torch.randn(SHAPE), torch.randn(SHAPE), 1e-4)
    assert_same_distribution(dropped() * (1 + 1e-6), dropped(), 1e-4)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        pytest.param(lambda: torch.randn(SHAPE) + 0.15, lambda: torch.randn(SHAPE), id="shifted"),
        pytest.param(lambda: torch.randn(SHAPE) * 1.15, lambda: torch.randn(SHAPE), id="wider"),
        pytest.param(lambda: torch.randn(SHAPE[1]).expand(SHAPE), lambda: torch.randn(SHAPE), id="repeated"),
        pytest.param(lambda: dropped() * 1.001, dropped, id="scaled"),
        pytest.param(lambda: dropped(0.56).sign() * 2, dropped, id="rarer"),
    ],
)
def test_faults_show(wrong, right):
    with pytest.raises(AssertionError):
        assert_same_distribution(wrong(), right(), 1e-4)
