import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from radpair.metrics.delong import delong


def by_every_pair(truth, a, b):
    """As DeLong and others (1988) define it."""
    wins = [np.heaviside(scores[truth, None] - scores[~truth], 0.5) for scores in (a, b)]
    covariance = sum(np.cov([w.mean(axis) for w in wins]) / wins[0].shape[1 - axis] for axis in (0, 1))
    return wins[0].mean() - wins[1].mean(), np.sqrt([1, -1] @ covariance @ [1, -1])


def sample(seed, decimals=9):
    rng = np.random.default_rng(seed)
    truth = np.arange(60) < 20
    return truth, *(truth * [[1.5], [0.5]] + rng.normal(size=(2, 60))).round(decimals)


@given(st.integers(0, 999), st.sampled_from([0, 9]))
def test_it_matches_the_definition_with_and_without_ties(seed, decimals):
    difference, error = by_every_pair(*sample(seed, decimals))
    expected = *stats.norm.interval(0.95, difference, error), 2 * stats.norm.sf(abs(difference) / error)
    assert delong(*sample(seed, decimals), np.arange(60)) == pytest.approx((difference, *expected))


def test_a_patients_repeated_cases_add_no_certainty():
    repeated = (np.tile(column, 4) for column in (*sample(0), np.arange(60)))
    assert delong(*repeated) == pytest.approx(delong(*sample(0), np.arange(60)))


def test_one_positive_patient_gives_no_test():
    truth, a, b = sample(0)
    assert np.isnan(delong(truth, a, b, np.where(truth, 0, np.arange(60))).p)
    assert delong(truth, a, a, np.arange(60)) == (0, 0, 0, 1)
