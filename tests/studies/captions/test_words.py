from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from scipy import sparse
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from radpair.labelling.classifier import Output
from radpair.labelling.examples import LabelledImages, StoredImages
from radpair.studies.captions.expectation import WordMemory, fixed_bag
from radpair.studies.captions.paper import Rule, search_rules
from radpair.studies.captions.ridge import Ridge
from radpair.studies.captions.vocabulary import Vocabulary, labels_of

ROUGE = RougeScorer(["rouge1"])


def by_three_patients(*captions):
    return pd.DataFrame([(text, name) for text in captions for name in "abc"], columns=["text", "patient"])


def mean_rouge(caption, true, weights=None):
    return np.average([ROUGE.score(truth, caption)["rouge1"].fmeasure for truth in true], weights=weights)


def every_bag(vocabulary):
    sizes = range(1, len(vocabulary.words) + 1)
    return {" ".join(bag) for size in sizes for bag in combinations(vocabulary.words, size)}


def captions(least, most):
    words = st.lists(st.sampled_from("abcd"), min_size=least, max_size=most).map(" ".join)
    return st.lists(words, min_size=2, max_size=5)


def test_labels_are_cleaned_words_with_their_repeats():
    assert labels_of("The 2-cm mass, the λ") == ["the", "numbercm", "mass", "the#2", "λ"]


def test_a_word_of_few_patients_is_no_label():
    rows = pd.DataFrame({"text": ["ct smith"] * 4 + ["ct"], "patient": ["a", "A", "a", "b", "c"]})
    assert Vocabulary.of(rows, 10, repeats=False).names == ["ct"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule("top-n", 2, "probability"), "mass ct"),
        (Rule("top-n", 2, "position"), "ct mass"),
        (Rule("threshold", 0.25, "probability"), "mass ct shows"),
        (Rule("threshold", 0.25, "position"), "ct shows mass"),
        (Rule("threshold", 0.95, "position"), "mass"),
    ],
)
def test_the_papers_rules(rule, expected):
    vocabulary = Vocabulary.of(by_three_patients("ct shows mass", "ct shows mass", "mass ct a"), 9, False)
    chances = {"mass": 0.9, "ct": 0.5, "shows": 0.3, "a": 0.1}
    assert rule.captions(torch.tensor([[chances[name] for name in vocabulary.names]]), vocabulary) == [
        expected
    ]


def test_the_search_finds_a_planted_length_threshold_and_order():
    words = [a + b for a in "abcdef" for b in "abcdef"]
    vocabulary = Vocabulary.of(by_three_patients(" ".join(words)), 99, repeats=False)
    probabilities = torch.zeros(2, 36)
    probabilities[:, :19], probabilities[:, 19:] = torch.linspace(0.315, 0.9, 19), 0.305
    probabilities[1] /= 10
    rules = search_rules(probabilities, vocabulary, [" ".join(words[:19])] * 2)
    assert rules[:2] == [Rule("top-n", 19, "position"), Rule("top-n", 19, "probability")]
    assert [rule.limit for rule in search_rules(probabilities[:1], vocabulary, [" ".join(words[:19])])].count(
        0.31
    ) == 2


@given(captions(1, 4))
def test_no_bag_beats_the_fixed_one(true):
    vocabulary = Vocabulary.of(by_three_patients(*true), 99, repeats=True)
    best = max(mean_rouge(bag, true) for bag in every_bag(vocabulary))
    assert mean_rouge(fixed_bag(true, vocabulary), true) == pytest.approx(best)


@given(captions(3, 3), st.integers(0, 99))
def test_expected_rouge_is_the_weighted_mean_over_neighbours_of_one_length(known, seed):
    vocabulary = Vocabulary.of(by_three_patients(*known), 99, repeats=True)
    embeddings = torch.randn(len(known) + 1, 8, generator=torch.Generator().manual_seed(seed))
    blank = torch.zeros(1, len(vocabulary.names))
    memory = WordMemory.remembering([Output(blank, embeddings[1:])], known, vocabulary).weighing(2.0, 0.0)
    expectation = memory.expect(Output(blank, embeddings[:1]))
    true, weights = [known[row] for row in expectation.neighbours[0]], expectation.weights[0].numpy()

    own = [mean_rouge(caption, true, weights) for caption in true]
    assert memory.expected_of_neighbours(expectation)[0].tolist() == pytest.approx(own, abs=1e-5)
    best = max(mean_rouge(bag, true, weights) for bag in every_bag(vocabulary))
    assert mean_rouge(expectation.best_bags(vocabulary)[0], true, weights) == pytest.approx(best, abs=1e-5)


def test_the_ridge_is_scikit_learns():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(3, 2, (300, 5)).astype("f4"), (rng.random((300, 4)) < 0.3).astype("f4")
    store = SimpleNamespace(read=lambda rows: [torch.from_numpy(features[rows, None])])
    examples = LabelledImages(StoredImages([store], range(300)), sparse.csr_array(labels))
    ridge = Ridge.fit(examples, torch.tensor([5.0, 15.0] * 150))
    # 1 / 15 and 1 / 25, over their mean for a word: (5 / 15 + 15 / 25) / 20
    targets = labels * np.array([[10 / 7], [6 / 7]] * 150)
    reference = make_pipeline(StandardScaler(), linear_model.Ridge(alpha=5 * 5)).fit(features, targets)
    assert ridge(torch.from_numpy(features)).numpy() == pytest.approx(reference.predict(features), abs=1e-5)
