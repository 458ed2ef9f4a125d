from itertools import combinations

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import f1_score

from radpair.labelling.classifier import Output
from radpair.labelling.decoders import Thresholds
from radpair.labelling.expected_f1 import best_sets
from radpair.labelling.thresholds import GRID, one_threshold, threshold_curve, threshold_per_label

LABELS = 6


def f1(a, b):
    return 2 * len(a & b) / (len(a) + len(b)) if a or b else 1


def padded(sets):
    return torch.tensor([[sorted(held) + [LABELS] * (LABELS - len(held)) for held in sets]])


@pytest.mark.parametrize("seed", range(30))
def test_no_set_has_a_higher_expected_f1(seed):
    rng = np.random.default_rng(seed)
    sets = [set(np.flatnonzero(rng.random(LABELS) < seed / 40).tolist()) for _ in range(5)]
    weights = rng.dirichlet(np.ones(5))

    def expected(chosen):
        return sum(weight * f1(set(chosen), held) for weight, held in zip(weights, sets, strict=True))

    chosen, _ = best_sets(torch.tensor(weights[None]).float(), padded(sets), torch.rand(1, LABELS), share=0)
    every = [subset for size in range(LABELS + 1) for subset in combinations(range(LABELS), size)]
    assert expected(np.flatnonzero(chosen[0]).tolist()) == pytest.approx(max(map(expected, every)))


def test_a_sure_classifier_outvotes_the_neighbours_by_its_share():
    sure = torch.tensor([[0.0, 1, 1, 0, 0, 0]])
    chosen = [best_sets(torch.ones(1, 1), padded([{5}]), sure, share)[0][0] for share in (0.1, 0.9)]
    assert [np.flatnonzero(row).tolist() for row in chosen] == [[5], [1, 2]]


def sample_f1(truth, chosen):
    return f1_score(truth, chosen, average="samples", zero_division=1)


@pytest.mark.parametrize("seed", range(3))
def test_thresholds_against_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.beta(0.4, 1, (80, 4)).astype(np.float32)
    truth = rng.random((80, 4)) < probabilities ** np.array([0.3, 1, 1, 3])
    stored = sparse.csr_array(truth.astype(np.float32))
    curve = [sample_f1(truth, probabilities >= threshold) for threshold in GRID]
    np.testing.assert_allclose(threshold_curve(probabilities, stored), curve)
    assert sample_f1(truth, probabilities >= one_threshold(probabilities, stored)) == pytest.approx(
        max(curve)
    )

    expected = one_threshold(probabilities, stored)
    for label in np.argsort(-truth.sum(0), kind="stable"):
        trials = [np.where(np.arange(4) == label, threshold, expected) for threshold in GRID]
        trials.sort(key=lambda trial: abs(trial[label] - expected[label]))
        expected = max(trials, key=lambda trial: round(sample_f1(truth, probabilities >= trial), 9))
    assert threshold_per_label(probabilities, stored).tolist() == expected.tolist()


def test_an_ensemble_takes_the_intersection():
    outputs = [Output(torch.tensor([row]), None) for row in ([0.9, 0.9, 0.3], [0.3, 0.1, 0.9])]
    chosen, _ = Thresholds(torch.tensor([[0.5, 0.5, 0.5], [0.2, 0.2, 0.2]]))(outputs)
    assert chosen.tolist() == [[True, False, False]]
