"""Regions as a fixed grid over any timm model's feature map."""

import json
import math
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from radpair.backbones.base import REGIONS, RegionBackbone, hash_model, normalised
from radpair.backbones.layers import put_channels_last
from radpair.backbones.libraries import on_the_hub
from radpair.backbones.model_card import timm_card
from radpair.backbones.networks import load_timm
from radpair.core.device import Compute
from radpair.core.hub import find_weights

_DEFAULT_GRID_SIZE = math.isqrt(REGIONS)
_STRIDE = 16


class Grid(RegionBackbone):
    """Reads the last stage with a position per 16 pixels, or the nearest: for a ViT, its last block."""

    extractor = "grid"
    default = "timm/resnet50.a1_in1k"
    kind = "an image model in timm's format"

    def __init__(
        self, name: str, side: int | None, compute: Compute, grid_size: int = _DEFAULT_GRID_SIZE
    ) -> None:
        self.files = find_weights(on_the_hub(name), self.setting)
        self.identity, self._compute = hash_model(self.files), compute
        with self.loading():
            self._card = timm_card(self.files, json.loads(self.files.config.read_bytes()))
        if self._card.needs_quick_gelu:
            self.identity["activation"] = "quick_gelu"
        self._grid_size = grid_size
        if grid_size != _DEFAULT_GRID_SIZE:  # a store of the default size does not record it
            self.identity["grid_size"] = str(grid_size)
        self.side = side or self._card.fixed_side or self.usual_side

    def load(self) -> None:
        from torch.fx.experimental.optimization import fuse

        with self.loading():
            model: nn.Module = _Stage(load_timm(self._card, self.side)).eval()
            with suppress(Exception):  # only a saving, for the models that torch can trace
                model = fuse(model)  # batch norm into convolution
            self._model = model.to(self._compute.device, self._compute.dtype)
            put_channels_last(self._model)
            self(torch.zeros(1, self.side, self.side, 3))  # some models take only some sizes

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        images = normalised(pixels, self._compute.device, self._card.mean, self._card.std)
        cells = adaptive_avg_pool2d(self._model(images.to(self._compute.dtype)).float(), self._grid_size)
        corners = torch.cartesian_prod(*[torch.arange(self._grid_size)] * 2).flip(1)
        boxes = torch.cat([corners, corners + 1], dim=1) / self._grid_size
        return cells.flatten(2).mT, boxes.expand(len(pixels), -1, -1)


class _Stage(nn.Module):
    """Not timm's features_only, which lets missing weights pass, and whose hooks mix up threads."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        strides = [stage["reduction"] for stage in model.feature_info]
        self.index = max(range(len(strides)), key=lambda n: (-abs(math.log(strides[n] / _STRIDE)), n))

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_intermediates(
            images, indices=[self.index], stop_early=True, output_fmt="NCHW", intermediates_only=True
        )[0]
