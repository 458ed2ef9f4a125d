"""Each method's settings."""

from collections.abc import Mapping
from typing import Any, get_args

from radpair.core.settings import Count, Rate
from radpair.labelling.settings import AsInThePaper, Layers, MethodSettings, OnFrozenFeatures, method_settings
from radpair.labelling.training import Epochs


class Best(MethodSettings, OnFrozenFeatures):
    method = "best"


class PaperEnsemble(MethodSettings, AsInThePaper):
    method = "paper-ensemble"

    backbone: str = "efficientnet"
    trained_layers: Layers = 0
    epochs: Epochs = 50
    batch: Count = 256
    warmup: Rate = 0.0
    decay: bool = False


class PaperMlc(MethodSettings, AsInThePaper):
    method = "paper-mlc"


ConceptSettings = Best | PaperEnsemble | PaperMlc


def load_settings(method: str, changes: Mapping[str, Any]) -> ConceptSettings:
    return method_settings(get_args(ConceptSettings), method, changes)
