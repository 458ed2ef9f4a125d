"""One file of the feature store. Each image's part of it has a checksum."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from xxhash import xxh3_64_intdigest

_CHECKSUMS = "_checksums"


class Damaged(Exception):
    pass


class Shard:
    def __init__(self, path: Path) -> None:
        self.path, self._size = path, path.stat().st_size
        try:
            # Through torch, which maps the file and closes it. NumPy's loader would read it all.
            self.parts = {name: tensor.numpy() for name, tensor in load_file(path).items()}
            self.digests = [
                self.row("digests", row).tobytes().hex() for row in range(len(self.parts["digests"]))
            ]
        except (SafetensorError, KeyError) as error:
            raise Damaged from error

    def row(self, part: str, row: int) -> NDArray[Any]:
        values = self.parts[part][row]
        if _checksum(values) != self.parts[part + _CHECKSUMS][row]:
            raise Damaged
        return values

    def check_size(self) -> None:
        """Reading a mapped file beyond its end would kill the process."""
        with suppress(FileNotFoundError):  # then the mapping still holds it all
            if self.path.stat().st_size != self._size:
                raise Damaged

    def is_whole(self) -> bool:
        try:
            self.check_size()
            for part in {name.removesuffix(_CHECKSUMS) for name in self.parts}:
                for row in range(len(self.digests)):
                    self.row(part, row)
        except Damaged, KeyError:
            return False
        return True


def write_shard(parts: Mapping[str, Tensor], path: Path) -> None:
    """Each part has a row per image."""
    sums = {
        name + _CHECKSUMS: torch.tensor(list(map(_checksum, part.numpy()))) for name, part in parts.items()
    }
    save_file({**parts, **sums}, path)


def _checksum(values: NDArray[np.generic]) -> int:
    return xxh3_64_intdigest(values.data) >> 1  # so that it fits a signed integer
