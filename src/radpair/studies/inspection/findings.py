"""What `inspect` returns. As dictionaries, these are its JSON."""

from dataclasses import dataclass, field
from typing import Literal

LeakKind = Literal["patients", "identical images", "near-identical images"]


@dataclass(frozen=True)
class Counts:
    samples: int
    patients: int
    labels: dict[str, int]  # positives


@dataclass(frozen=True)
class Spread:
    """Of a whole number that each pair has."""

    mean: float
    median: float
    least: int
    most: int
    pairs: dict[int, int]  # how many have each value


@dataclass(frozen=True)
class Vocabulary:
    words: int
    distinct: int
    type_token_ratio: float | None
    commonest: dict[str, int]


@dataclass(frozen=True)
class Tokens:
    limit: int
    truncated: float  # the share of pairs with more
    length: Spread


@dataclass(frozen=True)
class Text:
    length: Spread  # in words
    tokens: Tokens | None  # None if the tokenizer cannot be had
    with_stop_words: Vocabulary
    without_stop_words: Vocabulary


@dataclass(frozen=True)
class Leak:
    kind: LeakKind
    first: str  # a split or an external set
    second: str
    count: int  # of the second's patients or images that the first has too
    example: tuple[str, str]  # an id from each


@dataclass(frozen=True)
class Audit:
    patients_named: bool
    identical_images: int | None  # beyond the first of each; None if the images were not opened
    near_identical_images: int | None
    leaks: list[Leak]


@dataclass(frozen=True)
class Inspection(Counts):
    excluded: dict[str, int]  # rows, by reason, in the order of the checks
    rows: int  # found: the samples and the excluded
    layout: str
    synthetic: bool
    remarks: dict[str, int]  # how often each assumption was made
    label_names: dict[str, str]  # what coded labels mean
    labels_per_image: Spread
    splits: dict[str, Counts]
    split_problem: str | None  # why a study would refuse to split it
    text: Text
    audit: Audit
    external: dict[str, Inspection] = field(default_factory=dict)
    contest: Inspection | None = None  # the same folder's ROCOv2 or ImageCLEF files, beside its table
