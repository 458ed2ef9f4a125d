"""The few pairs that the page shows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from radpair.core.seeds import stream
from radpair.datasets.pairs import Pairs
from radpair.studies.inspection.findings import Inspection, Leak

SHOWN = 12


@dataclass(frozen=True)
class Sample:
    id: str
    image: str | None  # a path
    text: str
    labels: list[str]


@dataclass(frozen=True)
class Samples:
    at_random: list[Sample]
    copies: list[tuple[Leak, Sample, Sample]]
    contest: Samples | None = None


def samples_of(pairs: Pairs, external: Mapping[str, Pairs], found: Inspection, with_images: bool) -> Samples:
    def sample(source: Pairs, row: int) -> Sample:
        cells, labels = source.table.iloc[row], source.labels.iloc[row]
        names = [source.label_names.get(label, label) for label in labels.index[labels == 1]]
        return Sample(cells["id"], cells["image"] if with_images else None, cells["text"], names)

    def named(part: str, pair_id: str) -> Sample:
        source = external.get(part, pairs)
        return sample(source, int(np.argmax(source.table["id"] == pair_id)))

    rows = stream(0, "samples").permutation(len(pairs))[:SHOWN]
    leaks = [leak for leak in found.audit.leaks if leak.kind != "patients"]
    copies = [
        (leak, named(leak.first, leak.example[0]), named(leak.second, leak.example[1])) for leak in leaks
    ]
    return Samples([sample(pairs, row) for row in rows.tolist()], copies)
