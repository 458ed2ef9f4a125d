"""The pretraining tasks, one to a file."""

from radpair.objectives.base import Objective
from radpair.objectives.itc import ImageTextContrast
from radpair.objectives.itm import ImageTextMatching
from radpair.objectives.mfr import MaskedFeatureRegression
from radpair.objectives.mlm import MaskedLanguageModelling
from radpair.objectives.mrc import MaskedRegionClassification
from radpair.objectives.oov import UnknownWordMasking
from radpair.objectives.rcd import RegionCorruption
from radpair.objectives.sbo import SpanBoundary
from radpair.objectives.wwm import WholeWordMasking

OBJECTIVES: dict[str, type[Objective]] = {
    task.name: task
    for task in (
        MaskedLanguageModelling,
        MaskedFeatureRegression,
        ImageTextMatching,
        WholeWordMasking,
        UnknownWordMasking,
        SpanBoundary,
        RegionCorruption,
        MaskedRegionClassification,
        ImageTextContrast,
    )
}
