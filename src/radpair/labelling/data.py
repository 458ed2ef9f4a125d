"""Images to learn from, to choose on and to predict, with no leak between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from radpair.core.errors import RadpairError, counted
from radpair.core.hashing import hash_bytes, hash_value
from radpair.core.seeds import stream
from radpair.core.settings import Fraction, Section, Seed, find_changed_settings, reject_setting
from radpair.datasets.folders import counting_order
from radpair.datasets.pairs import Pairs
from radpair.datasets.reading import is_contest, read_pairs
from radpair.datasets.request import DataSettings, Target
from radpair.datasets.splits import group_rows
from radpair.images.copies import with_pictures
from radpair.images.frontal import choose_frontal
from radpair.images.thumbnails import with_thumbnails

SPLITS = ("train", "valid", "test")
MIN_TRAINING_IMAGES = 10

_LEAKS = {"picture": "image", "patient": "patient or article"}


class Shares(Section):
    """Of the training patients, for a split that the data does not give."""

    valid: Fraction = 0.1
    test: Fraction = 0.1
    seed: Seed = 0

    @model_validator(mode="after")
    def _leave_some(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError("split.valid and split.test leave nothing to train on")
        return self


@dataclass(frozen=True)
class ImageData:
    """The tables have two more columns: `labels`, a set of names, and `labelled`, whether that is known."""

    pairs: Pairs  # those with an image, sorted by id
    asked: pd.DataFrame  # the test rows, with an image or not, in the order of a submission

    @classmethod
    def read(cls, data: Path, columns: Mapping[str, str], settings: DataSettings, kind: Target) -> ImageData:
        """Opens no image. A submission follows the order of the contest's table of that `kind`."""
        pairs = _with_label_sets(read_pairs(data, columns, settings, contest=is_contest(data), target=kind))
        if kind == "caption":
            pairs = _with_captions(pairs)
        asked = pairs.table[pairs.table["split"] == "test"]
        asked = asked.iloc[sorted(range(len(asked)), key=list(map(counting_order, asked["id"])).__getitem__)]
        asked = asked.sort_values([key for key in (f"{kind}_row", "row") if key in asked], kind="stable")
        missing = pairs.table["image"] == ""
        return cls(pairs.exclude(missing, "missing image", "the test image does not exist"), asked)

    def prepared(self, shares: Shares, with_features: Callable[[Pairs], Pairs]) -> ImageData:
        """Draw the splits that are not given, and leave out what would leak. Needs `opened` images."""
        pairs = _without_leaks(_drawn(with_pictures(self.pairs), shares))
        _check_sizes(pairs)
        pairs = with_features(pairs)
        test = pairs.table[pairs.table["split"] == "test"]
        return ImageData(pairs, self.asked if len(self.asked) else test)

    def check_split_settings(self, shares: Shares, stored_settings: Mapping[str, Any]) -> None:
        """Raise if a changed `split.*` setting is for a split that is not drawn, and is not a stored one."""
        drawn_splits = _splits_to_draw(self.pairs)
        for name, value in find_changed_settings(shares, stored_settings.get("split", {})).items():
            if not (name in drawn_splits or (name == "seed" and drawn_splits)):
                remedy = "Remove it, or give --column ignore=split to draw them."
                reject_setting(
                    f"split.{name}", value, f"{self.pairs.source}, which has its own splits", remedy
                )

    def opened(self) -> ImageData:
        return replace(self, pairs=with_thumbnails(choose_frontal(self.pairs)))

    @property
    def outside_test(self) -> pd.DataFrame:
        return self.pairs.table[self.pairs.table["split"] != "test"]

    @property
    def known(self) -> pd.DataFrame:
        """The rows that a final model may learn from."""
        return self.outside_test.query("not leaks")

    @property
    def by_id(self) -> pd.DataFrame:
        """Every row. The test rows come last, in a submission's order. An image that failed is ""."""
        rows = pd.concat([self.outside_test, self.asked]).set_index("id")
        return rows.assign(image=self.pairs.table.set_index("id")["image"].reindex(rows.index, fill_value=""))

    def split(self, name: str) -> pd.DataFrame:
        return self.pairs.table[self.pairs.table["split"] == name]

    def list_ground_truth_files(self, kind: Target) -> list[str]:
        """The files that give the targets of this `kind`, relative to the data directory."""
        pairs = self.pairs
        if pairs.tables:
            paths = [path for key, path in pairs.tables.items() if kind in key]
            return [path.relative_to(pairs.source).as_posix() for path in paths]
        return [((kind == "concept" and pairs.label_file) or pairs.source).absolute().name]

    def describe(self) -> dict[str, Any]:
        """Counts only, for the manifest and the report."""
        pairs = self.pairs
        return {
            "source": str(pairs.source.absolute()),
            "layout": pairs.layout,
            "columns": pairs.columns,
            "synthetic": pairs.synthetic,
            "excluded": pairs.excluded,
            "remarks": pairs.remarks,
            "drawn": _splits_to_draw(pairs),
            "splits": {name: len(self.split(name)) for name in SPLITS},
        }


