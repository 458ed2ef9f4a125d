"""The classifiers that each method trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from radpair.backbones.whole_image import WholeImage
from radpair.core.device import Compute
from radpair.extraction.store import FeatureStore
from radpair.labelling.data import ImageData
from radpair.labelling.examples import LabelledImages, StoredImages, label_matrix
from radpair.labelling.thresholds import one_threshold, threshold_per_label
from radpair.labelling.training import Selection, Training
from radpair.studies.concepts.settings import Best, ConceptSettings, PaperEnsemble

_EPOCHS_BETWEEN_CHECKPOINTS = 5


@dataclass(frozen=True)
class Plan:
    settings: ConceptSettings
    data: ImageData
    backbones: Sequence[WholeImage]
    stores: Sequence[FeatureStore]
    inputs: Mapping[str, Any]
    compute: Compute  # of each training

    @cached_property
    def names(self) -> list[str]:
        """The concepts. The test split has no say in them."""
        return sorted(set().union(*self.data.outside_test["labels"]))

    def images(self, rows: pd.DataFrame) -> StoredImages:
        return StoredImages.of(rows, self.stores)

    def labelled(self, rows: pd.DataFrame) -> LabelledImages:
        return LabelledImages(self.images(rows), label_matrix(rows["labels"], self.names))

    def trainings(self) -> list[Training]:
        settings, train = self.settings, self.data.split("train")
        if isinstance(settings, Best):
            # The first is only there to choose the decoder's settings, on images that it has not seen.
            return [
                self._training(role, self.labelled(rows), settings.hidden, None, settings.seed)
                for role, rows in {"trial": train, "final": self.data.known}.items()
            ]
        examples, valid = self.labelled(train), self.labelled(self.data.split("valid"))
        if isinstance(settings, PaperEnsemble):
            selection = Selection(valid, _EPOCHS_BETWEEN_CHECKPOINTS, threshold_per_label)
            return [
                self._training(f"member-{n}", examples, 0, selection, 2 * settings.seed + n) for n in (0, 1)
            ]
        return [self._training("classifier", examples, 0, Selection(valid, 1, one_threshold), settings.seed)]

    def _training(
        self, role: str, examples: LabelledImages, hidden: int, selection: Selection | None, seed: int
    ) -> Training:
        backbone = self.backbones[0]
        return Training(
            role, self.inputs, backbone, examples, hidden, selection, self.settings, seed, self.compute
        )
