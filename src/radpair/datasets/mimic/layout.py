"""The PreRadE paper's selection: one image and one report a study."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.memo import Memo, stamp
from radpair.datasets.columns import plain
from radpair.datasets.labels import labels_from_columns
from radpair.datasets.mimic.download_tree import OTHER_ROOT, DownloadTree
from radpair.datasets.mimic.reports import read_texts
from radpair.datasets.pairs import Pairs, describe_rows
from radpair.datasets.request import Request
from radpair.datasets.split_names import read_splits
from radpair.datasets.tables import read_known_table

LAYOUT = "MIMIC-CXR"
VERSION = 1  # raise it whenever other studies, images or labels would be chosen
LABELS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Enlarged Cardiomediastinum", "Fracture",
    "Lung Lesion", "Lung Opacity", "Pleural Effusion", "Pleural Other", "Pneumonia", "Pneumothorax",
    "Support Devices",
)  # fmt: skip


def read_mimic(folder: Path, request: Request) -> Pairs:
    settings = request.settings
    tree = DownloadTree(folder, settings.other_root)
    metadata, label_file = tree.table("metadata"), _label_file(tree, settings.label_file)
    reads_splits = request.labels and not request.external
    split_file = tree.table("split") if settings.official_split and reads_splits else None
    used_settings = {"views", "label_file", "other_root"}
    if request.labels:
        used_settings.add("uncertain")
    if reads_splits and "split" not in map(plain, request.columns.ignored):
        used_settings.add("official_split")
    views = [view.upper() for view in settings.views]
    studies = Memo("studies", tree.folder).get(
        [VERSION, views, [stamp(file) for file in (metadata, label_file, split_file) if file]],
        lambda: _join_tables(metadata, label_file, split_file, views),
    )

    table, labels = studies.drop(columns=list(LABELS)), studies[list(LABELS)]
    given = frozenset(table["split"].dropna().unique()) - {""}
    pairs = Pairs(
        metadata,
        table,
        labels,
        LAYOUT,
        columns={"patient": "subject_id"},
        given_splits=given,
        label_file=label_file,
        used_settings=frozenset(used_settings),
    )
    shown = " or ".join(view or "blank" for view in views)
    pairs = pairs.exclude(table["image"] == "", f"no {shown} view", f"its study has no {shown} image")
    pairs = pairs.exclude(
        pairs.labels.isna().any(axis=1), "no labels", f"its study is not in {label_file.name}"
    )
    pairs = replace(pairs, labels=pairs.labels.astype("int8"))
    pairs = pairs.exclude(pairs.table["split"].isna(), "no split", "its image is not in the split table")
    texts = read_texts(tree, pairs.table, required=request.need_text)
    pairs = pairs.with_columns(text=texts.fillna(""))
    if request.need_text:
        pairs = pairs.exclude(texts.isna(), "missing report", "its study has no report")
        pairs = pairs.exclude(
            pairs.table["text"] == "", "no findings or impression", "its report has no findings or impression"
        )
    if request.need_images:
        names = (pairs.table[column].tolist() for column in ("patient", "id", "image"))
        pairs = pairs.with_columns(image=list(map(tree.image, *names, strict=True)))
        cause = f"its image is not in {tree.folder}\n{OTHER_ROOT}"
        pairs = pairs.exclude(pairs.table["image"] == "", "missing image", cause)
    return pairs


def _label_file(tree: DownloadTree, choice: str) -> Path:
    if choice.lower() in {"chexpert", "negbio"}:
        return tree.table(choice.lower())
    if not (path := Path(choice).expanduser()).is_file():
        raise RadpairError(f'data.label_file is "{choice}".\nGive chexpert, negbio or the path of a table.')
    return path.resolve()


def _join_tables(metadata: Path, label_file: Path, split_file: Path | None, views: list[str]) -> pd.DataFrame:
    """A row per study. The image is "" if no view fits, and the labels or the split are NaN if not listed."""
    images = read_known_table(metadata, ["dicom_id", "subject_id", "study_id", "ViewPosition"])
    preference = images["ViewPosition"].str.upper().map({view: -n for n, view in enumerate(views[::-1])})
    table = pd.DataFrame(
        {
            "row": images.index,
            "id": images["study_id"],
            "patient": images["subject_id"],
            "image": images["dicom_id"].where(preference.notna(), ""),
        }
    )
    table = table.loc[preference.sort_values(kind="stable").index].drop_duplicates("id").sort_index()

    splits: pd.Series[str] | str = ""
    if split_file:
        listed = _one_row_each(split_file, "dicom_id", ("split",))
        splits = table["image"].map(read_splits(split_file, listed["split"]).set_axis(listed["dicom_id"]))
    listed = _one_row_each(label_file, "study_id", LABELS)
    labels = labels_from_columns(label_file, listed[list(LABELS)]).set_axis(listed["study_id"])
    return table.assign(split=splits).join(labels.astype("float32"), on="id").reset_index(drop=True)


def _one_row_each(path: Path, key: str, columns: tuple[str, ...]) -> pd.DataFrame:
    table = read_known_table(path, [key, *columns]).drop_duplicates()
    if len(repeats := table[key][table[key].duplicated()]):
        problem = f"the {key} {repeats.iloc[0]} has an earlier row with other values\nRemove one of the two."
        raise RadpairError(describe_rows(path, repeats.index.tolist(), problem))
    return table
