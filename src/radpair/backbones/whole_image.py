"""A backbone for the whole image, as one region. It gives a vector or, if its last layers are to be trained,
what goes into those."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from radpair.backbones.base import Backbone
from radpair.backbones.cuts import Cut, find_cuts
from radpair.backbones.model_card import ModelCard
from radpair.backbones.networks import Network, load_network
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.hashing import hash_file, hash_value
from radpair.images.preparation import Preparation

TrainedLayers = int | Literal["all"]

_SIDES = range(32, 1025)


@dataclass(frozen=True)
class Reading:
    """How a model is used."""

    preparation: Preparation
    trained_layers: TrainedLayers = 0
    several_depths: bool = False  # only where no layer is trained


class WholeImage(Backbone):
    extractor = "whole image"
    kind = "an image model in timm's or transformers' format"
    usual_side = 224

    def __init__(self, card: ModelCard, reading: Reading, setting: str, compute: Compute) -> None:
        self.card, self.reading, self.setting, self._compute = card, reading, setting, compute
        self.files, self.side = card.files, reading.preparation.side

    @classmethod
    def named(cls, name: str, layers: TrainedLayers | None, setting: str, compute: Compute) -> WholeImage:
        """NAME, or NAME@PIXELS. Given its trained `layers`, it is used as in the IUST paper: CLIP with its
        own crop, and others with CLAHE. With None, it stays frozen and is read at several depths."""
        sized = None if Path(name).expanduser().exists() else re.fullmatch(r"(.+)@(\d{1,9})", name)
        if sized and int(sized[2]) not in _SIDES:
            raise RadpairError(
                f"{setting} asks for {sized[2]} pixels a side.\nUse {_SIDES.start} to {_SIDES.stop - 1}."
            )
        card = ModelCard.find(sized[1] if sized else name, setting)
        side = int(sized[2]) if sized else card.side
        if layers is None:
            return cls(card, Reading(Preparation("whole", side), several_depths=True), setting, compute)
        preparation = Preparation("centre" if card.is_clip else "clahe", side)
        return cls(card, Reading(preparation, layers), setting, compute)

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the network for itself."""
        return {key: value for key, value in vars(self).items() if key not in {"network", "_front"}}

    @cached_property
    def identity(self) -> dict[str, str]:  # type: ignore[override]
        reading = self.reading
        return {
            "backbone": hash_file(self.files.file),
            "backbone_config": hash_value([hash_file(self.files.config), self.card.mean, self.card.std]),
            "preparation": reading.preparation.kind,
            "output": "several depths" if reading.several_depths else f"{reading.trained_layers} layers left",
        }

    def read(self, path: Path) -> NDArray[np.uint8]:
        return self.reading.preparation.read(path)

    @cached_property
    def network(self) -> Network:
        return self._new_network()

    def load(self) -> None:
        network, layers = self.network, self.reading.trained_layers
        if layers == "all":
            self._front: Any = None
        elif layers:
            self._front = self._cut(network, layers)[0].front
        else:
            self._front = network.at_several_depths if self.reading.several_depths else network
        self._compute.cast_once(network)
        with self.loading():  # some models take only some sizes
            self(torch.zeros(1, self.side, self.side, 3, dtype=torch.uint8))

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with self._compute.autocast():
            features = pixels if self._front is None else self._front(self.network.images(pixels))
        return features[:, None], torch.tensor([0.0, 0, 1, 1]).expand(len(pixels), 1, 4)

    def save(self, folder: Path) -> None:
        """From a new copy, since `load` may have rounded this one."""
        self._new_network().save(folder)

    def trained_part(self) -> nn.Module:
        """A new copy of the layers that follow what this backbone gives. It ends in one vector."""
        layers = self.reading.trained_layers
        if not layers:
            return nn.Identity()
        network = self._new_network()
        if layers == "all":
            return _LastLayers(network, list(network.parameters()), None, self.side)
        cut, parameters = self._cut(network, layers)
        return _LastLayers(network, parameters, cut, self.side)

    def _new_network(self) -> Network:
        with self.loading():
            return load_network(self.card, self.side).to(self._compute.device)

    def _cut(self, network: Network, layers: int) -> tuple[Cut, list[nn.Parameter]]:
        noise = torch.Generator().manual_seed(0)
        images = network.images(torch.randint(256, (2, self.side, self.side, 3), generator=noise))
        with self.loading():
            cuts, expected = find_cuts(network, images[:1]), network(images)
        if layers >= len(cuts):
            raise RadpairError(
                f'The backbone "{self.files.name}" has {len(cuts)} layers, so {layers} leaves none frozen.\n'
                "Lower trained_layers, or set it to all."
            )
        module, parameters = cuts[layers - 1]
        cut = Cut(network, module)
        try:
            torch.testing.assert_close(
                cut.back(cut.front(images), images[:1]), expected, rtol=0.01, atol=0.01
            )
        except (AssertionError, RuntimeError) as error:
            raise RadpairError(
                f'The backbone "{self.files.name}" cannot be cut before its last {layers} layers.\n'
                "Set trained_layers to another number, such as 0, or to all."
            ) from error
        return cut, parameters


class _LastLayers(nn.Module):
    """Its only parameters are those that train, so no others are optimised or saved."""

    def __init__(self, network: Network, trained: list[nn.Parameter], cut: Cut | None, side: int) -> None:
        super().__init__()
        chosen = set(map(id, trained))
        named = {name.replace(".", "/"): p for name, p in network.named_parameters() if id(p) in chosen}
        self.trained = nn.ParameterDict(named).requires_grad_()
        blank = network.images(torch.zeros(1, side, side, 3))
        self._run = (lambda x: cut.back(x, blank)) if cut else (lambda x: network(network.images(x)))

    def forward(self, features: Tensor) -> Tensor:
        return self._run(features)
