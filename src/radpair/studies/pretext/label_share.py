"""Which of the fine-tuning pairs keep their labels."""

import numpy as np
from numpy.typing import NDArray

from radpair.core.seeds import stream


def labelled_count(size: int, share: float) -> int:
    return max(round(share * size), 1)


def labelled_rows(patients: NDArray[np.integer], share: float, seed: int) -> NDArray[np.intp]:
    """Patient by patient, so that a smaller share lies within a larger one. Each seed draws its own."""
    turns = stream(seed, "labelled").permutation(patients.max() + 1)[patients]
    return np.sort(turns.argsort(kind="stable")[: labelled_count(len(patients), share)])
