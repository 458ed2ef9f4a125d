"""The encoder's dimensions, which heads and tasks size themselves by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    mask_token: int
    positions: int
    token_types: int
    hidden: int
    intermediate: int
    layers: int
    heads: int
    norm_eps: float
    region: int  # features per region, as extracted
    region_width: int  # where a region's features and its box meet
    region_classes: int = 0  # where the extractor gives each region a class
