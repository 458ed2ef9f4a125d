"""Verifies the backbones of a model directory of format version 1, which has no checksums for them.

The checks raise `ValueError` with the name of the part that differs.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open
from torch import Tensor

from radpair.backbones.whole_image import WholeImage
from radpair.core.hashing import hash_file
from radpair.core.hub import SAFETENSORS
from radpair.labelling.training import CLASSIFIER_FILE
from radpair.runs.folder import OutputFolder

_HEAD_PREFIXES = ("head.", "classifier.", "fc.")  # unused, and zero in some published checkpoints
_MIN_MATRIX_SIZE = 256  # a smaller matrix could have a run of zeros by chance


def verify_version1_backbones(
    metadata: Mapping[str, Any], directory: Path, backbones: Sequence[WholeImage]
) -> None:
    for backbone in backbones:
        _verify_values(backbone.files.file)
    if records := _read_manifest_records(metadata, directory):
        for backbone, record in zip(backbones, records, strict=True):
            _verify_against_manifest(backbone, record)


def _verify_values(path: Path) -> None:
    """Opening the file also checks its header against its size."""
    with safe_open(path, "pt") as file:
        for name in file.keys():  # noqa: SIM118 (not a mapping)
            tensor = file.get_tensor(name)
            is_weight = tensor.ndim > 1 and name.endswith("weight") and not name.startswith(_HEAD_PREFIXES)
            if tensor.isnan().any() or (is_weight and _is_half_zeroed(tensor)):
                raise ValueError(f"{path.parent.name}/{path.name} has zeroed or NaN weights in {name}")


def _is_half_zeroed(tensor: Tensor) -> bool:
    """Whether a contiguous run of zeros covers half of `tensor`."""
    size = tensor.numel()
    if size < _MIN_MATRIX_SIZE or int(tensor.count_nonzero()) > size - size // 2:
        return False
    indices = np.flatnonzero((tensor != 0).numpy())
    return bool(np.diff(indices, prepend=-1, append=size).max() > size // 2)


def _read_manifest_records(metadata: Mapping[str, Any], directory: Path) -> list[dict[str, Any]]:
    """The manifest's record of each backbone, if `directory` is in the output directory that trained it."""
    output_directory = directory.resolve().parent
    classifiers = output_directory.glob(f"runs/train/*/{CLASSIFIER_FILE}")
    if metadata["hashes"]["classifier-0.safetensors"] not in map(hash_file, classifiers):
        return []
    if OutputFolder.job_in(output_directory) != metadata["radpair_job"]:
        return []
    # With `best` captions, the last record is of the paper's backbone, which the model does not use.
    return OutputFolder.existing(output_directory).manifest["models"][: len(metadata["backbones"])]


def _verify_against_manifest(backbone: WholeImage, record: Mapping[str, Any]) -> None:
    """The manifest has the hashes of the source checkpoint. Saving it again can change the weight file's
    bytes, and transformers' config.json, without changing a value."""
    name, expected = backbone.files.file.parent.name, record["features"]
    actual = {**backbone.identity, "pixels": backbone.side}
    keys = ["preparation", "output", "pixels", *(["backbone_config"] if backbone.card.is_timm else [])]
    for key in keys:
        if actual[key] != expected[key]:
            raise ValueError(f"{name} differs from manifest.json in its {key}")
    if actual["backbone"] == expected["backbone"] or not (source := _find_source_checkpoint(record)):
        return
    with safe_open(backbone.files.file, "pt") as stored, safe_open(source, "pt") as original:
        for key in sorted(set(stored.keys()) & set(original.keys())):
            first, second = stored.get_tensor(key), original.get_tensor(key)
            # Position embeddings are resized for another image size.
            if first.shape == second.shape and not torch.equal(first, second.to(first.dtype)):
                raise ValueError(f"{name}/{SAFETENSORS} differs from {record['name']} in {key}")


def _find_source_checkpoint(record: Mapping[str, Any]) -> Path | None:
    """The file that the backbone was copied from, if it is on this machine. Nothing is downloaded."""
    if record["revision"]:
        path = Path(str(try_to_load_from_cache(record["name"], SAFETENSORS, revision=record["revision"])))
    else:
        path = Path(record["name"]).expanduser() / SAFETENSORS
    return path if path.is_file() and hash_file(path) == record["features"]["backbone"] else None
