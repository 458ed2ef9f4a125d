import numpy as np
import pytest
from simulated_default_studies import measure_rates

from radpair.metrics.pooled_variance import find_outliers, pool_variance

DIFFERENCE = np.array([1.0, -1, 0, 0, 0, 0, 0, 0])


def test_pooled_variance_is_the_residual_mean_square_of_a_two_way_anova():
    scores = np.random.default_rng(0).normal(size=(8, 6))
    design = np.hstack([np.repeat(np.eye(8), 6, axis=0), np.tile(np.eye(6), (8, 1))[:, 1:]])
    [residual_sum] = np.linalg.lstsq(design, scores.ravel())[1]
    assert not find_outliers(scores).any()
    assert pool_variance(scores, DIFFERENCE) == pytest.approx((2 * residual_sum / 35, 35))


def test_effects_of_a_scenario_or_a_seed_do_not_change_the_variance():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(8, 6))
    shifted = scores + 10 * rng.normal(size=(8, 1)) + 10 * rng.normal(size=6)
    assert pool_variance(shifted, DIFFERENCE) == pytest.approx(pool_variance(scores, DIFFERENCE))


def test_a_noisy_scenario_is_left_out_of_the_pool():
    scores = np.random.default_rng(0).normal(size=(8, 6))
    expected = pool_variance(scores[:7], DIFFERENCE[:7])
    scores[7] *= 20
    assert pool_variance(scores, DIFFERENCE) == pytest.approx(expected)
    assert pool_variance(scores, DIFFERENCE[::-1]) is None


def test_the_outlier_test_has_its_nominal_error_rate():
    studies = np.random.default_rng(0).normal(size=(2000, 8, 6))
    assert np.mean([find_outliers(scores) for scores in studies]) == pytest.approx(0.02, abs=0.004)


def test_simulated_default_studies_are_calibrated():
    """The limits are wide for so few studies. The benchmark runs a thousand."""
    rates = measure_rates(15)
    assert rates["false difference"].mean() < 15
    assert rates["covers a difference"].mean() > 90
    assert rates["finds the effect"].max() > 60
