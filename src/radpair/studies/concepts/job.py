"""Concept detection from its files to its model, submission and scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radpair.core.device import Compute
from radpair.core.errors import RadpairError, counted
from radpair.core.files import write_csv
from radpair.core.progress import note
from radpair.datasets import contest
from radpair.datasets.contest_files import MANUAL, TableRole
from radpair.datasets.pairs import Pairs
from radpair.datasets.submissions import Format
from radpair.labelling.data import ImageData
from radpair.labelling.job import ImageJob
from radpair.runs import local
from radpair.runs.division import LARGE, divide, runs_at_once
from radpair.studies.concepts.plan import Plan
from radpair.studies.concepts.prediction import Prediction
from radpair.studies.concepts.results import ConceptsResult, compute_results
from radpair.studies.concepts.scoring import COLUMN, SEPARATOR, manual_sets
from radpair.studies.concepts.settings import Best, ConceptSettings, PaperMlc

_PER_CONCEPT = "per_concept.csv"


class ConceptsJob(ImageJob):
    kind = "concept"
    learnt = ("labels",)
    tables = (_PER_CONCEPT,)
    settings: ConceptSettings

    def __init__(self, data: Path, columns: Mapping[str, str], out: Path, settings: ConceptSettings) -> None:
        super().__init__(data, columns, out, settings)
        _check_concepts(self.data.pairs)
        self.manual = _read_manual(self.data)
        if isinstance(settings, Best):
            backbones = settings.find_backbones(self.machine)
        else:
            backbones = [settings.find_backbone(self.data, self.machine)]
        self._use(backbones, {"trained_layers": backbones[0].reading.trained_layers}, idle=())

    def run(self, form: Format) -> ConceptsResult:
        folder = self.folder
        with folder.locked():
            data = self._prepare()
            compute, workers = self._divide()
            stores = [extractor.store for extractor in self.extractors]
            plan = Plan(self.settings, data, self.backbones, stores, self._inputs(data), compute)
            trainings = plan.trainings()
            prediction = Prediction(plan, trainings, folder, self.machine)
            self._begin(data, {"concepts": len(plan.names)}, [*trainings, prediction], compute)
            local.execute(trainings, self._place(compute), workers)
            local.execute([prediction], self._place(self.machine), title="Predicting")
            if self._lacks_model:
                self._save(prediction.final_model())
            result = compute_results(folder, folder.of(prediction), data, self.manual)
            self._submit(result.predicted.map(SEPARATOR.join).rename(COLUMN), form)
            self._write_scores(result)
            write_csv(folder.path / _PER_CONCEPT, result.per_concept)
            return result

    def _divide(self) -> tuple[Compute, int]:
        """What each training gets, and how many run at a time."""
        most = 1 if isinstance(self.settings, PaperMlc) else 2
        if self.machine.device.type == "cuda":
            most = min(most, runs_at_once(self.machine, LARGE))
        return divide(self.machine, most, self.folder.manifest["threads"] if self.is_resumed else None)


def _check_concepts(pairs: Pairs) -> None:
    table = pairs.table
    learnt = table[table["split"].isin(["", "train"])]
    if not learnt["labels"].map(bool).any():
        remedy = "Add columns of 0 and 1, or name a column that lists them with --column labels=NAME."
        if pairs.layout == contest.LAYOUT:
            remedy = "Add the training split's table of concepts, such as train_concepts.csv."
        raise RadpairError(f"{pairs.source} has no training image with a concept.\n{remedy}")
    for name in sorted(name for name in set().union(*table["labels"]) if SEPARATOR in name):
        raise RadpairError(
            f'{pairs.source}: the label "{name}" has a {SEPARATOR}, which separates the concepts of a '
            "submission.\nRename it."
        )


def _read_manual(data: ImageData) -> dict[str, dict[str, Any]]:
    """The manually checked concepts, by split and id, where a contest's folder has them."""
    found = {}
    for split, rows in {"valid": data.split("valid"), "test": data.asked}.items():
        ids = rows["id"][rows["labelled"]].tolist()
        if ids and (path := data.pairs.tables.get(TableRole(split, MANUAL).key)):
            sets, lacking = manual_sets(path, ids)
            found[split] = dict(zip(ids, sets, strict=True))
            if lacking:
                note(f"{path} has no row for {counted(len(lacking), 'image')}, which F1 manual leaves out.")
    return found
