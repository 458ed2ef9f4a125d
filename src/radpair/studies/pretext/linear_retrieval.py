"""Retrieval's control: ridge regression from an image's mean region to its text's TF-IDF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from radpair.datasets.pairs import Pairs
from radpair.runs.run import Attempt, Run
from radpair.studies.pretext.names import DEFAULT
from radpair.studies.pretext.ranks import Vectors, headline_recall, write_ranks
from radpair.studies.pretext.scenarios import LINEAR, as_file_name
from radpair.studies.pretext.setup import Setup
from radpair.training.loop import in_batches

ALGORITHM_VERSION = 1

_PENALTIES = (300, 1000, 3000, 10_000, 30_000, 100_000)
_MOST_WORDS = 8192


@dataclass(frozen=True)
class LinearRetrieval(Run):
    """It learns from every pair that a scenario sees. It has no chance in it, so it is run once."""

    stage = "retrieval"

    setup: Setup

    @property
    def title(self) -> str:
        return as_file_name(LINEAR)

    @cached_property
    def spec(self) -> dict[str, Any]:
        setup = self.setup
        own = {
            "scenario": LINEAR,
            "variant": DEFAULT,
            "pretrain_seed": 0,
            "seed": 0,
            "algorithm": ALGORITHM_VERSION,
        }
        return own | setup.feature_spec | setup.data_spec | {"external": setup.data.external_fingerprints}

    @property
    def steps(self) -> int:
        return len(_PENALTIES)

    @property
    def batch(self) -> int:
        return self.setup.data.split_sizes["valid"]

    def execute(self, attempt: Attempt) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        data = self.setup.data
        train = data.internal.select(data.internal.table["split"].isin(["pretrain", "finetune"]))
        words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|\S", max_features=_MOST_WORDS)
        ridge = Ridge(self._images(train), words.fit_transform(train.table["text"]))

        def vectors(pairs: Pairs, penalty: float) -> Vectors:
            return ridge.vectors(self._images(pairs), words.transform(pairs.table["text"]), penalty)

        valid, recalls = data.split("valid"), {}
        for penalty in _PENALTIES:
            recalls[penalty] = headline_recall(valid, vectors(valid, penalty))
            attempt.advance(1)
        best = max(recalls, key=recalls.__getitem__)
        tests = {name: vectors(pairs, best) for name, pairs in data.test_sets.items()}
        write_ranks(self, data, vectors(valid, best), tests, attempt.folder, penalty=best)

    def _images(self, pairs: Pairs) -> NDArray[np.float64]:
        store, digests = self.setup.corpus.store, pairs.table["digest"].to_numpy()
        parts = (
            store.read(digests[rows].tolist())[0].float().mean(dim=1)
            for rows in in_batches(np.arange(len(pairs)))
        )
        return np.concatenate([part.numpy() for part in parts], dtype=float)


class Ridge:
    """For every penalty at once. scikit-learn's would need all texts as one dense matrix."""

    def __init__(self, images: NDArray[np.float64], texts: sparse.csr_matrix) -> None:
        self._mean, self._scale = images.mean(axis=0), images.std(axis=0) + 1e-6
        self._usual_text = np.asarray(texts.mean(axis=0))
        standard = (images - self._mean) / self._scale
        self._strengths, self._axes = np.linalg.eigh(standard.T @ standard)
        self._to_words = (texts.T @ standard @ self._axes).T

    def vectors(self, images: NDArray[np.float64], texts: sparse.csr_matrix, penalty: float) -> Vectors:
        """Their product is the cosine of the predicted and the true TF-IDF, both less the mean one."""
        along = (images - self._mean) / self._scale @ self._axes / (self._strengths + penalty)
        usual = self._usual_text
        lengths = np.sqrt(((along @ (self._to_words @ self._to_words.T)) * along).sum(axis=1, keepdims=True))
        squares = np.asarray(texts.multiply(texts).sum(axis=1)) - 2 * (texts @ usual.T) + usual @ usual.T
        centred = texts @ self._to_words.T - usual @ self._to_words.T
        sides = along / lengths.clip(min=1e-12), centred / np.sqrt(squares.clip(min=1e-12))
        return Vectors(*(side.astype(np.float32) for side in sides))
