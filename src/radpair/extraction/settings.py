"""Where regions come from."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from radpair.core.settings import Section, Words

EXTRACTORS = ("grid", "maskrcnn", "detr", "tsv")

SizeOrder = Literal["auto", "height-width", "width-height"]


class FeatureSettings(Section):
    extractor: str = "grid"  # or a plug-in's name
    backbone: str = ""  # the extractor's usual one
    pixels: Annotated[int, Field(ge=96, le=1024)] | None = None  # likewise
    grid_size: Annotated[int, Field(ge=2, le=16)] = 6  # for grid: the regions in a row, and in a column
    files: Words | None = None  # for tsv: region files, or folders of them
    size_order: SizeOrder = "auto"  # for tsv

    @property
    def needs_images(self) -> bool:
        return self.extractor != "tsv"

    @model_validator(mode="after")
    def _files_go_with_tsv(self) -> Self:
        if (self.extractor == "tsv") != bool(self.files):
            raise ValueError("features.extractor=tsv and features.files=FILE.tsv go together")
        return self