def fingerprint(rows: pd.DataFrame, *columns: str) -> str:
    """A hash of the rows' ids and these columns. Where the files lie is not part of it."""
    forms: dict[str, Callable[[Any], Any]] = {"labels": sorted, "thumbnail": hash_bytes}
    return hash_value([list(map(forms.get(name, str), rows[name].tolist())) for name in ("id", *columns)])


def _with_label_sets(pairs: Pairs) -> Pairs:
    names = pairs.labels.columns.to_numpy(dtype=object)
    labels = pd.Series([frozenset(names[row > 0]) for row in pairs.labels.to_numpy()], dtype=object)
    splits = pairs.table["split"].replace(["pretrain", "finetune"], "train")
    pairs = pairs.with_columns(labels=labels, labelled=pairs.table.get("labelled", True), split=splits)
    return replace(pairs, labels=pairs.table[[]])


def _with_captions(pairs: Pairs) -> Pairs:
    table = pairs.table
    wordless = ~table["text"].map(lambda text: any(map(str.isalnum, text))).astype(bool)
    if wordless[table["split"].isin(["", "train"])].all():
        raise RadpairError(
            f"{pairs.source} has no training image with a caption.\n"
            "Add a table such as train_captions.csv, or name a table's column with --column text=NAME."
        )
    return pairs.exclude(wordless & (table["split"] != "test"), "empty text", "the image has no caption")


def _splits_to_draw(pairs: Pairs) -> list[str]:
    """Data with its own validation split but no test split, as a contest has at first, gets none."""
    return [] if "valid" in pairs.given_splits else [s for s in SPLITS[1:] if s not in pairs.given_splits]


def _drawn(pairs: Pairs, shares: Shares) -> Pairs:
    """Labels have no say in it."""
    splits = pairs.table["split"].replace("", "train").to_numpy(dtype=object, copy=True)
    free = np.flatnonzero(splits == "train")
    groups, distinct = pd.factorize(group_rows(pairs.table)[free])
    places, start = stream(shares.seed, "split").permutation(len(distinct))[groups], 0
    for name in _splits_to_draw(pairs):
        stop = start + max(1, round(getattr(shares, name) * len(distinct)))
        splits[free[(start <= places) & (places < stop)]], start = name, stop
    return pairs.with_columns(split=splits)


def _without_leaks(pairs: Pairs) -> Pairs:
    """Held-out rows all stay. The column `leaks` marks those of validation that no model may learn from."""
    pairs = pairs.with_columns(leaks=False)
    for column, what in _LEAKS.items():
        table = pairs.table
        stage = table["split"].map(SPLITS.index)
        later = stage < stage.groupby(table[column].astype(str).str.casefold()).transform("max")
        pairs = pairs.with_columns(leaks=table["leaks"] | later).exclude(
            later & (stage == 0),
            f"{what} also in a held-out split",
            f"its {what} is also in a held-out split",
        )
    return pairs.remark(
        "validation images that share a patient, article or picture with the test split, and only serve to "
        "choose settings",
        pairs.table["leaks"].sum(),
    )


def _check_sizes(pairs: Pairs) -> None:
    sizes = pairs.table["split"].value_counts()
    for name in sorted(pairs.given_splits & set(SPLITS) - set(sizes.index)):
        raise RadpairError(
            f"{pairs.source}: every row of its {name} split was left out.\n"
            "Mend those rows, or give --column ignore=split to have the patients split afresh."
        )
    if (training := sizes.get("train", 0)) < MIN_TRAINING_IMAGES:
        raise RadpairError(
            f"{pairs.source} has {counted(training, 'training image')}, and at least {MIN_TRAINING_IMAGES} "
            "are needed.\nAdd images, or check that the right column names the patients."
        )
