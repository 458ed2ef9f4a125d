"""What the runs that start from a pretrained encoder share."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from radpair.core.errors import RadpairError
from radpair.models.encoder import JointEncoder
from radpair.models.examples import PairExamples
from radpair.objectives.base import Objective
from radpair.runs.run import Run
from radpair.studies.pretext.names import ENCODER_FILE, MOST_SEEDS, titled
from radpair.studies.pretext.pretraining import Pretraining
from radpair.studies.pretext.settings import FinetuneSettings, RetrievalSettings
from radpair.studies.pretext.setup import Setup
from radpair.training.loop import Trainer


@dataclass(frozen=True)
class Downstream(Run):
    pretraining: Pretraining
    pretraining_folder: Path
    seed: int

    @property
    def setup(self) -> Setup:
        return self.pretraining.setup

    @property
    def title(self) -> str:
        pretraining = self.pretraining
        return titled(f"{pretraining.scenario.name}_p{pretraining.seed}_s{self.seed}", self.spec["variant"])

    @property
    @abstractmethod
    def optimiser(self) -> FinetuneSettings | RetrievalSettings: ...

    @property
    def batch(self) -> int:
        return self.optimiser.batch

    @property
    def batch_parts(self) -> int:
        return self.optimiser.batch_parts

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.pretraining.name,)

    @property
    def plugins(self) -> list[str]:
        return [self.setup.encoder.name] if self.setup.encoder.source else []

    @property
    def own_seed(self) -> int:
        """Each pretraining has fine-tunings of its own, so that pretrainings are independent repeats."""
        return self.pretraining.seed * MOST_SEEDS + self.seed

    def spec_with(self, **own: Any) -> dict[str, Any]:
        shared = {"seed": self.seed, "external": self.setup.data.external_fingerprints}
        return self.setup.with_variant(self.pretraining.spec | shared | own)

    def pretrained_encoder(self) -> JointEncoder:
        encoder = self.setup.starting_encoder(self.pretraining.scenario, self.pretraining.seed)
        if self.pretraining.scenario.tasks:
            try:
                encoder.load_state_dict(load_file(self.pretraining_folder / ENCODER_FILE))
            except (OSError, SafetensorError, RuntimeError) as error:
                raise RadpairError(
                    f"{self.pretraining_folder / ENCODER_FILE} is missing or damaged.\n"
                    f"Restore it, or remove {self.pretraining_folder} to have that run done again."
                ) from error
        return encoder

    def trainer_of(
        self, encoder: JointEncoder, name: str, task: Objective, examples: PairExamples, words: Tensor
    ) -> Trainer:
        """`words` are all the tokens that the task can show the encoder."""
        encoder.text.train_only_words(words)
        encoder.batch_parts = self.batch_parts
        return Trainer(
            encoder, {name: task}, examples, self.optimiser, self.steps, self.own_seed, self.setup.compute
        )
