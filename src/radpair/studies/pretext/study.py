"""A study from its files to its tables."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from radpair.components.catalogue import Catalogue
from radpair.core.device import Compute
from radpair.core.errors import RadpairError, counted
from radpair.core.files import write_csv
from radpair.core.progress import note
from radpair.core.shipping import packed
from radpair.core.team import ALONE, Team, processes_here
from radpair.datasets.pairs import Pairs
from radpair.extraction.store import FeatureStore
from radpair.images.frontal import choose_frontal
from radpair.images.thumbnails import with_thumbnails
from radpair.models.start import Start
from radpair.runs import local, together
from radpair.runs.division import LARGE, SMALL, divide, runs_at_once
from radpair.runs.folder import OutputFolder
from radpair.runs.provenance import describe_machine
from radpair.runs.run import RunFailed
from radpair.runs.slurm.cluster import Cluster
from radpair.runs.slurm.queue import refuse_if_queued
from radpair.runs.workplace import RunCrashed, Workplace
from radpair.studies.pretext.analysis.results import NothingToReport, StudyResult
from radpair.studies.pretext.analysis.settings import StatisticsSettings
from radpair.studies.pretext.applicability import check_study_settings
from radpair.studies.pretext.corpus import Corpus
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.finished import outdated_runs
from radpair.studies.pretext.manifest import describe_study
from radpair.studies.pretext.outputs import gather_predictions
from radpair.studies.pretext.plan import Plan, StudyRun, plan_runs
from radpair.studies.pretext.predictions import write_cases
from radpair.studies.pretext.recipe import get_directory_recipes
from radpair.studies.pretext.setup import Setup
from radpair.studies.pretext.variants import load_design

_SMALL_WIDTH = 256


class Reporter(NamedTuple):
    """The report is a later layer's work."""

    write: Callable[[OutputFolder, StatisticsSettings], StudyResult]
    withdraw: Callable[[OutputFolder], None]


