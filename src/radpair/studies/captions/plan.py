"""What each method learns from, and the runs that train it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from radpair.backbones.whole_image import WholeImage
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.extraction.store import FeatureStore
from radpair.labelling.data import ImageData
from radpair.labelling.examples import LabelledImages, StoredImages, label_matrix
from radpair.labelling.settings import OnFrozenFeatures
from radpair.labelling.training import Training
from radpair.runs.folder import OutputFolder
from radpair.runs.run import Run
from radpair.studies.captions.attestation import MIN_PATIENTS, merge_patients
from radpair.studies.captions.generator.lexicon import Lexicon
from radpair.studies.captions.generator.modality import MODALITIES, modality_of
from radpair.studies.captions.generator.pretrained import Pretrained
from radpair.studies.captions.generator.training import GeneratorTraining
from radpair.studies.captions.ridge import Ridge
from radpair.studies.captions.settings import Best, CaptionSettings, Paper
from radpair.studies.captions.text_policy import TextPolicy
from radpair.studies.captions.vocabulary import Vocabulary, lengths_of


@dataclass(frozen=True)
class Features:
    """Empty where the method has no such part."""

    backbones: Sequence[WholeImage]
    stores: Sequence[FeatureStore]

    def of(self, rows: pd.DataFrame) -> StoredImages:
        return StoredImages.of(rows, self.stores)


@dataclass(frozen=True)
class Learner:
    """A classifier of words."""

    training: Training
    vocabulary: Vocabulary
    features: Features
    rows: pd.DataFrame  # that it learns from

    @cached_property
    def ridge(self) -> Ridge:
        return Ridge.fit(self.training.examples, lengths_of(self.rows["text"]))


@dataclass(frozen=True)
class Plan:
    settings: CaptionSettings
    data: ImageData
    frozen: Features
    papers: Features  # those of the paper's method
    start: Pretrained | None
    inputs: Mapping[str, Any]
    folder: OutputFolder
    compute: Compute
    text_policy: TextPolicy

    @property
    def stages(self) -> dict[str, Sequence[Run]]:
        """Each has a progress bar of its own, since their steps differ so much in cost."""
        on_frozen = [*(learner.training for learner in self.bags.values()), *self.detectors]
        stages: dict[str, Sequence[Run]] = {
            "Training as in the paper": [self.paper.training] if self.paper else [],
            "Training on frozen features": on_frozen,
            "Training the generator": [self.generator] if self.generator else [],
        }
        return {title: runs for title, runs in stages.items() if runs}

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.stages.values() for run in runs]

    @property
    def is_attested(self) -> bool:
        return self.text_policy is TextPolicy.ATTESTED

    @cached_property
    def training_rows(self) -> pd.DataFrame:
        return self._assign_patients(self.data.split("train"))

    @cached_property
    def paper(self) -> Learner | None:
        settings, train = self.settings, self.training_rows
        if not (self.papers.backbones and isinstance(settings, Best | Paper)):
            return None
        vocabulary = self._vocabulary(repeats=False)
        examples = LabelledImages(self.papers.of(train), vocabulary.matrix(train["text"]))
        own, section = (settings.paper, "paper.") if isinstance(settings, Best) else (settings, "")
        backbone, seed = self.papers.backbones[0], settings.seed
        training = Training(
            "paper", self.inputs, backbone, examples, 0, None, own, seed, self.compute, section
        )
        return Learner(training, vocabulary, self.papers, train)

    @cached_property
    def bags(self) -> dict[str, Learner]:
        """By the split that each predicts. The one for the test split also learns the validation images."""
        if not self.frozen.backbones:
            return {}
        vocabulary = self._vocabulary(repeats=True)

        def learner(role: str, rows: pd.DataFrame) -> Learner:
            examples = LabelledImages(self.frozen.of(rows), vocabulary.matrix(rows["text"]))
            return Learner(self._on_frozen(role, examples), vocabulary, self.frozen, rows)

        return {
            "valid": learner("trial", self.training_rows),
            "test": learner("final", self._assign_patients(self.data.known)),
        }

    @cached_property
    def detectors(self) -> list[Training]:
        """For sentences: of the modality that a caption names, then of the concepts if the data has any."""
        if not self.start:
            return []
        rows = self.data.split("train")
        named = label_matrix(([modality_of(text)] for text in rows["text"]), range(len(MODALITIES)))
        modality = self._on_frozen("modality", LabelledImages(self.frozen.of(rows), named))
        return [modality, self._concepts] if self._concepts else [modality]

    @cached_property
    def _concepts(self) -> Training | None:
        rows = self.data.split("train").query("labelled")
        if not (names := sorted(set().union(*rows["labels"]))):
            return None
        return self._on_frozen(
            "concepts", LabelledImages(self.frozen.of(rows), label_matrix(rows["labels"], names))
        )

    @cached_property
    def generator(self) -> GeneratorTraining | None:
        settings, train = self.settings, self.training_rows
        if not (self.start and isinstance(settings, Best)):
            return None
        return GeneratorTraining(
            self.inputs,
            self.start,
            Lexicon.of(train),
            self.frozen.of(train),
            train["text"].tolist(),
            train["patient"].tolist() if self.is_attested else None,
            self._concepts,
            self.folder,
            settings.generator,
            settings.seed,
            self.compute,
        )

    def _assign_patients(self, rows: pd.DataFrame) -> pd.DataFrame:
        return merge_patients(rows) if self.is_attested else rows

    def _vocabulary(self, repeats: bool) -> Vocabulary:
        vocabulary = Vocabulary.of(self.training_rows, self.settings.vocabulary, repeats)
        if not vocabulary.names:
            raise RadpairError(
                f"{self.data.pairs.source}: no word is in {MIN_PATIENTS} training patients' captions.\n"
                "Add images, or check that the right columns name the captions and the patients."
            )
        return vocabulary

    def _on_frozen(self, role: str, examples: LabelledImages) -> Training:
        settings, backbone = self.settings, self.frozen.backbones[0]
        assert isinstance(settings, OnFrozenFeatures)
        return Training(
            role,
            self.inputs,
            backbone,
            examples,
            settings.hidden,
            None,
            settings,
            settings.seed,
            self.compute,
        )
