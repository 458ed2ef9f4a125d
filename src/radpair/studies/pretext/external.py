"""External sets: the labels that they share, and what they must not share."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.columns import plain
from radpair.datasets.pairs import Pairs
from radpair.images.copies import number_pictures

# Whether a patient id that is in both tables means one person. Only the user knows.
ExternalPatients = Literal["ask", "same", "different"]


def as_test_set(pairs: Pairs, internal: Pairs, patients: ExternalPatients) -> Pairs:
    if patients == "ask" and len(known := pairs.select(_patient_in(pairs, internal)).in_source_order()):
        problem = (
            f'the patient "{known["patient"].iloc[0]}" is also in {internal.source}\n'
            "If that is one person, --set external_patients=same leaves out those that the study trains "
            "on. If the ids only coincide, --set external_patients=different keeps them."
        )
        raise RadpairError(pairs.describe(known, problem))
    return _over_shared_labels(pairs, internal)


def unseen(external: Pairs, internal: Pairs, patients: ExternalPatients) -> Pairs:
    trained_on = internal.select(internal.table["split"].isin(["pretrain", "finetune"]))
    pictures, trained_pictures = number_pictures([external, trained_on])
    external = external.exclude(
        np.isin(pictures, trained_pictures),
        "image also in the training data",
        "the study trains on its image, or a copy",
    )
    seen = _patient_in(external, trained_on) & (patients == "same")
    return external.exclude(seen, "patient also in the training data", "the study trains on its patient")


def _patient_in(pairs: Pairs, others: Pairs) -> pd.Series[bool]:
    both_name_them = pairs.names_patients and others.names_patients
    return pairs.table["patient"].str.casefold().isin(others.table["patient"].str.casefold()) & both_name_them


def _over_shared_labels(pairs: Pairs, internal: Pairs) -> Pairs:
    """Keep the labels that the study has too, in its spelling and order."""
    theirs = {plain(str(name)): name for name in pairs.labels}
    shared = {
        name: pairs.labels[theirs[key]] for name in internal.labels if (key := plain(str(name))) in theirs
    }
    if not shared:
        raise RadpairError(
            f"{pairs.source} shares no label with {internal.source}. The study's labels are: "
            f"{', '.join(internal.labels.columns)}.\nGive a finding the same name in both."
        )
    return replace(pairs, labels=pd.DataFrame(shared))
