"""Reads a table with one row per pair."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.progress import note, progress
from radpair.datasets.columns import LABEL_LISTS, NO_PATIENT, plain
from radpair.datasets.dicom_files import patient_of
from radpair.datasets.image_paths import ImageFinder
from radpair.datasets.labels import Held, label_columns, labels_from_columns, labels_from_names
from radpair.datasets.pairs import Pairs, describe_rows
from radpair.datasets.request import Request
from radpair.datasets.split_names import read_splits, split_named
from radpair.datasets.table_formats import SUFFIXES
from radpair.datasets.tables import read_table
from radpair.datasets.unknown_labels import exclude_unlabelled, held_rows

TABLE_NAME = "pairs.csv"


def is_pairs_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz") in {f"pairs{suffix}" for suffix in SUFFIXES}


def read_table_layout(path: Path, request: Request) -> Pairs:
    cells = read_table(path, request.columns.count_known)
    required = ["image", "text"] if request.need_text and request.target != "concept" else ["image"]
    roles, others = request.columns.assign(path, list(cells.columns), request.external, required)
    has_splits = "split" in roles and not request.external and request.labels
    given = frozenset(cells[roles["split"]].map(split_named).dropna() if has_splits else ())

    table = pd.DataFrame({role: cells[name] for role, name in roles.items() if role != "labels"})
    table["text"] = table["text"].map(lambda text: " ".join(text.split())) if "text" in roles else ""
    table = table.rename_axis("row").reset_index()
    pairs = Pairs(path, table, table[[]], columns=roles, given_splits=given)
    pairs = pairs.exclude(cells.duplicated(), "repeated row", "it repeats an earlier row")
    needed = {
        "text": request.need_text and not request.from_images,
        "patient": request.labels,
        "id": True,
        "image": request.need_images,
    }
    pairs = _identify(_exclude_incomplete(pairs, [role for role in needed if needed[role]]))
    if request.need_images:
        splits = pairs.table["split"].map(split_named) if has_splits else ""
        pairs = ImageFinder([path.parent]).locate(pairs, held_rows(pairs.with_columns(split=splits), request))
    if "patient" not in roles:
        pairs = pairs.with_columns(patient=pairs.table["id"])
        if request.need_patients:
            pairs = _find_patients(pairs, request, list(cells.columns))

    # Only the usable rows must be right: a footnote or a line of totals is no reason to stop.
    cells = cells.loc[pairs.table["row"]]
    pairs = pairs.with_columns(split=read_splits(path, cells[roles["split"]]).tolist() if has_splits else "")
    if not request.labels:
        return pairs
    held = held_rows(pairs, request)
    labels = _read_labels(path, cells, roles.get("labels"), others, held, request)
    if "labels" not in roles and not labels.columns.intersection(others).empty:  # a list of names has no -1
        pairs = replace(pairs, used_settings=frozenset({"uncertain"}))
    return exclude_unlabelled(replace(pairs, labels=labels.reset_index(drop=True)), request)


def _read_labels(
    path: Path, cells: pd.DataFrame, listed_in: str | None, others: list[str], held: Held, request: Request
) -> pd.DataFrame:
    if listed_in:
        return labels_from_names(path, cells[listed_in], held)
    lists = [name for name in others if plain(name) in LABEL_LISTS]
    if request.only_labels is not None:
        others = [name for name in others if plain(name) in set(map(plain, request.only_labels))]
    names = label_columns(cells.loc[~held, others])
    if not names and len(lists) == 1 and not label_columns(cells.loc[~held, lists]):
        return labels_from_names(path, cells[lists[0]], held)
    if unused := [name for name in others if name not in names]:
        note(f"{path}: these columns do not hold 0 and 1, so they are not labels: {', '.join(unused)}.")
    return labels_from_columns(path, cells[names])


def _exclude_incomplete(pairs: Pairs, roles: list[str]) -> Pairs:
    for role in roles:
        if role in pairs.table:
            pairs = pairs.exclude(pairs.table[role] == "", f"empty {role}", f"the {role} cell is empty")
    return pairs


def _identify(pairs: Pairs) -> Pairs:
    """Give every pair an id of its own."""
    if "id" not in pairs.table:
        images = pairs.table["image"]
        earlier = images.groupby(images).cumcount()
        pairs = pairs.with_columns(id=images.where(earlier == 0, images + "#" + (earlier + 1).astype(str)))
    ids, rows = pairs.table["id"], pairs.table["row"]
    if len(repeats := ids[ids.duplicated()]):
        problem = (
            f'the id "{repeats.iloc[0]}" is already used by row {rows[ids == repeats.iloc[0]].iloc[0]}\n'
            f"Give each pair its own id, or have them named after their images: --column "
            f"ignore={pairs.columns.get('id', 'id')}."
        )
        raise RadpairError(describe_rows(pairs.source, rows[repeats.index].tolist(), problem))
    return pairs


def _find_patients(pairs: Pairs, request: Request, header: list[str]) -> Pairs:
    """Take them from DICOM headers, if most images have one."""
    names = [""] * len(pairs)
    if request.need_images and (request.external or not request.columns.no_patient):
        with progress("Reading image headers", len(pairs)) as advance:
            for row, image in enumerate(pairs.table["image"]):
                names[row] = patient_of(image)
                advance(1)
    patients = pd.Series(names)
    unnamed = patients == ""
    if unnamed.mean() >= 0.5:
        if not (request.external or request.columns.no_patient):
            searched = f", {unnamed.sum():,} of its {len(pairs):,} images name none in a DICOM header"
            cause = searched if request.need_images else ", its images were not opened for DICOM headers"
            raise RadpairError(
                f"{pairs.source} has no patient column{cause}, and without patients there is no safe split. "
                f"Its columns are: {', '.join(header)}.\nName it with --column patient=NAME or, "
                f"if every row is another patient, say --column patient={NO_PATIENT}."
            )
        return pairs
    pairs = replace(pairs, columns={**pairs.columns, "patient": "DICOM PatientID"})
    pairs = pairs.with_columns(patient=patients.where(~unnamed, pairs.table["id"]))
    if not request.external:
        pairs = pairs.exclude(unnamed, "no patient in header", "its image has no DICOM PatientID")
    return pairs.remark("rows whose patient comes from the DICOM header", (~unnamed).sum())