class Study:
    def __init__(
        self,
        data: Path,
        external: Sequence[Path],
        columns: Mapping[str, str],
        out: Path,
        recipe: str | Path,
        changes: Mapping[str, Any],
        catalogue: Catalogue,
        reporter: Reporter,
        on_slurm: bool,
    ) -> None:
        """Makes every quick check, of the folder, the tables and the models. Writes nothing."""
        self.catalogue, self.reporter, self.folder = catalogue, reporter, OutputFolder(out, "study")
        earlier = self.folder.manifest if self.folder.finished_specs() else {}
        stored = earlier and earlier["settings"] | {"control_scenario": earlier["control_scenario"]}
        recipes = get_directory_recipes(self.folder.manifest)
        self.design = load_design(recipe, changes, catalogue, stored, recipes)
        self.settings = settings = self.design.settings
        models = dict.fromkeys(variant.settings.model for variant in self.design.variants)
        self.data = StudyData.read(data, external, columns, settings, self.folder.manifest.get("settings"))
        check_study_settings(changes, settings, self.data.internal, self.folder.manifest.get("settings", {}))
        self.starts = {model: Start(model) for model in models}
        is_small = all(start.checkpoint.shape.hidden_size <= _SMALL_WIDTH for start in self.starts.values())
        appetite = SMALL if is_small else LARGE
        self.cluster = Cluster.find(settings.slurm, settings.device, appetite) if on_slurm else None
        if self.cluster:
            machine = self.cluster.compute(settings, earlier)
            self.compute, self.workers = machine, 1
        else:
            machine = Compute.choose(settings)
            most = processes_here() or settings.workers or runs_at_once(machine, appetite)
            self.compute, self.workers = divide(machine, most, earlier.get("threads"))
        self.regions = catalogue.regions(settings.features, machine, self.folder.manifest.get("settings"))
        self._check_components()

    @property
    def store(self) -> FeatureStore:
        return self.regions.store

    @property
    def workplace(self) -> Workplace:
        return Workplace(self.folder, self.compute, self.settings.checkpoint_minutes)

    def _check_components(self) -> None:
        settings = self.settings
        for name in settings.used_tasks:
            if self.catalogue.task(name).kind.needs_region_classes and not self.store.classes:
                raise RadpairError(
                    f"The task {name} needs a class for each region, and the extractor "
                    f"{settings.features.extractor} gives none.\n"
                    "Use --set features.extractor=detr or maskrcnn, or region files with cls_probs."
                )
        for name in self.catalogue.plugins.keys() - self.design.components:
            note(
                f"The plug-in {name} is not used. Name it in scenarios, model.encoder or features.extractor."
            )

    def with_features(self, pairs: Pairs) -> Pairs:
        if self.settings.features.needs_images:
            pairs = with_thumbnails(choose_frontal(pairs))
        return self.regions.with_features(pairs)

    def plan(self, with_features: Callable[[Pairs], Pairs]) -> Plan:
        data = self.data.prepared(with_features, self.settings)
        corpora = {model: Corpus(start, self.store, data) for model, start in self.starts.items()}
        setups = [
            Setup(variant, self.compute, self.catalogue, corpora[variant.settings.model])
            for variant in self.design.variants
        ]
        return plan_runs(setups, self.folder)

    def outline(self) -> Plan:
        """The runs' names and sizes, without opening an image."""
        return self.plan(lambda pairs: pairs.with_columns(digest=pairs.table["image"]))

    def run(self) -> StudyResult:
        """Do the runs that are missing, on this machine or with the processes of torchrun."""
        with Team.joined(self.compute.device) as team:
            return self.reported(lambda: self._train(team), team)

    def reported(self, train: Callable[[], None], team: Team = ALONE) -> StudyResult:
        """After a failure too, the report shows what has finished."""
        try:
            train()
        except RunFailed as failure:
            if not isinstance(failure, RunCrashed):  # then a team may no longer be whole
                with suppress(NothingToReport):
                    team.told(self.write_report)
            raise
        return team.told(self.write_report)

    def _train(self, team: Team) -> None:
        with ExitStack() as stack:

            def begin() -> list[StudyRun]:
                stack.enter_context(self.folder.locked())
                refuse_if_queued(self.folder, "Add --executor slurm to wait for them")
                runs = self.prepare()
                stack.callback(self.conclude)
                return runs

            if team.size > 1:
                runs = pickle.loads(team.told(lambda: packed(begin())))
                together.execute(runs, self.workplace, team)
            else:
                local.execute(begin(), self.workplace, self.workers)

    def prepare(self) -> list[StudyRun]:
        """All that comes before training, in a locked folder. The old report goes if it is outdated."""
        folder, plan = self.folder, self.plan(self.with_features)
        names, data = [run.name for run in plan.runs], plan.setup.data
        folder.claim.keep()
        if outdated := outdated_runs(plan, folder):
            note(f"Moving {counted(len(outdated), 'run')} to {folder.replaced}: a plug-in has changed.")
        for run in outdated:
            folder.set_aside(run)
        if not all(map(folder.record, folder.manifest.get("runs", []))):
            self.reporter.withdraw(folder)
        if restored := sum(map(folder.bring_back, plan.runs)):
            note(f"Brought back {counted(restored, 'run')} of the plug-in as it is now.")
        gather_predictions(folder, names)
        folder.write_manifest(describe_study(self.design, plan, self.regions) | self._machines(names))
        write_csv(folder.path / "splits.csv", data.internal.table[["id", "patient", "split"]])
        write_cases(data, folder.path)
        return plan.runs

    def conclude(self) -> None:
        """Bring the predictions and the manifest up to date with the runs, in a locked folder."""
        self.folder.claim.keep()
        names = self.folder.manifest["runs"]
        gather_predictions(self.folder, names)
        self.folder.write_manifest(self.folder.manifest | self._machines(names))

    def write_report(self) -> StudyResult:
        return self.reporter.write(OutputFolder(self.folder.path, "study"), self.settings.statistics)

    def _machines(self, names: Sequence[str]) -> dict[str, Any]:
        hardware = "the nodes of a Slurm cluster" if self.cluster else ""
        return self.folder.machines(names, describe_machine(self.compute, hardware))
