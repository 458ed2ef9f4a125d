"""The files of a model's parts: safetensors whose header says what they hold."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from radpair.backbones.whole_image import WholeImage
from radpair.core.device import Compute
from radpair.labelling.classifier import Classifier, Shape
from radpair.models.storage import FORMAT_VERSION

DECODER_FILE = "decoder.safetensors"


def save_classifier(classifier: Classifier, path: Path) -> None:
    """Of the backbone, only the trained layers are saved."""
    save_tensors(classifier.state_dict(), path, shape=asdict(classifier.shape))


def load_classifier(path: Path, backbone: WholeImage, compute: Compute) -> Classifier:
    with torch.random.fork_rng(devices=[]):
        classifier = Classifier(backbone.trained_part(), Shape(**read_header(path)["shape"]))
    classifier.load_state_dict(load_file(path))
    return classifier.to(compute.device)


def save_decoder(decoder: Any, path: Path) -> None:
    """Takes a dataclass of tensors."""
    tensors = {field.name: getattr(decoder, field.name) for field in fields(decoder)}
    save_tensors(tensors, path, decoder=type(decoder).__name__)


def load_decoder[Kind](path: Path, kinds: Sequence[type[Kind]]) -> Kind:
    by_name = {kind.__name__: kind for kind in kinds}
    return by_name[read_header(path)["decoder"]](**load_file(path))


def save_tensors(tensors: dict[str, Tensor], path: Path, **about: object) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, **about})
    save_file({name: values.contiguous() for name, values in tensors.items()}, path, {"radpair": header})


def read_header(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["radpair"])
