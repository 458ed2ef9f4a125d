"""The run that teaches the generator to write the training captions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from radpair.core.device import Compute
from radpair.core.files import write_csv
from radpair.core.seeds import torch_stream
from radpair.core.settings import Count, Rate
from radpair.core.transfer import sent
from radpair.labelling.examples import StoredImages
from radpair.labelling.settings import Positive
from radpair.labelling.training import Epochs, Training, advice_on_divergence
from radpair.objectives.base import Loss
from radpair.runs.folder import OutputFolder, read_run_file
from radpair.runs.run import Attempt, Run
from radpair.studies.captions.generator.lexicon import Lexicon
from radpair.studies.captions.generator.network import GENERATOR_FILE, Generator
from radpair.studies.captions.generator.phrases import Phrases
from radpair.studies.captions.generator.pretrained import Pretrained
from radpair.training.loop import Trainer
from radpair.training.optimiser import OptimiserSettings

ALGORITHM_VERSION = 1  # raise it whenever a run would give other results

_IGNORED_TARGET = -100  # cross_entropy's ignore_index
_NEW_WEIGHTS = ("words.", "next_word.", "from_concepts")


class GeneratorSettings(OptimiserSettings):
    start: str = "distilbert/distilgpt2"
    layers: Count | None = None  # how many of its first blocks are kept; all by default
    max_tokens: Annotated[int, Field(ge=8)] = 96  # of a caption
    epochs: Epochs = 2
    least_steps: Count = 100  # few captions need more epochs
    batch: Count = 32
    learning_rate: Positive = 4e-4
    warmup: Rate = 0.1
    weight_decay: Annotated[float, Field(ge=0)] = 0.01

    def rate_factor(self, parameter: str) -> float:
        return 3.0 if any(name in parameter for name in _NEW_WEIGHTS) else 1.0


class _Batch(NamedTuple):
    features: Tensor
    concepts: Tensor
    captions: list[Sequence[int]]
    targets: list[Sequence[int]]


@dataclass(frozen=True)
class _Examples:
    images: StoredImages
    concepts: Tensor  # their probabilities
    captions: Sequence[Sequence[int]]
    targets: Sequence[Sequence[int]]  # the token after each of a caption's, or _IGNORED_TARGET

    def __len__(self) -> int:
        return len(self.captions)

    def batch(self, rows: NDArray[np.intp]) -> _Batch:
        captions, targets = ([values[row] for row in rows] for values in (self.captions, self.targets))
        return _Batch(self.images.features(rows), self.concepts[rows], captions, targets)


class _NextToken(nn.Module):
    def prepare(self, batch: _Batch, _: np.random.Generator) -> _Batch:
        return batch

    def loss(self, generator: Generator, batch: _Batch) -> Loss:
        given = torch.tensor([token for caption in batch.captions for token in caption[:-1]])
        targets = torch.tensor([token for tokens in batch.targets for token in tokens])
        lengths = torch.tensor([len(caption) - 1 for caption in batch.captions])
        logits = generator.read(generator.see(batch.features, batch.concepts), given, lengths)
        total = cross_entropy(logits, sent(targets, logits.device), reduction="sum")
        return Loss(total, max(1, int((targets != _IGNORED_TARGET).sum())))


@dataclass(frozen=True)
class GeneratorTraining(Run):
    stage = "train"

    inputs: Mapping[str, Any]  # the hashes and settings that it depends on
    start: Pretrained
    lexicon: Lexicon
    images: StoredImages
    captions: Sequence[str]
    patients: Sequence[str] | None  # of the captions; with None, it also learns unattested phrases
    detector: Training | None  # of the concepts, where the data has any
    folder: OutputFolder
    settings: GeneratorSettings
    seed: int
    compute: Compute

    @property
    def title(self) -> str:
        return f"generator-{self.identity[:8]}"

    @property
    def spec(self) -> dict[str, Any]:
        return {**self.inputs, "seed": self.seed, "algorithm": ALGORITHM_VERSION}

    @property
    def steps(self) -> int:
        return max(math.ceil(self.settings.epochs * len(self.images) / self.batch), self.settings.least_steps)

    @property
    def batch(self) -> int:
        return min(self.settings.batch, len(self.images))

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.detector.name,) if self.detector else ()

    def execute(self, attempt: Attempt) -> None:
        examples = self._build_examples()
        features = self.images.features([0]).shape[1]
        with torch_stream(self.seed, "weights"), torch.no_grad():
            generator = self.start.generator(self.lexicon, features, examples.concepts.shape[1])
            generator.inputs.fit(self.images.chunks())
            generator.from_features.weight.mul_(0.1)  # or the image would drown the pretrained words
        tasks = {"next token": _NextToken()}
        trainer = Trainer(generator, tasks, examples, self.settings, self.steps, self.seed, self.compute)
        trainer.resume(attempt.checkpoints)
        with advice_on_divergence("generator.learning_rate", self.settings.learning_rate):
            trainer.train_until(self.steps, attempt.advance)
        write_csv(attempt.folder / "loss.csv", pd.DataFrame(trainer.log)[["step", "loss"]])
        generator.save(attempt.folder)

    def trained(self) -> Generator:
        path = self.folder.of(self) / GENERATOR_FILE
        return read_run_file(path, lambda file: Generator.load(file, self.compute.device))

    def _build_examples(self) -> _Examples:
        encoded = list(map(self.lexicon.encode, self.captions))
        targets = [tokens[1:] for tokens in encoded]
        if self.patients is not None:
            masks = Phrases(encoded, self.patients).find_learnable()
            targets = [
                np.where(mask, tokens, _IGNORED_TARGET).tolist()
                for mask, tokens in zip(masks, targets, strict=True)
            ]
        length = self.settings.max_tokens
        return _Examples(
            self.images,
            self._concepts(),
            [tokens[: length + 1] for tokens in encoded],
            [tokens[:length] for tokens in targets],
        )

    def _concepts(self) -> Tensor:
        if self.detector is None:
            return torch.zeros(len(self.images), 0)
        outputs = self.detector.trained(self.folder).predict_stored(self.images, self.compute)
        return torch.cat([output.probabilities for output in outputs])
