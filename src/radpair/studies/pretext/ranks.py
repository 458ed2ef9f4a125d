"""Where retrieval puts each pair's own partner, as it is stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radpair.core.files import write_json
from radpair.datasets.pairs import Pairs
from radpair.metrics.recall import count_rivals, recall
from radpair.runs.run import Run, RunDiverged
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.names import CHOSEN_FILE, DIRECTIONS, HEADLINE_RANK, RANKS_FILE
from radpair.studies.pretext.predictions import about_run


class Vectors(NamedTuple):
    """A row per pair. An image and a text are as alike as their product."""

    images: NDArray[np.float32]
    texts: NDArray[np.float32]


def rank(pairs: Pairs, vectors: Vectors) -> pd.DataFrame:
    """A pair with the same text or the same picture is neither right nor wrong, so it is no rival."""
    table = pairs.table
    twins = np.stack([table["text"].str.casefold().factorize()[0], table["picture"].factorize()[0]])
    counts = count_rivals(*vectors, twins), count_rivals(*vectors[::-1], twins)
    return pd.concat(
        pd.DataFrame({"id": table["id"], "direction": direction, "ahead": ahead, "rivals": rivals})
        for direction, (ahead, rivals) in zip(DIRECTIONS, counts, strict=True)
    )


def headline_recall(pairs: Pairs, vectors: Vectors) -> float:
    ranks = rank(pairs, vectors)
    return float(recall(ranks["ahead"].to_numpy(), ranks["rivals"].to_numpy(), HEADLINE_RANK).mean())


def write_ranks(
    run: Run, data: StudyData, valid: Vectors, tests: Mapping[str, Vectors], folder: Path, **chosen: float
) -> None:
    if not all(np.isfinite(side).all() for vectors in (valid, *tests.values()) for side in vectors):
        raise RunDiverged(
            f"The run {run.name} gave NaN. Finished runs are kept.\nLower retrieval.learning_rate."
        )
    about = about_run(run, run.spec["scenario"])
    ranks = pd.concat(
        rank(pairs, tests[name]).assign(test_set=name) for name, pairs in data.test_sets.items()
    )
    columns = [*about, "test_set", "id", "direction", "ahead", "rivals"]
    ranks.assign(**about)[columns].to_parquet(folder / RANKS_FILE, index=False)
    write_json(folder / CHOSEN_FILE, {"valid_recall": headline_recall(data.split("valid"), valid), **chosen})
