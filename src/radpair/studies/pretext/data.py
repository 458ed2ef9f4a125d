"""A study's data: the pairs that are split, and the external sets that are only tested."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from radpair.core.errors import RadpairError
from radpair.core.hashing import hash_value
from radpair.core.progress import note
from radpair.datasets.applicability import check_data_settings
from radpair.datasets.columns import Columns
from radpair.datasets.pairs import Pairs
from radpair.datasets.reading import name_sets, read_pairs
from radpair.datasets.splits import SPLITS, check_patients, split_pairs
from radpair.images.copies import with_pictures
from radpair.studies.pretext.external import as_test_set, unseen
from radpair.studies.pretext.names import AVERAGES, INTERNAL
from radpair.studies.pretext.settings import StudySettings


@dataclass(frozen=True)
class StudyData:
    internal: Pairs
    external: dict[str, Pairs]

    @classmethod
    def read(
        cls,
        data: Path,
        external: Sequence[Path],
        columns: Mapping[str, str],
        settings: StudySettings,
        stored_settings: Mapping[str, Any] | None = None,
    ) -> StudyData:
        """Read the tables, and make every check that needs no image.

        `stored_settings` are those of the output directory, if it exists.
        """
        read = partial(
            read_pairs, columns=columns, settings=settings.data, need_images=settings.features.needs_images
        )
        internal = read(data)
        _check_is_whole(internal, Columns(columns))
        _check_label_names(internal)
        check_patients(internal)
        sets = [read(path, external=True, only_labels=list(internal.labels.columns)) for path in external]
        check_data_settings(settings.data, [internal, *sets], stored_settings or {})
        named = dict(zip(name_sets(external, taken=INTERNAL), sets, strict=True))
        return cls(
            internal,
            {name: as_test_set(s, internal, settings.external_patients) for name, s in named.items()},
        )

    def prepared(self, with_features: Callable[[Pairs], Pairs], settings: StudySettings) -> StudyData:
        """Split what has features. Splitting comes second, so that unreadable images do not skew it."""
        internal = split_pairs(with_pictures(with_features(self.internal)), settings.split)
        _check_classes(internal)
        external = {
            name: with_pictures(unseen(with_features(pairs), internal, settings.external_patients))
            for name, pairs in self.external.items()
        }
        return StudyData(internal, external)

    def split(self, name: str) -> Pairs:
        return _split(self.internal, name)

    @property
    def test_sets(self) -> dict[str, Pairs]:
        return {INTERNAL: self.split("test"), **self.external}

    @cached_property
    def split_sizes(self) -> dict[str, int]:
        return {name: len(self.split(name)) for name in SPLITS}

    @cached_property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.internal)

    @cached_property
    def external_fingerprints(self) -> dict[str, str]:
        return {name: compute_fingerprint(pairs) for name, pairs in self.external.items()}

    def describe(self) -> dict[str, Any]:
        """Counts only, for the manifest and the report."""
        splits = {name: _counts(self.split(name)) for name in SPLITS}
        return {
            "internal": _about(self.internal) | {"splits": splits},
            "external": {name: _about(pairs) for name, pairs in self.external.items()},
        }


def compute_fingerprint(pairs: Pairs) -> str:
    """A hash of all that a run can see of the pairs. Where the files lie is not part of it."""
    columns = pairs.table[["id", "patient", "text", "digest", "split"]]
    return hash_value([columns.to_numpy().tolist(), list(pairs.labels), pairs.labels.to_numpy().tolist()])


def _split(pairs: Pairs, name: str) -> Pairs:
    return pairs.select(pairs.table["split"] == name)


def _counts(pairs: Pairs) -> dict[str, Any]:
    return {"samples": len(pairs), "patients": pairs.patients, "labels": pairs.positives}


def _about(pairs: Pairs) -> dict[str, Any]:
    about = {
        "fingerprint": compute_fingerprint(pairs),
        "synthetic": pairs.synthetic,
        "excluded": pairs.excluded,
    }
    source = {"source": str(pairs.source.absolute()), "layout": pairs.layout, "columns": pairs.columns}
    return source | {"remarks": pairs.remarks} | about | _counts(pairs)


def _check_is_whole(pairs: Pairs, choices: Columns) -> None:
    """A contest's folder can lack what a study needs."""
    if (pairs.table["text"] == "").all():
        raise RadpairError(
            f"{pairs.source} has no captions, and a study needs text.\nAdd the caption tables."
        )
    if not (pairs.names_patients or choices.no_patient):
        raise RadpairError(
            f"{pairs.source} does not say which images share an article, so there is no safe split.\n"
            "Add license_information.csv or, to count each image as a patient, say --column patient=none."
        )


def _check_label_names(pairs: Pairs) -> None:
    if pairs.labels.columns.empty:
        raise RadpairError(
            f"{pairs.source} has no labels to classify.\n"
            "Add columns of 0 and 1, or name a column that lists them with --column labels=NAME."
        )
    for name in set(AVERAGES) & set(pairs.labels):
        raise RadpairError(
            f'{pairs.source}: "{name}" is a row of the results, so no label can have that name.'
        )


def _check_classes(pairs: Pairs) -> None:
    for split in ("finetune", "test"):
        classes = _split(pairs, split).labels.nunique()
        if classes.max() < 2:
            raise RadpairError(
                f"{pairs.source}: no label has both positive and negative cases in the {split} split.\n"
                f"Add patients or positive cases, or raise split.{split}."
            )
        if constant := list(classes.index[classes < 2]):
            outcome = "have no AUC" if split == "test" else "cannot be learnt"
            note(
                f"These labels have one class in the {split} split, so they {outcome}: {', '.join(constant)}."
            )
