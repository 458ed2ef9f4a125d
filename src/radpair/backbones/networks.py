"""A timm or transformers image model without its classifier: bytes of pixels in, one vector out."""

import inspect
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from radpair.backbones.base import normalised
from radpair.backbones.layers import put_channels_last
from radpair.backbones.libraries import load_whole, quiet_transformers
from radpair.backbones.model_card import PREPROCESSOR, ModelCard
from radpair.core.files import write_json
from radpair.core.hub import CONFIG, SAFETENSORS
from radpair.core.weights import load_weights


class Network(nn.Module, ABC):
    model: Any

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card = card

    def train(self, mode: bool = True) -> Network:
        """Batch norm keeps its pretrained statistics, so a prediction never depends on its batch."""
        return super().train(False)

    def images(self, pixels: Tensor) -> Tensor:
        return normalised(pixels, next(self.parameters()).device, self.card.mean, self.card.std)

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """The pooled output."""

    @abstractmethod
    def at_several_depths(self, images: Tensor) -> Tensor:
        """The pooled output, then the mean over the positions at three late depths."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """As a model folder in its library's format, without the parts that are not used."""


def load_network(card: ModelCard, side: int) -> Network:
    network = (_Timm if card.is_timm else _Transformers)(card, side)
    put_channels_last(network)
    return network.eval().requires_grad_(False)


def load_timm(card: ModelCard, side: int) -> Any:
    import timm

    options: dict[str, Any] = {"act_layer": "quick_gelu"} if card.needs_quick_gelu else {}
    options |= {"img_size": side} if card.fixed_side not in {None, side} else {}
    # With source="local-dir", timm would open the weights itself.
    overlay = {"source": "", "state_dict": timm.models.clean_state_dict(load_weights(card.files.file))}
    # With its classifier, though that is not used. Without it, timm lets any missing weight pass.
    with _NoRandomStart():
        model: Any = timm.create_model(
            f"local-dir:{card.files.file.parent}", pretrained=True, pretrained_cfg_overlay=overlay, **options
        )
    del model.pretrained_cfg["state_dict"]  # a second copy of the weights
    return model


class _NoRandomStart(TorchFunctionMode):
    """Drawing weights that are then loaded takes a second for each 100 million."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in {nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.normal_, Tensor.erfinv_}:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


class _Timm(Network):
    def __init__(self, card: ModelCard, side: int) -> None:
        super().__init__(card)
        self.model = load_timm(card, side)

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_head(self.model.forward_features(images), pre_logits=True)

    def at_several_depths(self, images: Tensor) -> Tensor:
        depths = _late(len(self.model.feature_info))
        last, maps = self.model.forward_intermediates(images, indices=depths, output_fmt="NCHW")
        pooled = self.model.forward_head(last, pre_logits=True)
        return torch.cat([pooled, *map(_mean_over_positions, maps)], dim=1)

    def save(self, folder: Path) -> None:
        shutil.copyfile(self.card.files.config, folder / CONFIG)
        save_file({k: v.contiguous() for k, v in self.model.state_dict().items()}, folder / SAFETENSORS)


class _Transformers(Network):
    def __init__(self, card: ModelCard, side: int) -> None:
        from transformers import AutoConfig

        super().__init__(card)
        folder = card.files.file.parent
        with quiet_transformers():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        image_tower = getattr(config, "vision_config", None) or config  # CLIP has a text tower too
        self.model = load_whole(card.files.file, image_tower)
        can_resize = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if can_resize and side != card.side else {}

    def forward(self, images: Tensor) -> Tensor:
        return _pooled(self.model(pixel_values=images, **self._options))

    def at_several_depths(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images, output_hidden_states=True, **self._options)
        states = [output.hidden_states[depth] for depth in _late(len(output.hidden_states))]
        return torch.cat([_pooled(output), *map(_mean_over_positions, states)], dim=1)

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
        card = self.card
        write_json(folder / PREPROCESSOR, {"size": card.side, "image_mean": card.mean, "image_std": card.std})


def _late(stages: int) -> list[int]:
    step = max(1, stages // 6)
    return [depth for depth in range(stages - 1 - 2 * step, stages, step) if depth >= 0]


def _pooled(output: Any) -> Tensor:
    if (pooled := getattr(output, "pooler_output", None)) is not None:
        return pooled.flatten(1)
    last = output.last_hidden_state  # a ViT classifier has no pooler, and reads its first token
    return last[:, 0] if last.ndim == 3 else _mean_over_positions(last)


def _mean_over_positions(values: Tensor) -> Tensor:
    """Of images x tokens x features, or images x features x rows x columns."""
    return values.mean(1 if values.ndim == 3 else (2, 3))
