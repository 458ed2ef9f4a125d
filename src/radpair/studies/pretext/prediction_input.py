"""Reads the input of a study's classifier: a data set, with or without texts, or images alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.loose_images import loose_images
from radpair.datasets.pairs import Pairs
from radpair.datasets.reading import is_data_set, read_pairs
from radpair.datasets.request import DataSettings


@contextmanager
def open_prediction_input(
    data: Path,
    columns: Mapping[str, str],
    study_columns: Mapping[str, str],
    settings: DataSettings,
    need_images: bool,
) -> Iterator[Pairs]:
    """Yield the pairs, with "" for a missing text. An archive's images exist only within the context.

    `study_columns`, which the study read, are preferred where a table has them.
    """
    if not data.exists():
        raise RadpairError(
            f"{data} does not exist.\nGive a table, a data set, an image, or a directory or zip of images."
        )
    if is_data_set(data):
        yield read_pairs(
            data,
            columns,
            settings,
            need_images=need_images,
            need_text=False,
            need_patients=False,
            labels=False,
            preferred={
                role: study_columns[role] for role in ("image", "text", "id") if role in study_columns
            },
        )
        return
    if columns:
        raise RadpairError(
            f"--column does not apply to {data}, which is read as images without a table.\n"
            "Leave it out, or give the path of the table itself."
        )
    with loose_images(data) as images:
        rows = [(image.id, str(Path(image.path).absolute()), image.shown) for image in images]
        table = pd.DataFrame(rows, columns=["id", "image", "file"])
        yield Pairs(data, table.assign(patient=table["id"], text="", split=""), table[[]], "image files")
