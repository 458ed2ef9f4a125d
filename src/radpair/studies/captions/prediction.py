"""The run that makes the choices on the validation images, and captions those and the test images."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import torch

from radpair.core.files import write_json
from radpair.core.progress import Advance
from radpair.labelling.classifier import Classifier, Output
from radpair.labelling.held_out import HeldOutPrediction, prediction_inputs
from radpair.labelling.model import Model
from radpair.labelling.result import CHOSEN_FILE, PREDICTIONS_FILE
from radpair.metrics.captions.rouge import rouge1
from radpair.runs.run import Attempt
from radpair.studies.captions.attestation import find_attested_passages
from radpair.studies.captions.attested_sentences import AttestedSentenceModel
from radpair.studies.captions.copy_filter import CopyFilter
from radpair.studies.captions.expectation import WordMemory, fixed_bag
from radpair.studies.captions.generator.token_statistics import TokenStatistics
from radpair.studies.captions.models import BagModel, PaperModel
from radpair.studies.captions.paper import Rule, search_rules
from radpair.studies.captions.plan import Learner, Plan
from radpair.studies.captions.pooling import pool_memory
from radpair.studies.captions.sentences import SentenceModel, best_margin
from radpair.studies.captions.settings import Best
from radpair.studies.captions.systems import (
    FIXED_BAG,
    GENERATED,
    NEAREST_CAPTION,
    RETRIEVED,
    format_caption_reference,
)
from radpair.studies.captions.text_policy import TextPolicy
from radpair.studies.captions.vocabulary import Vocabulary

# Raise it whenever the same weights and recipe would give other captions.
ALGORITHM_VERSION = 1

Captions = dict[str, list[str]]  # by system
Chosen = dict[str, Any]


@dataclass(frozen=True)
class Prediction(HeldOutPrediction):
    plan: Plan

    @cached_property
    def spec(self) -> dict[str, Any]:
        settings = self.plan.settings
        return {
            **prediction_inputs(self.plan.runs, self.plan.data),
            "search": settings.search.model_dump() if isinstance(settings, Best) else None,
            "algorithm": ALGORITHM_VERSION,
        }

    @property
    def steps(self) -> int:
        return sum(len(self.plan.data.split(name)) for name in ("valid", "test"))

    @property
    def batch(self) -> int:
        return 1

    def execute(self, attempt: Attempt) -> None:
        """The validation images come first, and fill in what is `chosen`."""
        chosen: Chosen = {}
        tables = []
        for split in ("valid", "test"):
            if len(rows := self.plan.data.split(split)):
                true = rows["text"].tolist() if split == "valid" else None
                captions = self._of_paper(rows, true, chosen)
                captions |= self._of_bags(split, rows, true, chosen, attempt.advance)
                tables.append(pd.DataFrame({"id": rows["id"].tolist(), "split": split, **captions}))
                attempt.advance(0 if self.plan.generator else len(rows))
        pd.concat(tables, ignore_index=True).to_parquet(attempt.folder / PREDICTIONS_FILE)
        write_json(attempt.folder / CHOSEN_FILE, chosen)

    def final_model(self, chosen: Mapping[str, Any]) -> Model:
        if self.plan.bags:
            learner = self.plan.bags["test"]
            memory = self._pool_memory(learner, self._memory(learner)).weighing(
                chosen["sharpness"], chosen["share"]
            )
            return self._model(learner, memory, chosen.get("margin", 0))
        assert self.plan.paper
        parts = self._parts(self.plan.paper)
        return PaperModel(**parts, rule=Rule(**chosen["rules"][0]))

    def filter_copies(self, captions: pd.DataFrame) -> pd.DataFrame:
        """Apply the text policy to the stored `captions`, as the model does to those that it predicts."""
        plan = self.plan
        if not (plan.generator and plan.text_policy is TextPolicy.FILTERED):
            return captions
        copy_filter = CopyFilter(plan.generator.lexicon, plan.data.known["text"].tolist())
        columns = captions["best"], captions[GENERATED], captions["words"]
        return captions.assign(best=list(map(copy_filter.replace_private, *columns, strict=True)))

    def _of_paper(self, rows: pd.DataFrame, true: Sequence[str] | None, chosen: Chosen) -> Captions:
        if not (learner := self.plan.paper):
            return {}
        outputs = list(self._outputs(learner, rows))
        probabilities = torch.cat([output.probabilities for output in outputs])
        if true:
            chosen["rules"] = list(map(asdict, search_rules(probabilities, learner.vocabulary, true)))
        rules = [Rule(**rule) for rule in chosen["rules"]]
        captions = {rule.name: rule.captions(probabilities, learner.vocabulary) for rule in rules}
        controls = {} if self.plan.bags else self._controls(learner, self._memory(learner), outputs)
        return {"paper": captions[rules[0].name], **captions, **controls}

    def _of_bags(
        self, split: str, rows: pd.DataFrame, true: Sequence[str] | None, chosen: Chosen, advance: Advance
    ) -> Captions:
        """With the sentences that build on them."""
        if not (learner := self.plan.bags.get(split)):
            return {}
        chunks = zip(self._outputs(learner, rows), learner.features.of(rows).chunks(), strict=True)
        outputs, by_image = [learner.ridge.mixed_into(*chunk) for chunk in chunks], self._memory(learner)
        memory = self._pool_memory(learner, by_image)
        if true:
            chosen["sharpness"], chosen["share"] = memory.best_weighing(outputs, learner.vocabulary, true)
        memory = memory.weighing(chosen["sharpness"], chosen["share"])
        bags = [bag for output in outputs for bag in memory.expect(output).best_bags(learner.vocabulary)]
        captions = {"words": bags, **self._controls(learner, by_image, outputs)}
        if isinstance(model := self._model(learner, memory, margin=0), SentenceModel):
            pairs = []
            for chunk in learner.features.of(rows).chunks():
                pairs += model.candidates(chunk)
                advance(len(chunk))
            captions |= {GENERATED: [p.generated for p in pairs], RETRIEVED: [p.retrieved for p in pairs]}
            if true:
                chosen["margin"] = best_margin(pairs, true)
                chosen["rouge1_generated"] = rouge1(captions[GENERATED], true).mean()
                chosen["rouge1_retrieved"] = rouge1(captions[RETRIEVED], true).mean()
            captions["best"] = [pair.chosen(chosen["margin"]) for pair in pairs]
        return captions

    def _controls(self, learner: Learner, memory: WordMemory, outputs: Sequence[Output]) -> Captions:
        known = learner.rows["id"].map(format_caption_reference).to_numpy(dtype=object)
        nearest = torch.cat([memory.nearest(output.embeddings, 1)[1][:, 0] for output in outputs])
        return {FIXED_BAG: [self._fixed_bag] * len(nearest), NEAREST_CAPTION: known[nearest.numpy()].tolist()}

    @cached_property
    def _fixed_bag(self) -> str:
        """The same whatever the method."""
        train = self.plan.training_rows
        vocabulary = Vocabulary.of(train, self.plan.settings.vocabulary, repeats=True)
        return fixed_bag(train["text"].tolist(), vocabulary)

    def _model(self, learner: Learner, memory: WordMemory, margin: float) -> BagModel:
        plan, parts = self.plan, self._parts(learner)
        parts["ridge"] = learner.ridge
        if not (plan.generator and isinstance(plan.settings, Best)):
            return BagModel(**parts, memory=memory)
        parts["classifiers"] += [detector.trained(plan.folder) for detector in plan.detectors]
        lexicon = plan.generator.lexicon
        parts |= {
            "memory": memory,
            "lexicon": lexicon,
            "generator": plan.generator.trained(),
            "search": plan.settings.search,
            "margin": margin,
        }
        captions, patients = (learner.rows[column].tolist() for column in ("text", "patient"))
        if not plan.is_attested:
            return SentenceModel(**parts, captions=captions)
        return AttestedSentenceModel(
            **parts,
            captions=find_attested_passages(captions, patients),
            statistics=TokenStatistics.from_attested_phrases(lexicon, captions, patients),
        )

    def _parts(self, learner: Learner) -> dict[str, Any]:
        return {
            "names": learner.vocabulary.names,
            "positions": learner.vocabulary.positions,
            "backbones": learner.features.backbones,
            "classifiers": [self._classifier(learner)],
            "compute": self.plan.compute,
            "text_policy": self.plan.text_policy,
        }

    def _classifier(self, learner: Learner) -> Classifier:
        return learner.training.trained(self.plan.folder)

    def _outputs(self, learner: Learner, rows: pd.DataFrame) -> Iterator[Output]:
        return self._classifier(learner).predict_stored(learner.features.of(rows), self.plan.compute)

    def _pool_memory(self, learner: Learner, memory: WordMemory) -> WordMemory:
        return pool_memory(memory, learner.rows["patient"].tolist()) if self.plan.is_attested else memory

    def _memory(self, learner: Learner) -> WordMemory:
        outputs = self._outputs(learner, learner.rows)
        return WordMemory.remembering(outputs, learner.rows["text"].tolist(), learner.vocabulary)
