import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from radpair.metrics.bootstrap import mean_with_interval
from radpair.metrics.set_f1 import manual_f1, set_f1

SETS = st.sets(st.sampled_from("abcde"))
CT, MRI, CHEST = "C0040405", "C0024485", "C0817096"


@given(st.lists(st.tuples(SETS, SETS), min_size=1))
def test_it_is_scikit_learns_mean_over_samples(images):
    predicted, true = zip(*images, strict=True)
    as_matrix = MultiLabelBinarizer(classes=list("abcde")).fit_transform
    expected = f1_score(as_matrix(true), as_matrix(predicted), average="samples", zero_division=1)
    assert set_f1(predicted, true).mean() == pytest.approx(expected)


def test_manual_cuts_both_sides_and_leaves_out_images_with_none():
    predicted = [{CT, MRI, "C1"}, {CT}, {"C1"}, set()]
    true = [{CT, "C2"}, {"C1"}, {CHEST, "C1"}, set()]
    np.testing.assert_allclose(manual_f1(predicted, true), [2 / 3, np.nan, 0, np.nan])


def test_the_interval_is_scipys():
    scores = np.random.default_rng(0).beta(1, 2, 300)
    expected = stats.bootstrap([scores], np.mean, method="percentile", rng=0).confidence_interval
    assert mean_with_interval(scores, range(300)) == pytest.approx((scores.mean(), *expected), abs=0.003)


def test_copies_within_a_patient_add_no_certainty_and_order_changes_nothing():
    scores, order = np.random.default_rng(0).random(50), np.random.default_rng(1).permutation(200)
    copied = mean_with_interval(scores.repeat(4)[order], np.arange(50).repeat(4)[order])
    assert copied == pytest.approx(mean_with_interval(scores, range(50)))
