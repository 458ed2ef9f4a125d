"""The default model of sentences, which stores and writes only attested text."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from radpair.core.device import Compute
from radpair.labelling.storage import load_decoder, save_decoder
from radpair.studies.captions.expectation import Expectation
from radpair.studies.captions.generator.token_statistics import TokenStatistics
from radpair.studies.captions.sentences import SentenceModel
from radpair.studies.captions.vocabulary import lengths_of

_STATISTICS_FILE = "token_statistics.safetensors"
_FALLBACK_SCORE = -2.0  # below every finished sentence's by more than any margin
_PASSAGES_AT_ONCE = 128  # bounds a tensor of images x neighbours x passages


@dataclass(frozen=True)
class AttestedSentenceModel(SentenceModel):
    """Its `captions` are attested passages, which belong to no image."""

    kind = "attested sentences"

    statistics: TokenStatistics

    def _get_statistics(self) -> TokenStatistics:
        return self.statistics

    def _retrieve_captions(self, expectation: Expectation, modalities: Tensor) -> tuple[list[str], Tensor]:
        """Where no passage names the modality, the bag of words is the fallback for an unfinished search."""
        bags = expectation.best_bags(self.vocabulary)
        if not self.captions:
            return bags, torch.full((len(bags),), _FALLBACK_SCORE)
        sums = torch.from_numpy(self._passage_labels @ expectation.chances.numpy().T).T
        lengths = self._passage_lengths.expand_as(sums).split(_PASSAGES_AT_ONCE, dim=1)
        expected = sums * torch.cat(list(map(expectation.worth, lengths)), dim=1)
        rows = torch.arange(len(self.captions)).expand_as(sums)
        passages, scores = self._select_caption(rows, expected, modalities)
        fits = scores >= 0
        chosen = [passage if fit else bag for passage, bag, fit in zip(passages, bags, fits, strict=True)]
        return chosen, scores.where(fits, _FALLBACK_SCORE)

    @cached_property
    def _passage_labels(self) -> sparse.csr_array:
        return self.vocabulary.matrix(self.captions)

    @cached_property
    def _passage_lengths(self) -> Tensor:
        return lengths_of(self.captions)

    def _save_own(self, folder: Path) -> dict[str, Any]:
        save_decoder(self.statistics, folder / _STATISTICS_FILE)
        return super()._save_own(folder)

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        statistics = load_decoder(folder / _STATISTICS_FILE, [TokenStatistics])
        return super()._load_own(folder, about, compute) | {"statistics": statistics}
