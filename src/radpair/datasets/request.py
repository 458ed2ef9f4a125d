"""What a reader is asked for."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from radpair.core.settings import Section, Words
from radpair.datasets.columns import Columns

Uncertain = Literal["negative", "positive", "drop"]
Target = Literal["concept", "caption"]


class DataSettings(Section):
    uncertain: Uncertain = "negative"  # what a label of -1 means
    # The rest are for MIMIC-CXR.
    views: Words = ("AP",)  # in order of preference
    label_file: str = "chexpert"  # or negbio, or a path
    official_split: bool = False
    other_root: str = ""  # the second download, where it is not beside the first


@dataclass(frozen=True)
class Request:
    columns: Columns
    settings: DataSettings
    need_images: bool
    need_text: bool  # if False, a missing text is "" and excludes no row
    need_patients: bool
    external: bool  # never split, and --column may not be meant for it
    only_labels: Collection[str] | None
    target: Target | None  # what is to be predicted from images, which no test row then needs
    labels: bool  # whether they, and the splits, are wanted at all

    @property
    def from_images(self) -> bool:
        return self.target is not None
