"""The model that writes sentences: the generator's, or a neighbour's if that can expect enough more."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from radpair.core.device import Compute
from radpair.studies.captions.copy_filter import CopyFilter
from radpair.studies.captions.expectation import Expectation
from radpair.studies.captions.generator.lexicon import Lexicon
from radpair.studies.captions.generator.modality import NONE, modality_of, to_name
from radpair.studies.captions.generator.network import GENERATOR_FILE, Generator
from radpair.studies.captions.generator.search import Found, Search, SearchSettings
from radpair.studies.captions.generator.token_statistics import TokenStatistics
from radpair.studies.captions.generator.usage import Usage
from radpair.studies.captions.models import BagModel
from radpair.studies.captions.text_policy import TextPolicy
from radpair.studies.captions.vocabulary import overlap

# No expected ROUGE passes 1, so the ends mean any sentence of the generator's, and always the neighbour's.
MARGINS = (1.0, 0.04, 0.02, 0.01, 0.0, -0.02, -1.0)

_CAPTIONS_FILE = "captions.parquet"
_BEAMS_AT_ONCE = {"cpu": 160, "cuda": 2560}


class Candidates(NamedTuple):
    generated: str  # empty, and infinitely behind, if the search ended no sentence
    retrieved: str
    lead: float  # of the retrieved one, in expected ROUGE-1

    def chosen(self, margin: float) -> str:
        return self.retrieved if self.lead > margin else self.generated


def best_margin(candidates: Sequence[Candidates], true: Sequence[str]) -> float:
    return max(MARGINS, key=lambda margin: overlap([pair.chosen(margin) for pair in candidates], true))


@dataclass(frozen=True)
class SentenceModel(BagModel):
    """Its second classifier detects the modality, and its third, if it has one, the concepts."""

    kind = "sentences"

    captions: Sequence[str]  # of the memory's images
    lexicon: Lexicon
    generator: Generator
    search: SearchSettings
    margin: float

    @property
    def holds(self) -> str:
        return "every caption that it learnt from"

    def cells(self, features: Tensor) -> list[str]:
        pairs = self.candidates(features)
        chosen = [pair.chosen(self.margin) for pair in pairs]
        if self.text_policy is not TextPolicy.FILTERED:
            return chosen
        generated, bags = [pair.generated for pair in pairs], super().cells(features)
        return list(map(self._copy_filter.replace_private, chosen, generated, bags, strict=True))

    def candidates(self, features: Tensor) -> list[Candidates]:
        words, modality, *concepts = self.outputs(features)
        expectation, modalities = self.memory.expect(words), to_name(modality.probabilities)
        probabilities = concepts[0].probabilities if concepts else torch.zeros(len(features), 0)
        generated = self._generate(features, probabilities, expectation, modalities)
        retrieved, expected = self._retrieve_captions(expectation, modalities)
        return [
            Candidates(self.lexicon.decode(found.tokens), caption, score - found.expected)
            for found, caption, score in zip(generated, retrieved, expected.tolist(), strict=True)
        ]

    def _retrieve_captions(self, expectation: Expectation, modalities: Tensor) -> tuple[list[str], Tensor]:
        """Each image's best stored caption, and its expected ROUGE-1."""
        expected = self.memory.expected_of_neighbours(expectation)
        return self._select_caption(expectation.neighbours, expected, modalities)

    def _select_caption(self, rows: Tensor, expected: Tensor, modalities: Tensor) -> tuple[list[str], Tensor]:
        """`rows` index `captions`, as images x candidates. One without the modality ranks last."""
        lacks_modality = (self._caption_modalities[rows] != modalities[:, None]) & (
            modalities[:, None] != NONE
        )
        scores, indices = (expected - lacks_modality.float()).max(1)
        return [self.captions[row] for row in rows.gather(1, indices[:, None])[:, 0].tolist()], scores

    def _get_statistics(self) -> TokenStatistics:
        return TokenStatistics.from_captions(self.lexicon, self.captions)

    @cached_property
    def _caption_modalities(self) -> Tensor:
        return torch.tensor(list(map(modality_of, self.captions)))

    @cached_property
    def _copy_filter(self) -> CopyFilter:
        return CopyFilter(self.lexicon, self.captions)

    @cached_property
    def _search(self) -> Search:
        generator = deepcopy(self.generator)
        self.compute.cast_once(generator)
        return Search(generator, Usage(self.lexicon, self.vocabulary, self._get_statistics()), self.search)

    def _generate(
        self, features: Tensor, concepts: Tensor, expectation: Expectation, modalities: Tensor
    ) -> list[Found]:
        search, size = self._search, _BEAMS_AT_ONCE[self.compute.device.type] // self.search.beams

        def search_from(start: int) -> list[Found]:
            images = slice(start, start + size)
            with self.compute.autocast():
                seen = search.generator.see(features[images], concepts[images])
                return search(seen, expectation[images], modalities[images])

        parts = self.compute.infer(search_from, range(0, len(features), size))
        return [found for part in parts for found in part]

    def _has_consistent_labels(self) -> bool:
        differences = self.vocabulary.matrix(self.captions) != self.memory.build_matrix(len(self.names))
        has_all_tokens = len(self.lexicon.tokens) == self.generator.shape.tokens
        return not differences.nnz and has_all_tokens and self.lexicon.has_reserved_tokens()

    def _save_own(self, folder: Path) -> dict[str, Any]:
        self.generator.save(folder)
        pd.DataFrame({"caption": self.captions}).to_parquet(folder / _CAPTIONS_FILE)
        own = {"search": self.search.model_dump(), "margin": self.margin, "tokens": self.lexicon.tokens}
        return super()._save_own(folder) | own

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        return super()._load_own(folder, about, compute) | {
            "captions": pd.read_parquet(folder / _CAPTIONS_FILE)["caption"].tolist(),
            "lexicon": Lexicon(about["tokens"]),
            "generator": Generator.load(folder / GENERATOR_FILE, compute.device),
            "search": SearchSettings(**about["search"]),
            "margin": about["margin"],
        }
