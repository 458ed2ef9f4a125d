"""The settings that the methods of concepts and of captions share."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from radpair.backbones.whole_image import TrainedLayers, WholeImage
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.settings import Count, Rate, Seed, Words, build, flatten
from radpair.datasets.request import DataSettings
from radpair.labelling.data import ImageData, Shares
from radpair.labelling.training import Epochs, TrainingSettings
from radpair.runs.settings import RunSettings

Positive = Annotated[float, Field(gt=0)]
Layers = Annotated[int, Field(ge=0)] | Literal["all", "auto"]

_MOST_TO_FINE_TUNE_ON_A_CPU = 10_000  # images


class MethodSettings(RunSettings):
    method: ClassVar[str]

    seed: Seed = 0
    data: DataSettings = DataSettings()
    split: Shares = Shares()


class OnFrozenFeatures(TrainingSettings):
    """A network with one hidden layer, on several backbones."""

    backbones: Words = ("clip", "dinov2@168", "efficientnet")
    hidden: Annotated[Count, Field(le=8192)] = 512
    epochs: Epochs = 8
    batch: Count = 128
    learning_rate: Positive = 5e-4
    warmup: Rate = 0.1
    decay: bool = True
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    dropout: Rate = 0.3

    def find_backbones(self, compute: Compute) -> list[WholeImage]:
        return [WholeImage.named(name, None, "backbones", compute) for name in self.backbones]


class AsInThePaper(TrainingSettings):
    """A pretrained backbone, dropout and a dense layer."""

    backbone: str = "clip"
    trained_layers: Layers = "auto"
    backbone_rate_factor: Positive = 0.1
    epochs: Epochs = 3
    batch: Count = 32
    learning_rate: Positive = 1e-3
    warmup: Rate = 0.1
    decay: bool = True
    dropout: Rate = 0.5

    def rate_factor(self, parameter: str) -> float:
        return self.backbone_rate_factor if "backbone." in parameter else 1.0

    def find_backbone(self, data: ImageData, compute: Compute, setting: str = "backbone") -> WholeImage:
        return WholeImage.named(self.backbone, self._layers(data, compute), setting, compute)

    def _layers(self, data: ImageData, compute: Compute) -> TrainedLayers:
        if self.trained_layers != "auto":
            return self.trained_layers
        if compute.device.type == "cuda":
            return "all"
        return int(len(data.outside_test) <= _MOST_TO_FINE_TUNE_ON_A_CPU)


def method_settings[Method: MethodSettings](
    methods: Iterable[type[Method]], name: str, changes: Mapping[str, Any]
) -> Method:
    by_name = {kind.method: kind for kind in methods}
    if name not in by_name:
        raise RadpairError(f'There is no method "{name}". The methods are {", ".join(by_name)}.')
    return build(by_name[name], flatten(changes))
