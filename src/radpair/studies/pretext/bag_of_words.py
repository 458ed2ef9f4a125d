"""The control that reads only the words: TF-IDF and a linear support vector machine."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from radpair.core.files import write_json
from radpair.core.progress import Advance
from radpair.datasets.pairs import Pairs
from radpair.runs.run import Attempt, Run
from radpair.studies.pretext.names import CHOSEN_FILE, DEFAULT
from radpair.studies.pretext.predictions import score_validation_split, write_predictions
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, as_file_name
from radpair.studies.pretext.setup import Setup

ALGORITHM_VERSION = 1

# Of equal validation scores, the first wins.
_TERMS: dict[str, dict[str, Any]] = {
    "character 2- to 5-grams": {"analyzer": "char_wb", "ngram_range": (2, 5)},
    "word 1- and 2-grams": {"token_pattern": r"\w+|\S", "ngram_range": (1, 2)},
}
_PENALTIES = ("L1", "L2")
_STRENGTHS = (10, 1)  # scikit-learn's C


@dataclass(frozen=True)
class BagOfWords(Run):
    """It has no chance in it, so it is run once."""

    stage = "finetune"

    setup: Setup

    @property
    def title(self) -> str:
        return as_file_name(BAG_OF_WORDS)

    @property
    def spec(self) -> dict[str, Any]:
        start = self.setup.corpus.start
        truncation = {"model": {key: start.identity[key] for key in ("tokenizer", "max_tokens")}}
        return {
            "scenario": BAG_OF_WORDS,
            "pretrain_seed": 0,
            "seed": 0,
            "algorithm": ALGORITHM_VERSION,
            "variant": DEFAULT,
            "external": self.setup.data.external_fingerprints,
            **self.setup.data_spec,
            **(truncation if self.setup.settings.truncate_bag_of_words else {}),
        }

    @property
    def steps(self) -> int:
        return len(_TERMS) * len(_PENALTIES) * len(_STRENGTHS)

    @property
    def batch(self) -> int:
        return self.setup.data.split_sizes["finetune"]

    def execute(self, attempt: Attempt) -> None:
        chosen, scores = max(
            self.candidates(attempt.advance), key=lambda candidate: candidate[0]["valid_auc"] or 0
        )
        write_predictions(self, BAG_OF_WORDS, self.setup.data, scores, attempt.folder)
        write_json(attempt.folder / CHOSEN_FILE, chosen)

    def candidates(self, advance: Advance) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[np.float64]]]]:
        """Each one's description and its scores on the test sets."""
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        data = self.setup.data
        train, valid = data.split("finetune"), data.split("valid")
        train_texts, *scored_texts = map(self._get_texts, (train, valid, *data.test_sets.values()))
        for terms, options in _TERMS.items():
            vectoriser = TfidfVectorizer(sublinear_tf=True, **options)
            known = vectoriser.fit_transform(train_texts)
            asked = [vectoriser.transform(texts) for texts in scored_texts]
            for penalty, strength in product(_PENALTIES, _STRENGTHS):
                weights = np.stack([_fit(known, train.labels[y], penalty, strength) for y in train.labels], 1)
                on_valid, *on_tests = (expit(texts @ weights[:-1] + weights[-1]) for texts in asked)
                score = score_validation_split(valid, on_valid)
                advance(1)
                about = {"terms": terms, "penalty": penalty, "C": strength, "valid_auc": score}
                yield about, dict(zip(data.test_sets, on_tests, strict=True))

    def _get_texts(self, pairs: Pairs) -> list[str]:
        if self.setup.settings.truncate_bag_of_words:
            return self.setup.corpus.truncate_texts(pairs)
        return pairs.table["text"].tolist()


def _fit(
    texts: sparse.csr_matrix, truth: pd.Series[int], penalty: str, strength: float
) -> NDArray[np.float64]:
    """A weight for each term, and then the bias. A label with one class gets zeros."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    if truth.nunique() < 2:
        return np.zeros(texts.shape[1] + 1)
    # Logistic regression scores the same, but its L1 solver takes up to 70 times as long.
    model = LinearSVC(C=strength, penalty=penalty.lower(), class_weight="balanced", random_state=0)
    # Where the words settle a label, the last steps change little. Validation judges the outcome.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(texts, truth)
    return np.append(model.coef_, model.intercept_)
