"""Each method's settings. Those of the metrics change no model."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import Field

from radpair.core.settings import Count
from radpair.labelling.settings import (
    AsInThePaper,
    MethodSettings,
    OnFrozenFeatures,
    Positive,
    method_settings,
)
from radpair.metrics.captions.settings import MetricSettings
from radpair.studies.captions.generator.search import SearchSettings
from radpair.studies.captions.generator.training import GeneratorSettings


class PaperTraining(AsInThePaper):
    learning_rate: Positive = 5e-4


class CaptionMethod(MethodSettings, MetricSettings):
    vocabulary: Annotated[Count, Field(le=50_000)] = 4000  # the most words that a classifier learns
    allow_patient_text: bool = False  # whether models and predictions may hold one patient's text


class Paper(CaptionMethod, PaperTraining):
    method = "paper"


class Words(CaptionMethod, OnFrozenFeatures):
    method = "words"


class Best(CaptionMethod, OnFrozenFeatures):
    method = "best"

    generator: GeneratorSettings = GeneratorSettings()
    search: SearchSettings = SearchSettings()
    with_paper: bool = True  # whether the paper's method is trained too, for the report
    paper: PaperTraining = PaperTraining()


CaptionSettings = Best | Words | Paper


def load_settings(method: str, changes: Mapping[str, Any]) -> CaptionSettings:
    return method_settings(get_args(CaptionSettings), method, changes)
