"""Caption prediction from its files to its model, submission and scores."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from radpair.core.files import write_csv
from radpair.core.progress import note
from radpair.datasets.submissions import Format
from radpair.labelling.data import ImageData
from radpair.labelling.job import ImageJob
from radpair.labelling.result import read_chosen
from radpair.metrics.captions.settings import MetricSettings
from radpair.runs import local
from radpair.studies.captions import text_policy
from radpair.studies.captions.generator.pretrained import SETTING, Pretrained
from radpair.studies.captions.plan import Features, Plan
from radpair.studies.captions.prediction import Prediction
from radpair.studies.captions.results import CaptionsResult, compute_results, predicted_captions
from radpair.studies.captions.scoring import COLUMN
from radpair.studies.captions.settings import Best, CaptionSettings, Paper

_SYSTEMS = "systems.csv"


class CaptionsJob(ImageJob):
    kind = "caption"
    learnt = ("text", "labels", "labelled", "patient")  # a word needs several patients
    tables = (_SYSTEMS,)
    settings: CaptionSettings

    def __init__(self, data: Path, columns: Mapping[str, str], out: Path, settings: CaptionSettings) -> None:
        super().__init__(data, columns, out, settings)
        settings.check_metric_settings(self.folder.manifest.get("settings", {}))
        self.settings = self.settings.inherit_idf(self.folder.manifest)
        self.frozen = [] if isinstance(settings, Paper) else settings.find_backbones(self.machine)
        self.start, papers = None, []
        found: dict[str, Any] = {}
        if isinstance(settings, Paper):
            papers = [settings.find_backbone(self.data, self.machine)]
            found["trained_layers"] = papers[0].reading.trained_layers
        if isinstance(settings, Best):
            generator = settings.generator
            self.start = Pretrained.find(generator.start, generator.layers, generator.max_tokens)
            found[SETTING] = self.start.identity
            if settings.with_paper:
                papers = [settings.paper.find_backbone(self.data, self.machine, "paper.backbone")]
                found["paper.trained_layers"] = papers[0].reading.trained_layers
        idle = [*MetricSettings.model_fields, "search"]
        if text_policy.predates_setting(self.folder.manifest):
            idle.append(text_policy.SETTING)
        self.text_policy = text_policy.choose_policy(self.folder.manifest, settings.allow_patient_text)
        self._use([*self.frozen, *papers], found, idle)

    def run(self, form: Format) -> CaptionsResult:
        """The model and the submission are written before any metric is tried."""
        folder = self.folder
        with folder.locked():
            if self.text_policy is text_policy.TextPolicy.FILTERED:
                note(text_policy.FILTERED_WARNING)
            plan = self._plan(self._prepare())
            prediction = Prediction(plan)
            learner = plan.bags.get("test") or plan.paper
            assert learner
            counts, runs = {"words": len(set(learner.vocabulary.words))}, [*plan.runs, prediction]
            self._begin(plan.data, counts, runs, plan.compute, **self._language_model())
            stages = {**plan.stages, "Predicting": [prediction]}
            for number, (title, own) in enumerate(stages.items(), 1):
                note(f"Stage {number} of {len(stages)}: {title}")
                local.execute(own, self._place(plan.compute), title=title)
            run = folder.of(prediction)
            if self._lacks_model:
                with plan.compute.fixed_threads():
                    self._save(prediction.final_model(read_chosen(run)))
            captions = prediction.filter_copies(predicted_captions(run, plan.data))
            self._submit(captions.loc[plan.data.asked["id"], self.settings.method].rename(COLUMN), form)
            result = compute_results(folder, run, plan.data, captions, self.settings, self.machine)
            self._write_scores(result)
            write_csv(folder.path / _SYSTEMS, result.systems)
            return result

    def _plan(self, data: ImageData) -> Plan:
        threads = self.folder.manifest["threads"] if self.is_resumed else self.machine.threads
        stores = [extractor.store for extractor in self.extractors]
        frozen, papers = (
            Features(self.backbones[part], stores[part])
            for part in (slice(len(self.frozen)), slice(len(self.frozen), None))
        )
        compute = replace(self.machine, threads=threads)
        return Plan(
            self.settings,
            data,
            frozen,
            papers,
            self.start,
            self._inputs(data),
            self.folder,
            compute,
            self.text_policy,
        )

    def _language_model(self) -> dict[str, Any]:
        if not self.start:
            return {}
        return {"language_model": {"name": self.start.files.name, "revision": self.start.files.revision}}
