"""The models that write bags of words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from radpair.core.device import Compute, ComputeSettings
from radpair.core.errors import RadpairError
from radpair.core.files import write_text
from radpair.core.progress import note
from radpair.labelling.classifier import Output
from radpair.labelling.model import Model
from radpair.labelling.storage import DECODER_FILE, load_decoder, save_decoder
from radpair.studies.captions.attestation import MIN_PATIENTS
from radpair.studies.captions.expectation import WordMemory
from radpair.studies.captions.paper import Rule
from radpair.studies.captions.ridge import RIDGE_FILE, Ridge
from radpair.studies.captions.scoring import COLUMN
from radpair.studies.captions.text_policy import FILTERED_WARNING, SETTING, TextPolicy
from radpair.studies.captions.vocabulary import Vocabulary

CAUTION = "Predicted captions can be wrong, however well they read. They are for research, not for care."

_ATTESTED_CONTENTS = (
    f"words and phrases that the captions of at least {MIN_PATIENTS} patients have.\n"
    "Where the data named no patients, each image counted as one, so several reports of one patient may have "
    "attested a phrase.\nIts weights were trained on your images, and are not differentially private."
)


class PredictSettings(ComputeSettings):
    allow_patient_text: bool = False


@dataclass(frozen=True)
class CaptionModel(Model):
    column = COLUMN
    caution = CAUTION
    settings_type = PredictSettings

    positions: Sequence[int]  # as in a Vocabulary
    text_policy: TextPolicy

    def apply_settings(self, settings: ComputeSettings) -> Self:
        assert isinstance(settings, PredictSettings)
        if settings.allow_patient_text and self.text_policy is TextPolicy.ATTESTED:
            raise RadpairError(
                f"{SETTING}=true does not apply to a model that holds only attested text.\n"
                "Remove the setting, or give it to radpair captions with a new --out."
            )
        if settings.allow_patient_text:
            return replace(self, text_policy=TextPolicy.ALLOWED)
        if self.text_policy is TextPolicy.FILTERED:
            note(FILTERED_WARNING)
        return self

    @property
    def holds(self) -> str:
        """Unless its text policy is ATTESTED."""
        return "the common words of the training captions"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, self.positions)

    def _has_consistent_labels(self) -> bool:
        return len(self.positions) == len(self.names) and self.vocabulary.has_valid_order()

    def _save_own(self, folder: Path) -> dict[str, Any]:
        contents = f"{self.holds}.\nKeep it wherever you keep the data."
        if self.text_policy is TextPolicy.ATTESTED:
            contents = _ATTESTED_CONTENTS
        write_text(folder / "HOLDS_YOUR_DATA.txt", f"This model holds your data: {contents}\n\n{CAUTION}\n")
        return {"positions": list(self.positions), "text_policy": self.text_policy}

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        return {
            "positions": about["positions"],
            "text_policy": TextPolicy(about.get("text_policy", TextPolicy.FILTERED)),
        }


@dataclass(frozen=True)
class PaperModel(CaptionModel):
    kind = "likeliest words"

    rule: Rule

    def cells(self, features: Tensor) -> list[str]:
        return self.rule.captions(self.outputs(features)[0].probabilities, self.vocabulary)

    def _save_own(self, folder: Path) -> dict[str, Any]:
        return super()._save_own(folder) | {"rule": asdict(self.rule)}

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        return super()._load_own(folder, about, compute) | {"rule": Rule(**about["rule"])}


@dataclass(frozen=True)
class BagModel(CaptionModel):
    kind = "bag of words"

    ridge: Ridge
    memory: WordMemory

    @property
    def holds(self) -> str:
        return "the words of each caption that it learnt from"

    def outputs(self, features: Tensor) -> list[Output]:
        words, *others = super().outputs(features)
        return [self.ridge.mixed_into(words, features), *others]

    def cells(self, features: Tensor) -> list[str]:
        return self.memory.expect(self.outputs(features)[0]).best_bags(self.vocabulary)

    def _has_consistent_labels(self) -> bool:
        """Labels of the same images have the same patient count, so they were sorted by name."""
        columns = self.memory.build_matrix(len(self.names)).tocsc()
        names_by_images = defaultdict[bytes, list[str]](list)
        for name, rows in zip(self.names, np.split(columns.indices, columns.indptr[1:-1]), strict=True):
            names_by_images[rows.tobytes()].append(name)
        return super()._has_consistent_labels() and all(n == sorted(n) for n in names_by_images.values())

    def _save_own(self, folder: Path) -> dict[str, Any]:
        save_decoder(self.ridge, folder / RIDGE_FILE)
        save_decoder(self.memory, folder / DECODER_FILE)
        return super()._save_own(folder)

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        return super()._load_own(folder, about, compute) | {
            "ridge": load_decoder(folder / RIDGE_FILE, [Ridge]),
            "memory": load_decoder(folder / DECODER_FILE, [WordMemory]),
        }
