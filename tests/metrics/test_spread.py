import numpy as np
import pytest

from radpair.metrics import spread
from radpair.metrics.spread import deviation_ratio


@pytest.fixture
def rng(monkeypatch):
    monkeypatch.setattr(spread, "_PERMUTATIONS", 199)
    return np.random.default_rng(0)


def test_the_ratio_is_of_spreads_within_models(rng):
    a = np.array([[1.0, 2, 3, 4, 5], [11, 12, 13, 14, 15]])
    assert deviation_ratio(a, 4 * a[:1, ::-1], rng).mean == pytest.approx(0.25)


@pytest.mark.parametrize("collapses", [0, 0.05])
@pytest.mark.parametrize("seeds", [5, 20])
def test_its_interval_covers_a_planted_ratio_with_shared_luck_and_collapsed_runs(rng, seeds, collapses):
    def covers():
        luck = rng.normal(size=seeds) + rng.normal(size=(4, seeds))
        scores = luck - 30 * (rng.random(luck.shape) < collapses)
        found = deviation_ratio(0.5 * scores[:3], scores[3:], rng)
        assert (found.p >= 0.05) == (found.low < 1 < found.high)
        return found.low < 0.5 < found.high

    assert np.mean([covers() for _ in range(50)]) >= 0.9


def test_a_large_ratio_is_found(rng):
    found = deviation_ratio(rng.normal(size=(4, 20)), 3 * rng.normal(size=(3, 20)), rng)
    assert 0.2 < found.low < 1 / 3 < found.high < 0.5


def test_seeds_that_all_agree_have_no_ratio(rng):
    assert np.isnan(deviation_ratio(np.ones((2, 5)), np.arange(5.0)[None], rng).mean)
