"""A study's pairs, as one starting model reads them."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from radpair.datasets.pairs import Pairs
from radpair.datasets.splits import SPLITS
from radpair.extraction.store import FeatureStore
from radpair.models.examples import PairExamples, examples_of
from radpair.models.start import Start
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.names import INTERNAL

TYPICAL_IMAGES = 256


@dataclass(frozen=True)
class Corpus:
    start: Start
    store: FeatureStore
    data: StudyData

    @cached_property
    def splits(self) -> dict[str, PairExamples]:
        return {name: self.examples(self.data.split(name)) for name in SPLITS}

    @cached_property
    def tests(self) -> dict[str, PairExamples]:
        external = {name: self.examples(pairs) for name, pairs in self.data.external.items()}
        return {INTERNAL: self.splits["test"], **external}

    def examples(self, pairs: Pairs) -> PairExamples:
        return examples_of(pairs, self.start.tokenizer, self.start.settings.max_tokens, self.store)

    def truncate_texts(self, pairs: Pairs) -> list[str]:
        """The part of each text that an encoder reads."""
        return self.start.tokenizer.truncate_texts(
            pairs.table["text"].tolist(), self.start.settings.max_tokens
        )

    def count_truncated_texts(self) -> dict[str, int]:
        """By data set."""
        return {
            name: int((pairs.table["text"] != self.truncate_texts(pairs)).sum())
            for name, pairs in {INTERNAL: self.data.internal, **self.data.external}.items()
        }

    @cached_property
    def typical_regions(self) -> Tensor:
        """Of pretraining images only, so that no other split shapes an encoder."""
        in_random_order = sorted(self.data.split("pretrain").table["digest"])
        return self.store.read(in_random_order[:TYPICAL_IMAGES])[0]
