"""What concepts and captions both do around their runs: the checks, the features and the output folder."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from radpair.backbones.whole_image import WholeImage
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.files import write_csv, write_json
from radpair.core.hashing import hash_value
from radpair.core.progress import note
from radpair.core.settings import flatten
from radpair.datasets.applicability import check_data_settings
from radpair.datasets.pairs import Pairs
from radpair.datasets.request import Target
from radpair.datasets.submissions import FILE_NAME, Format, write_submission
from radpair.extraction.extract import Extractor
from radpair.labelling import model
from radpair.labelling.data import ImageData, fingerprint
from radpair.labelling.result import GALLERY_FILE, REPORT_FILE, ImageResult
from radpair.labelling.settings import MethodSettings
from radpair.runs.changes import differences
from radpair.runs.folder import OutputFolder
from radpair.runs.provenance import describe_machine
from radpair.runs.run import Run
from radpair.runs.workplace import Workplace

_ZIP, _SCORES = "submission.zip", "scores.json"


class ImageJob:
    """Making one does every quick check, of the folder, the tables and the models. It writes nothing."""

    kind: ClassVar[Target]
    learnt: ClassVar[tuple[str, ...]]  # the data's columns
    tables: ClassVar[tuple[str, ...]]  # the files that only this job writes

    def __init__(self, data: Path, columns: Mapping[str, str], out: Path, settings: MethodSettings) -> None:
        self.settings = settings
        self.folder = OutputFolder(out, f"{self.kind}s")
        self.machine = Compute.choose(settings)
        self.data = ImageData.read(data, columns, settings.data, self.kind)
        stored_settings = self.folder.manifest.get("settings", {})
        check_data_settings(settings.data, [self.data.pairs], stored_settings)
        self.data.check_split_settings(settings.split, stored_settings)

    @property
    def is_resumed(self) -> bool:
        return bool(self.folder.manifest and self.folder.finished_specs())

    def _place(self, compute: Compute) -> Workplace:
        return Workplace(self.folder, compute, self.settings.checkpoint_minutes)

    def _use(self, backbones: Sequence[WholeImage], found: Mapping[str, Any], idle: Collection[str]) -> None:
        """The recipe is all but the data that the models depend on. What was `found` takes the place of
        the settings that name it. `idle` settings have no say in the models."""
        self.extractors = [Extractor(backbone, self.machine) for backbone in backbones]
        self.backbones = backbones
        chosen = self.settings.model_dump(mode="json", exclude={"device", "threads", *idle})
        self.recipe = {
            "method": self.settings.method,
            **{key: value for key, value in flatten(chosen).items() if not key.endswith("backbone")},
            "backbones": hash_value([(backbone.identity, backbone.side) for backbone in backbones]),
            "precision": self.machine.precision,
            **found,
        }
        self._check_recipe()

    def _check_recipe(self) -> None:
        if self.is_resumed:
            was, now = self.folder.manifest["recipe"], self.recipe
            if was["method"] != now["method"]:
                was, now = {"method": was["method"]}, {"method": now["method"]}
            self._refuse(differences(was, now))

    def _prepare(self) -> ImageData:
        """Opens the images, and extracts their features. The folder must be locked."""
        self._check_recipe()  # another command may have worked here meanwhile
        data = self.data.opened()
        self._given = fingerprint(data.outside_test, "split", "thumbnail", *self.learnt)
        if self.is_resumed and self._given != self.folder.manifest["data"]["fingerprint"]:
            self._refuse(["the training or validation data has changed"])
        return data.prepared(self.settings.split, self._with_features)

    def _inputs(self, data: ImageData) -> dict[str, Any]:
        """What every training depends on."""
        return self.recipe | {
            "data": fingerprint(data.outside_test, "split", "digest", *self.learnt, "leaks"),
            "features": hash_value([extractor.store.identity for extractor in self.extractors]),
        }

    def _begin(
        self, data: ImageData, counts: Mapping[str, int], runs: Sequence[Run], each: Compute, **more: object
    ) -> None:
        """The last run predicts. The others train, and get `each`."""
        folder = self.folder
        folder.claim.keep()
        if not all(map(folder.is_finished, runs)) or runs[-1].name not in folder.manifest["runs"]:
            self._withdraw_outputs()
        models = [
            {"name": b.files.name, "revision": b.files.revision, "features": extractor.store.identity}
            for b, extractor in zip(self.backbones, self.extractors, strict=True)
        ]
        folder.write_manifest(
            {
                "settings": self.settings.model_dump(mode="json"),
                "recipe": self.recipe,
                "data": {
                    **data.describe(),
                    **counts,
                    "ground_truth": data.list_ground_truth_files(self.kind),
                    "fingerprint": self._given,
                },
                "models": models,
                **more,
                **folder.machines([run.name for run in runs[:-1]], describe_machine(each)),
                "runs": [run.name for run in runs],
            }
        )
        write_csv(folder.path / "splits.csv", data.pairs.table[["id", "patient", "split"]])

    @property
    def _lacks_model(self) -> bool:
        return not (self.folder.path / model.FOLDER).exists()

    def _save(self, final: model.Model) -> None:
        final.save(self.folder.path / model.FOLDER, self.folder.job, self.settings.method)

    def _submit(self, cells: pd.Series[str], form: Format) -> None:
        """`cells` are by id, and have the name of a submission's column."""
        if len(cells):
            for name in (FILE_NAME, _ZIP):
                write_submission(self.folder.path / name, cells.rename_axis("ID").reset_index(), form)
        else:
            note("The data has no test table or test folder, so there is no submission. Use predict.")

    def _write_scores(self, result: ImageResult) -> None:
        write_json(result.folder / _SCORES, result.scores)

    def _with_features(self, pairs: Pairs) -> Pairs:
        for extractor in self.extractors:
            pairs = extractor.with_features(pairs)
        return pairs

    def _refuse(self, changes: Sequence[str]) -> None:
        if changes:
            raise RadpairError(
                f"{self.folder.path} holds runs from other data or settings: {'; '.join(changes)}.\n"
                "Choose another --out, or go back to what those runs used."
            )

    def _withdraw_outputs(self) -> None:
        """What other runs gave must not stand beside the new manifest."""
        for name in (FILE_NAME, _ZIP, _SCORES, REPORT_FILE, GALLERY_FILE, *self.tables):
            (self.folder.path / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder.path / model.FOLDER)
