"""A trained model, and its folder, which holds all that it needs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError
from torch import Tensor

from radpair.backbones.model_card import ModelCard
from radpair.backbones.whole_image import Reading, WholeImage
from radpair.core.device import Compute, ComputeSettings
from radpair.core.errors import RadpairError, first_line
from radpair.core.files import atomic, write_json
from radpair.core.progress import Advance
from radpair.extraction.extract import Extracted, Extractor
from radpair.images.limits import UnreadableImage
from radpair.images.preparation import Preparation
from radpair.labelling.checksums import add_checksums, verify_files, verify_metadata
from radpair.labelling.classifier import Classifier, Output
from radpair.labelling.examples import CHUNK, joined
from radpair.labelling.storage import load_classifier, save_classifier
from radpair.labelling.version1 import verify_version1_backbones

FORMAT_VERSION = 2
FOLDER = "model"

_ABOUT = "model.json"


@dataclass(frozen=True)
class Model(ABC):
    kind: ClassVar[str]  # as model.json names it
    column: ClassVar[str]  # of a submission
    caution: ClassVar[str] = ""
    settings_type: ClassVar[type[ComputeSettings]] = ComputeSettings  # of `predict`

    names: Sequence[str]  # of the first classifier's labels
    backbones: Sequence[WholeImage]
    classifiers: Sequence[Classifier]
    compute: Compute

    @abstractmethod
    def cells(self, features: Tensor) -> list[str]:
        """What a submission says of each image."""

    @abstractmethod
    def _save_own(self, folder: Path) -> dict[str, Any]:
        """Write the parts that the job adds. What it returns goes into model.json."""

    @classmethod
    @abstractmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        """The fields that the job adds."""

    @abstractmethod
    def _has_consistent_labels(self) -> bool:
        """Whether `names` could have been written with the other parts. Version 1 has no checksum of them."""

    def apply_settings(self, settings: ComputeSettings) -> Self:
        """Return the model as `predict` uses it. `settings` is of `settings_type`."""
        return self

    def outputs(self, features: Tensor) -> list[Output]:
        return [classifier.predict(features, self.compute) for classifier in self.classifiers]

    def predict_files(self, paths: Sequence[str], advance: Advance) -> Iterator[str | UnreadableImage]:
        """Nothing of the images goes into the cache."""
        extractors = [Extractor(backbone, self.compute) for backbone in self.backbones]
        for start in range(0, len(paths), CHUNK):
            extracted = [list(extractor.extract(paths[start : start + CHUNK])) for extractor in extractors]
            images = list(map(_features_or_cause, zip(*extracted, strict=True)))
            readable = [image for image in images if isinstance(image, Tensor)]
            cells = iter(self.cells(torch.cat(readable)) if readable else [])
            advance(len(images))
            yield from (UnreadableImage(image) if isinstance(image, str) else next(cells) for image in images)

    def save(self, folder: Path, job: str, method: str) -> None:
        with atomic(folder) as partial:
            for number, backbone in enumerate(self.backbones):
                (own := partial / f"backbone-{number}").mkdir(parents=True)
                backbone.save(own)
            for number, classifier in enumerate(self.classifiers):
                save_classifier(classifier, partial / f"classifier-{number}.safetensors")
            about = {
                "format_version": FORMAT_VERSION,
                "radpair_job": job,
                "method": method,
                "kind": self.kind,
                "backbones": [asdict(backbone.reading) for backbone in self.backbones],
                "classifiers": len(self.classifiers),
                **self._save_own(partial),
                "labels": list(self.names),
            }
            write_json(partial / _ABOUT, add_checksums(about, partial))

    @classmethod
    def load(cls, folder: Path, compute: Compute) -> Self:
        about = _about(folder)
        try:
            verify_files(about, folder)
            backbones = [
                _backbone(folder / f"backbone-{n}", reading, compute)
                for n, reading in enumerate(about["backbones"])
            ]
            if about["format_version"] == 1:
                verify_version1_backbones(about, folder, backbones)
            files = [folder / f"classifier-{n}.safetensors" for n in range(about["classifiers"])]
            classifiers = [load_classifier(file, backbones[0], compute) for file in files]
            if classifiers[0].shape.labels != len(about["labels"]):
                raise LookupError(f"{_ABOUT} lists other labels than the classifier has")
            model = cls(
                about["labels"], backbones, classifiers, compute, **cls._load_own(folder, about, compute)
            )
            if about["format_version"] == 1 and not model._has_consistent_labels():
                raise ValueError(f"the labels or tokens in {_ABOUT} are reordered or have changed")
        except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise _damaged(folder, error) from error
        return model


def find_model(path: Path, kinds: Sequence[type[Model]]) -> tuple[type[Model], Path]:
    """Takes a command's output folder, or the model's own."""
    for folder in (path, path / FOLDER):
        if (folder / _ABOUT).is_file():
            try:
                return {kind.kind: kind for kind in kinds}[_about(folder)["kind"]], folder
            except (KeyError, TypeError) as error:
                raise _damaged(folder, error) from error
    raise RadpairError(
        f"{path} holds no trained model.\n"
        f"Give the --out folder of a finished radpair study, concepts or captions, or a {FOLDER} folder."
    )


def _about(folder: Path) -> dict[str, Any]:
    try:
        about = dict(json.loads((folder / _ABOUT).read_bytes()))
        if not (is_newer := about["format_version"] > FORMAT_VERSION):
            verify_metadata(about)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise _damaged(folder, error) from error
    if is_newer:
        raise RadpairError(f"{folder} was written by a newer radpair.\nUpgrade radpair to use it.")
    return about


def _features_or_cause(parts: Sequence[Extracted]) -> Tensor | str:
    """Takes what each backbone made of one image."""
    causes = [part for part in parts if isinstance(part, str)]
    return causes[0] if causes else joined([part[0][None] for part in parts if isinstance(part, tuple)])


def _backbone(folder: Path, stored: Mapping[str, Any], compute: Compute) -> WholeImage:
    if not folder.is_dir():  # or its name would be looked up on the Hub
        raise FileNotFoundError(f"it has no {folder.name}")
    reading = Reading(**{**stored, "preparation": Preparation(**stored["preparation"])})
    return WholeImage(ModelCard.find(str(folder.absolute()), folder.name), reading, folder.name, compute)


def _damaged(folder: Path, error: Exception) -> RadpairError:
    return RadpairError(
        f"The model in {folder} is incomplete or damaged: {first_line(error)}.\n"
        "Copy the whole folder again, or remove it and repeat the command that made it."
    )
