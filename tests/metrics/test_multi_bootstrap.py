import numpy as np
import pytest
from scipy import stats
from simulated_studies import NOISES, rates

from radpair.metrics.auc import draw_counts
from radpair.metrics.inference import holm
from radpair.metrics.multi_bootstrap import estimate_mean, freedom_of_average


def compute_inference(values, patient_freedom):
    return estimate_mean(values, patient_freedom).compute_inference()


def test_with_no_chance_in_the_patients_it_is_students_test():
    seeds = np.array([0.02, 0.05, -0.01, 0.03, 0.04])
    expected = stats.ttest_1samp(seeds, 0)
    found = compute_inference(np.tile(seeds[:, None], 50), patient_freedom=30)
    assert found == pytest.approx((0.026, *expected.confidence_interval(), expected.pvalue))


def test_with_no_chance_in_the_seeds_it_is_students_test_of_the_patients():
    rng = np.random.default_rng(0)
    patients = rng.normal(0.3, size=12)
    means = patients @ draw_counts(12, 20_000, rng) / 12
    expected = stats.ttest_1samp(patients, 0).confidence_interval()
    assert compute_inference(np.tile(means, (3, 1)), patient_freedom=11)[1:3] == pytest.approx(
        expected, abs=0.01
    )


def test_the_interaction_is_counted_once():
    rng = np.random.default_rng(0)
    counts = draw_counts(400, 300, rng)
    found = [
        compute_inference(rng.normal(size=(50, 400)) @ counts / 400, patient_freedom=399) for _ in range(20)
    ]
    reach = np.mean([each.high - each.mean for each in found])
    assert reach == pytest.approx(2 / np.sqrt(50 * 400), rel=0.07)  # three times would make it 1.7 of that


def test_one_seed_has_no_interval_and_equal_models_do_not_differ():
    assert compute_inference(np.array([[0.8, 0.7, 0.9]]), 10) == pytest.approx(
        (0.8, np.nan, np.nan, np.nan), nan_ok=True
    )
    assert compute_inference(np.zeros((5, 100)), 10) == (0, 0, 0, 1)


def test_seeds_to_halve_an_interval_follow_students_t():
    scores = np.array([0.02, 0.05, -0.01, 0.03, 0.04])
    margins = {count: stats.t.ppf(0.975, count - 1) / count**0.5 for count in range(5, 30)}
    expected = min(count for count, margin in margins.items() if margin <= margins[5] / 2)
    estimate = estimate_mean(np.tile(scores[:, None], 50), patient_freedom=30)
    assert estimate.count_seeds_to_halve(1000) == expected == 13


def test_no_seed_count_halves_an_interval_that_the_patients_dominate():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.02, 200) + rng.normal(0, 0.005, (6, 1))
    assert estimate_mean(values, patient_freedom=100).count_seeds_to_halve(1000) is None


def test_a_rare_label_limits_the_degrees_of_freedom():
    assert freedom_of_average([11], [1]) == pytest.approx(10)
    assert freedom_of_average([11, 11], [1, 1]) == pytest.approx(20)
    assert freedom_of_average([3, 3000], [1, 1]) == pytest.approx(2, abs=0.01)


def test_holms_correction_by_hand():
    found = holm([0.04, np.nan, 0.01, 0.03, 0.005, 0.6])
    assert found == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.025, 0.6], nan_ok=True)
    assert holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_the_truth_in_a_few_simulated_studies(noise):
    """The limits are wide for so few. The benchmark runs a thousand."""
    found = rates(NOISES[noise], studies=12, resamples=100)
    assert found["covers a difference"].min() > 88
    assert found["reports a false one"].max() < 20
    assert found["finds the true one"][20] > 50
