"""The run that fine-tunes one encoder with one seed, and predicts every test set."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import nn

from radpair.core.seeds import stream, torch_stream
from radpair.models.encoder import JointEncoder
from radpair.models.examples import PairExamples
from radpair.runs.run import Attempt
from radpair.studies.pretext.classification import Classification
from radpair.studies.pretext.controls import as_seen_by, without_text
from radpair.studies.pretext.downstream import Downstream
from radpair.studies.pretext.fitting import fit_and_log, keep_model
from radpair.studies.pretext.label_share import labelled_count, labelled_rows
from radpair.studies.pretext.names import CLASSIFIER_FILE
from radpair.studies.pretext.predictions import write_predictions
from radpair.studies.pretext.scenarios import as_file_name
from radpair.studies.pretext.settings import FinetuneSettings
from radpair.training.loop import Trainer

_FEWEST_STEPS = 100  # with a share of the labels; or else few labels would be confused with few steps
_KEPT_PRETRAINING_COUNT = 2  # whose classifiers are saved; the second replaces a first that collapsed


@dataclass(frozen=True)
class FineTuning(Downstream):
    stage = "finetune"

    control: str = ""

    @property
    def title(self) -> str:
        return f"{as_file_name(self.control)}_{super().title}" if self.control else super().title

    @cached_property
    def spec(self) -> dict[str, Any]:
        return self.spec_with(control=self.control, finetune=self.optimiser.model_dump())

    @property
    def steps(self) -> int:
        settings, size = self.optimiser, self.setup.data.split_sizes["finetune"]
        own, with_all = (
            math.ceil(settings.epochs * pairs / min(settings.batch, pairs))
            for pairs in (labelled_count(size, settings.label_share), size)
        )
        return min(max(own, _FEWEST_STEPS), with_all)

    @property
    def optimiser(self) -> FinetuneSettings:
        return self.setup.settings.finetune

    @property
    def keeps_weights(self) -> bool:
        return self.seed == 0 and self.pretraining.seed < _KEPT_PRETRAINING_COUNT and not self.control

    def execute(self, attempt: Attempt) -> None:
        setup, encoder, splits = self.setup, self.pretrained_encoder(), self.setup.corpus.splits
        settings, whole = self.optimiser, splits["finetune"]
        labelled = whole.part(labelled_rows(whole.patients, settings.label_share, self.own_seed))
        trainer, task = self.trainer(encoder, labelled)
        fit_and_log(self, trainer, self._visible(splits["valid"]), settings.epochs, attempt)
        scores = {
            name: task.predict(encoder, self._visible(examples), setup.compute)
            for name, examples in setup.corpus.tests.items()
        }
        write_predictions(
            self, self.control or self.pretraining.scenario.name, setup.data, scores, attempt.folder
        )
        if self.keeps_weights:
            encoder.text.train_all_words()
            classifier = nn.ModuleDict({"encoder": encoder, "head": task.head})
            labels = list(setup.data.internal.labels)
            positives = dict(zip(labels, labelled.labels.sum(axis=0).astype(int).tolist(), strict=True))
            keep_model(
                classifier,
                attempt.folder / CLASSIFIER_FILE,
                setup,
                labels=labels,
                label_counts={"samples": len(labelled), "labels": positives},
                input=settings.input,
                readout=settings.readout,
            )

    def trainer(self, encoder: JointEncoder, examples: PairExamples) -> tuple[Trainer, Classification]:
        examples = self._visible(examples)
        with torch_stream(self.own_seed, "weights", "classification"):
            task = Classification(encoder.sizes, examples.labels.shape[1], self.optimiser.readout)
        settings = self.optimiser
        if settings.start_at_prevalence:
            task.start_at_prevalence(examples.labels)
        return self.trainer_of(encoder, "classification", task, examples, examples.distinct_tokens()), task

    def _visible(self, examples: PairExamples) -> PairExamples:
        if self.optimiser.input == "image":
            examples = without_text(examples)
        return as_seen_by(self.control, examples, stream(self.own_seed, "control", len(examples)))
