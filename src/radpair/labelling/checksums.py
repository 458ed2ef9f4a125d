"""The checksums of a model directory: one for each file, and one for model.json, which lists them.

The checks raise `ValueError` with the name of the part that differs.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radpair.core.hashing import hash_file, hash_value
from radpair.datasets.folders import is_litter

_CHECKSUM = "checksum"


def add_checksums(metadata: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Return the contents of model.json for the files in `directory`."""
    contents = {**metadata, "hashes": {name: hash_file(directory / name) for name in _list_parts(directory)}}
    return contents | {_CHECKSUM: hash_value(contents)}


def verify_metadata(metadata: Mapping[str, Any]) -> None:
    """The checksum covers the parsed values, so reformatting model.json does not invalidate it."""
    if metadata["format_version"] == 1 and _CHECKSUM not in metadata:
        return
    if metadata.get(_CHECKSUM) != hash_value({k: v for k, v in metadata.items() if k != _CHECKSUM}):
        raise ValueError("model.json has changed, and does not match its checksum")


def verify_files(metadata: Mapping[str, Any], directory: Path) -> None:
    hashes = dict(metadata["hashes"])
    for name, expected in hashes.items():
        if not (directory / name).is_file() or hash_file(directory / name) != expected:
            raise ValueError(f"{name} is missing or has changed")
    if metadata["format_version"] > 1:
        # timm and transformers choose which files of a backbone's directory they load.
        for name in _list_parts(directory):
            if name.startswith("backbone-") and name not in hashes:
                raise ValueError(f"{name} is not part of the model")


def _list_parts(directory: Path) -> list[str]:
    """The relative paths of the files that predictions depend on, except model.json."""
    files = [*directory.glob("*.safetensors"), *directory.glob("*.parquet"), *directory.glob("backbone-*/*")]
    return sorted(f.relative_to(directory).as_posix() for f in files if f.is_file() and not is_litter(f.name))
