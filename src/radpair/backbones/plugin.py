"""A user's own extractor of regions."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from radpair.backbones.base import Backbone
from radpair.core.blame import blaming
from radpair.core.device import Compute
from radpair.core.hashing import PLUGIN_SOURCE


class RegionExtractor(ABC):
    """It is made only when there are images to extract, so load weights in `__init__`."""

    name: ClassVar[str]
    side: ClassVar[int] = 192  # of the square that it reads, unless features.pixels is set
    classes: ClassVar[int] = 0  # how many it tells apart, if it gives each region one

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @abstractmethod
    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Takes images x side x side x RGB bytes, on its device. Gives images x regions x features, their
        boxes as left, top, right and bottom from 0 to 1, and any classes. Threads may call it at once."""


class PluginBackbone(Backbone):
    extractor = "plug-in"
    setting = "features.extractor"

    def __init__(self, kind: type[RegionExtractor], source: str, side: int | None, compute: Compute) -> None:
        self.identity = {"name": kind.name, PLUGIN_SOURCE: source}
        self.side, self.classes = side or kind.side, kind.classes
        self._kind, self._device = kind, compute.device

    @property
    def title(self) -> str:
        return self._kind.name

    def load(self) -> None:
        with blaming([self.title]), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # any weights that it draws must be the same next time
            self._extractor = self._kind(self._device)

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        with blaming([self.title]):
            regions, boxes, *classes = self._extractor(pixels.to(self._device))
            if regions.ndim != 3 or len(regions) != len(pixels) or not regions.numel():
                raise ValueError(f"It gave {tuple(regions.shape)}, not images x regions x features")
            if boxes.shape != (*regions.shape[:2], 4) or not ((boxes >= 0) & (boxes <= 1)).all():
                raise ValueError(
                    f"Its boxes must have the shape {(*regions.shape[:2], 4)}, and run from 0 to 1"
                )
            if [part.shape for part in classes] != [regions.shape[:2]] * bool(self.classes):
                raise ValueError("It must give classes, as images x regions, just if it sets `classes`")
            if any(part.max() >= self.classes for part in classes):
                raise ValueError(f"Its classes must be below {self.classes}")
        return regions, boxes.float(), *classes
