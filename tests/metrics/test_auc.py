import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from radpair.metrics.auc import areas, draw_counts, roc_curve


@given(
    st.integers(0, 999), st.integers(2, 120), st.sampled_from([0, 1, 9]), st.sampled_from([0.05, 0.5, 0.9])
)
def test_each_resample_matches_scikit_learn_with_and_without_ties(seed, cases, decimals, prevalence):
    rng = np.random.default_rng(seed)
    truth, scores = rng.random(cases) < prevalence, rng.random(cases).round(decimals)
    truth[:2] = True, False
    groups, counts = rng.integers(cases, size=cases), draw_counts(cases, 3, rng)
    for found, drawn in zip(areas(truth, scores, groups, counts).T, counts.T.astype(int), strict=True):
        sample = truth.repeat(drawn[groups]), scores.repeat(drawn[groups])
        expected = [np.nan] * 2
        if len(set(sample[0])) == 2:
            expected = [metrics.roc_auc_score(*sample), metrics.average_precision_score(*sample)]
        assert found == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_the_counts_are_the_sample_and_then_draws_with_replacement():
    counts = draw_counts(50, 2000, np.random.default_rng(0))
    assert (counts[:, 0] == 1).all()
    assert (counts.sum(axis=0) == 50).all()
    assert (counts[:, 1:] == 0).mean() == pytest.approx((1 - 1 / 50) ** 50, abs=0.005)


@pytest.mark.parametrize("only", [True, False])
def test_a_label_with_one_class_is_undefined(only):
    truth, scores = np.full(3, only), np.array([0.1, 0.5, 0.9])
    assert np.isnan(areas(truth, scores, np.arange(3), np.ones((3, 1), "float32"))).all()
    assert np.isnan(roc_curve(truth, scores, scores)).all()


@pytest.mark.parametrize("decimals", [1, 9])
def test_the_curve_is_scikit_learns(decimals):
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    scores, rates = (truth + rng.normal(size=200)).round(decimals), rng.random(50)
    expected = np.interp(rates, *metrics.roc_curve(truth, scores)[:2])
    assert roc_curve(truth, scores, rates) == pytest.approx(expected)
