"""What every frozen image model offers: features of an image's regions, or of the whole of it."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.hashing import hash_file
from radpair.core.hub import ModelFiles
from radpair.core.transfer import sent
from radpair.images.decode import read_pixels

REGIONS = 36
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class Backbone(ABC):
    """Making one only finds its files. `load` is slow, and not needed when every image is in the cache."""

    extractor: ClassVar[str]  # its name in the settings and the store
    kind: ClassVar[str]  # what its weights must be
    setting = "features.backbone"  # that names them
    usual_side = 192
    classes = 0  # how many it tells apart, if it gives each region one
    files: ModelFiles
    identity: dict[str, str]  # hashes of the files, and any choices that change the features
    side: int  # of the square that it reads, in pixels

    @property
    def title(self) -> str:
        return self.files.name

    def read(self, path: Path) -> NDArray[np.uint8]:
        return read_pixels(path, self.side)

    @abstractmethod
    def load(self) -> None: ...

    @abstractmethod
    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Takes images x side x side x RGB bytes. Gives images x regions x features, and their boxes as
        left, top, right and bottom from 0 to 1, and then any classes. Several threads may call it at once."""

    @contextmanager
    def loading(self) -> Iterator[None]:
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        except Exception as error:  # the model libraries have no error types of their own
            raise RadpairError(
                f'The backbone "{self.files.name}" did not load: {textwrap.shorten(str(error), 300)}\n'
                f"{self.setting} must be {self.kind}, with all of its weights."
            ) from error


class RegionBackbone(Backbone):
    """Gives every image the same number of regions: `REGIONS` by default."""

    default: ClassVar[str]  # the name of its usual weights

    @abstractmethod
    def __init__(self, name: str, side: int | None, compute: Compute) -> None: ...


def hash_model(files: ModelFiles) -> dict[str, str]:
    return {"backbone": hash_file(files.file), "backbone_config": hash_file(files.config)}


def normalised(pixels: Tensor, device: torch.device, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    """Images x channels x rows x columns, laid out with the channels last."""
    centre, spread = (255 * sent(torch.tensor(values), device) for values in (mean, std))
    return ((sent(pixels[..., : len(mean)], device) - centre) / spread).permute(0, 3, 1, 2)
