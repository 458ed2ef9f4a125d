"""Looks for patients and images that two splits or sets have in common."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import pandas as pd

from radpair.datasets.pairs import Pairs
from radpair.images.copies import number_pictures
from radpair.studies.inspection.findings import Audit, Leak, LeakKind

WHOLE = "internal"  # the name of data that has no splits

_ORDER = ("train", "pretrain", "valid", "finetune", "test", WHOLE)


def audit(pairs: Pairs, external: Mapping[str, Pairs]) -> Audit:
    """Needs the `picture` column of `pairs`, and the `digest` columns if images are to be compared."""
    sets = [pairs, *external.values()]
    opened = "digest" in pairs.table
    pictures = number_pictures(sets) if opened and external else [p.table.get("picture") for p in sets]
    own, *others = (
        p.table.assign(
            picture=numbers, patient=p.table["patient"].str.casefold() if p.names_patients else None
        )
        for p, numbers in zip(sets, pictures, strict=True)
    )
    splits = dict(list(own.groupby(own["split"].replace("", WHOLE))))
    parts = [
        *((name, splits[name]) for name in _ORDER if name in splits),
        *zip(external, others, strict=True),
    ]
    leaks = [
        Leak(kind, first, second, count, example)
        for (first, rows), (second, other_rows) in combinations(parts, 2)
        for kind, count, example in _shared(rows, other_rows, opened)
    ]
    if not opened:
        return Audit(pairs.names_patients, None, None, leaks)
    files = pairs.table["digest"].nunique()
    return Audit(pairs.names_patients, len(pairs) - files, files - pairs.table["picture"].nunique(), leaks)


def _shared(
    first: pd.DataFrame, second: pd.DataFrame, opened: bool
) -> Iterator[tuple[LeakKind, int, tuple[str, str]]]:
    checks: list[tuple[LeakKind, str, pd.DataFrame]] = [
        ("patients", "patient", second.dropna(subset="patient").drop_duplicates("patient"))
    ]
    if opened:
        different = second[~second["digest"].astype(object).isin(first["digest"].tolist())]  # Arrow's is slow
        checks += [("identical images", "digest", second), ("near-identical images", "picture", different)]
    for kind, key, rows in checks:
        ids = rows[key].map(first.drop_duplicates(key).set_index(key)["id"]).dropna()
        if len(ids):
            yield kind, len(ids), (ids.iloc[0], rows["id"][ids.index[0]])
