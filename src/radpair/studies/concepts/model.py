"""A model that detects concepts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

from torch import Tensor

from radpair.core.device import Compute
from radpair.labelling.decoders import Decoder
from radpair.labelling.model import Model
from radpair.labelling.storage import DECODER_FILE, load_decoder, save_decoder
from radpair.studies.concepts.scoring import COLUMN, MOST_CONCEPTS, SEPARATOR


class Decision(NamedTuple):
    labels: list[list[str]]  # of each image, the likeliest first
    scores: Tensor  # images x labels
    embeddings: Tensor


@dataclass(frozen=True)
class ConceptModel(Model):
    kind = "concepts"
    column = COLUMN

    decoder: Decoder

    def decide(self, features: Tensor) -> Decision:
        outputs = self.outputs(features)
        chosen, scores = self.decoder(outputs)
        ranked, order = scores.where(chosen, -1).topk(min(MOST_CONCEPTS, len(self.names)))
        labels = [
            [self.names[n] for n in row[kept].tolist()] for row, kept in zip(order, ranked >= 0, strict=True)
        ]
        return Decision(labels, scores, outputs[0].embeddings)

    def cells(self, features: Tensor) -> list[str]:
        return list(map(SEPARATOR.join, self.decide(features).labels))

    def _has_consistent_labels(self) -> bool:
        return list(self.names) == sorted(set(self.names))

    def _save_own(self, folder: Path) -> dict[str, Any]:
        save_decoder(self.decoder, folder / DECODER_FILE)
        return {}

    @classmethod
    def _load_own(cls, folder: Path, about: Mapping[str, Any], compute: Compute) -> dict[str, Any]:
        return {"decoder": load_decoder(folder / DECODER_FILE, get_args(Decoder))}
