"""Which text is attested: found in the captions of at least `MIN_PATIENTS` distinct patients.

Other text may identify a patient, so by default no model stores it and no method writes it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from radpair.datasets.splits import group_rows

MIN_PATIENTS = 3

_IMAGES_PER_UNIDENTIFIED_PATIENT = 3
_MAX_PASSAGES = 2000
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+")


def merge_patients(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with one `patient` value for the rows that may be of the same patient.

    Patients who share an image are merged. Where the data gives no patient, a row's id stands in for it.
    """
    first_ids = group_unidentified_rows(rows[rows["patient"] == rows["id"]])
    patients = first_ids.reindex(rows.index).fillna(rows["patient"])
    return rows.assign(patient=group_rows(rows.assign(patient=patients)).astype(str))


def group_unidentified_rows(rows: pd.DataFrame) -> pd.Series:
    """Group `rows` in threes by identical `text`, or the views of one study would attest their own report.

    Returns the `id` of the first row in each row's group.
    """
    blocks = rows.groupby("text").cumcount() // _IMAGES_PER_UNIDENTIFIED_PATIENT
    return rows["id"].groupby([rows["text"], blocks]).transform("first")


def count_patients(keys: ArrayLike, patients: ArrayLike) -> NDArray[np.int64]:
    """For each element of `keys`, the number of distinct `patients` with that key."""
    table = pd.DataFrame({"key": keys, "patient": patients})
    return table.groupby("key", sort=False)["patient"].transform("nunique").to_numpy(np.int64)


def find_attested_passages(captions: Sequence[str], patients: Sequence[str]) -> list[str]:
    """The attested sentences and runs of consecutive sentences, by falling patient count."""
    sentences = pd.DataFrame({"text": list(map(_SENTENCE_BOUNDARY.split, captions)), "patient": patients})
    table = sentences.explode("text")
    attested = set(table["text"][count_patients(table["text"], table["patient"]) >= MIN_PATIENTS])

    def list_passages(caption: Sequence[str]) -> Iterator[str]:
        for is_attested, group in groupby(caption, attested.__contains__):
            run = list(group) if is_attested else []
            yield from (" ".join(run[start:stop]) for stop in range(len(run) + 1) for start in range(stop))

    passages = sentences.assign(text=sentences["text"].map(lambda caption: list(list_passages(caption))))
    counts = passages.explode("text").groupby("text")["patient"].nunique()
    counts = counts[counts >= MIN_PATIENTS].sort_values(ascending=False, kind="stable")
    return [text for text in counts.index if any(map(str.isalpha, text))][:_MAX_PASSAGES]
