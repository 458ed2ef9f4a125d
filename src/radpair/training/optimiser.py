"""AdamW, with a learning rate that rises and then falls in straight lines."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.optim import AdamW

from radpair.core.settings import Count, Rate, Section


class OptimiserSettings(Section):
    batch: Count
    learning_rate: Annotated[float, Field(gt=0)]
    warmup: Rate  # share of the steps
    weight_decay: Annotated[float, Field(ge=0)] = 0.0

    def rate_factor(self, parameter: str) -> float:
        return 1.0

    def rate_at(self, step: int, steps: int) -> float:
        """Steps count from 0, and none is spent at a rate of zero."""
        rising = round(self.warmup * steps)
        share = (step + 1) / (rising + 1) if step < rising else (steps - step) / (steps - rising)
        return self.learning_rate * share


class TextOptimiserSettings(OptimiserSettings):
    word_rate_factor: Annotated[float, Field(gt=0)] = 1.0  # a rare word is updated in only a few steps
    # For less memory. It is no part of a run's identity, so that it can be raised halfway through a study.
    batch_parts: Annotated[Count, Field(exclude=True)] = 1

    def rate_factor(self, parameter: str) -> float:
        return self.word_rate_factor if parameter.endswith("words.weight") else 1.0


def make_optimiser(model: nn.Module, settings: OptimiserSettings) -> AdamW:
    """Each group has a `factor` for the learning rate. As in BERT, biases and layer norms do not decay."""
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        groups[settings.rate_factor(name), settings.weight_decay if parameter.ndim > 1 else 0.0].append(
            parameter
        )
    options = [{"params": group, "factor": key[0], "weight_decay": key[1]} for key, group in groups.items()]
    return AdamW(options, settings.learning_rate, fused=True)


def moments_of(optimiser: AdamW) -> dict[str, Tensor]:
    """With each weight's count of steps. A weight that has had no gradient has none."""
    states = optimiser.state_dict()["state"]
    return {f"{number}.{name}": value for number, own in states.items() for name, value in own.items()}


def restore_moments(optimiser: AdamW, moments: Mapping[str, Tensor]) -> None:
    states: defaultdict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in moments.items():
        number, _, name = key.partition(".")
        states[int(number)][name] = value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
