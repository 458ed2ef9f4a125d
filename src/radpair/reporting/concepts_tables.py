"""The tables of concept detection, for the page and the terminal."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from radpair.reporting.tables import INTERVAL, Cell, Row, Table, estimate_cells

if TYPE_CHECKING:
    import pandas as pd

    from radpair.studies.concepts.results import ConceptsResult


def headline_table(result: ConceptsResult) -> Table:
    prefix = result.prefix
    names = {
        "f1": result.scores["method"],
        "f1_constant": "constant baseline",
        "f1_gain": "gain over the baseline",
        "f1_manual": f"{result.scores['method']}, manual concepts",
    }
    rows = [
        Row(name, estimate_cells(result.scores, prefix + k))
        for k, name in names.items()
        if prefix + k in result.scores
    ]
    return Table("", ["F1", INTERVAL], rows)


def score_table(scores: Mapping[str, Any]) -> Table:
    metrics = [("F1", "f1", "images"), ("F1 manual", "f1_manual", "images_manual")]
    rows = [
        Row(name, [*estimate_cells(scores, key), Cell(f"{scores[images]:,}")])
        for name, key, images in metrics
        if key in scores
    ]
    return Table("", ["score", INTERVAL, "images"], rows)


def concept_table(concepts: pd.DataFrame) -> Table:
    rows = [
        Row(
            f"{row['name']} ({row['concept']})" if row["name"] else row["concept"],
            [
                *(Cell(f"{row[key]:,}") for key in ("training", "true", "predicted")),
                *(
                    Cell("\u2013" if math.isnan(row[k]) else f"{row[k]:.2f}")
                    for k in ("precision", "recall", "f1")
                ),
            ],
            share=row["f1"],
        )
        for row in concepts.to_dict("records")
    ]
    return Table("concept", ["in training", "true", "predicted", "precision", "recall", "F1"], rows)
