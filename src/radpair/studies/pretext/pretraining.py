"""The run that pretrains one scenario's encoder."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from radpair.core.seeds import stream, torch_stream
from radpair.core.team import ALONE, Team
from radpair.models.examples import PairExamples
from radpair.objectives.base import Objective, constant_loss_of
from radpair.objectives.masking import crop_texts
from radpair.objectives.mlm import MaskedLanguageModelling
from radpair.runs.run import Attempt, Run
from radpair.studies.pretext.corpus import TYPICAL_IMAGES
from radpair.studies.pretext.fitting import fit_and_log, keep_model
from radpair.studies.pretext.names import ENCODER_FILE, titled
from radpair.studies.pretext.scenarios import Scenario
from radpair.studies.pretext.setup import Setup
from radpair.training.loop import Trainer
from radpair.training.mixture import EVEN_DRAWS, Mixture


@dataclass(frozen=True)
class Pretraining(Run):
    """For a scenario with no tasks it is never executed, and only stands for the starting weights."""

    stage = "pretrain"
    is_shareable = True

    setup: Setup
    scenario: Scenario
    seed: int

    @property
    def title(self) -> str:
        return titled(f"{self.scenario.name}_p{self.seed}", self.spec["variant"])

    @cached_property
    def spec(self) -> dict[str, Any]:
        settings, tasks = self.setup.settings, self.scenario.tasks
        spec = {"scenario": self.scenario.name, "pretrain_seed": self.seed, **self.setup.spec}
        if tasks:
            alone = len(tasks) == 1
            spec["pretrain"] = settings.pretrain.model_dump(exclude={"seeds", *["combine"] * alone})
            spec["tasks"] = {}
            for task in map(self.setup.catalogue.task, tasks):
                idle = {"weight"} if alone and not task.source else set()  # a plug-in may read its own
                own = settings.tasks[task.name].model_dump(mode="json", exclude=idle)
                spec["tasks"][task.name] = own | task.identity
        return self.setup.with_variant(spec)

    @property
    def steps(self) -> int:
        return self.setup.settings.pretrain.steps

    @property
    def batch(self) -> int:
        return self.setup.settings.pretrain.batch

    @property
    def batch_parts(self) -> int:
        return self.setup.settings.pretrain.batch_parts

    @property
    def plugins(self) -> list[str]:
        parts = (*map(self.setup.catalogue.task, self.scenario.tasks), self.setup.encoder)
        return [part.name for part in parts if part.source]

    @property
    def mixture(self) -> Mixture:
        settings, tasks = self.setup.settings, self.scenario.tasks
        weights = {name: settings.tasks[name].weight for name in tasks}
        return Mixture(settings.pretrain.combine, weights) if len(tasks) > 1 else EVEN_DRAWS

    def execute(self, attempt: Attempt) -> None:
        splits = self.setup.corpus.splits
        (trainer, tasks), valid = (
            self.trainer(splits["pretrain"], attempt.team),
            self._visible(splits["valid"]),
        )
        sample = valid.batch(stream(0, "constant").permutation(len(valid))[:TYPICAL_IMAGES])
        constants = {
            name: constant_loss_of(task, task.prepare(sample, stream(0, "constant", name)))
            for name, task in tasks.items()
        }
        fit_and_log(self, trainer, valid, self.setup.settings.pretrain.validations, attempt, constants)
        if attempt.team.leads:
            keep_model(trainer.model, attempt.folder / ENCODER_FILE, self.setup)

    def trainer(self, examples: PairExamples, team: Team = ALONE) -> tuple[Trainer, dict[str, Objective]]:
        setup, tasks = self.setup, {}
        settings, weights = setup.settings.pretrain, setup.corpus.start.weights
        encoder = setup.starting_encoder(self.scenario, self.seed)
        encoder.batch_parts, encoder.team = self.batch_parts, team
        for name in self.scenario.tasks:
            with torch_stream(self.seed, "weights", name):
                tasks[name] = setup.catalogue.task(name).kind(setup.settings.tasks[name], encoder.sizes)
                if weights:
                    tasks[name].start_from(weights)
            if settings.corpus_vocabulary and isinstance(task := tasks[name], MaskedLanguageModelling):
                task.candidate_tokens = examples.distinct_tokens()
        return Trainer(
            encoder,
            tasks,
            self._visible(examples),
            settings,
            self.steps,
            self.seed,
            setup.compute,
            self.mixture,
            team,
            partial(crop_texts, max_tokens=settings.crop_tokens) if settings.crop_tokens else None,
        ), tasks

    def _visible(self, examples: PairExamples) -> PairExamples:
        """No labels, and regions only if the scenario has them."""
        store = examples.store if self.scenario.regions else None
        return replace(examples, labels=examples.labels[:, :0], store=store)
