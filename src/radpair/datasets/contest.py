"""ROCOv2 and ImageCLEFmedical's caption task: a table of captions and one of concepts for each split."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.archives import MAX_IMAGE_BYTES, is_archive, open_archive, unpacked
from radpair.datasets.contest_files import SPLITS, TableRole, find_tables, split_of
from radpair.datasets.folders import IMAGE_SUFFIX, files_under, image_name, landmarks
from radpair.datasets.image_paths import ImageFinder
from radpair.datasets.labels import labels_from_names
from radpair.datasets.pairs import Pairs, describe_rows
from radpair.datasets.request import Request
from radpair.datasets.tables import read_known_table
from radpair.datasets.unknown_labels import held_rows, set_aside

LAYOUT = "ROCOv2 or ImageCLEF"
UNLABELLED = "test image without labels"

_COLUMNS = {"caption": "Caption", "concept": "CUIs"}


def read_contest(folder: Path, request: Request) -> Pairs:
    """The concepts are the labels. An article counts as a patient, where the licence table names it."""
    found = landmarks(folder)
    tables = find_tables(found)
    sources = [path for path in found if split_of(path) and (path.is_dir() or is_archive(path))]
    files = {
        s: {kind: tables[role] for kind in _COLUMNS if (role := TableRole(s, kind)) in tables} for s in SPLITS
    }
    parts = [_read_split(split, files[split]) for split in SPLITS if files[split]]
    has_test_table = any((part["split"] == "test").any() for part in parts)
    unlisted = pd.DataFrame()
    if request.from_images or not has_test_table:
        unlisted = _unlisted_images([path for path in sources if split_of(path) == "test"], parts)
    parts += [] if has_test_table else [unlisted]
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(image=table["id"], patient=table["id"])
    pairs = Pairs(folder, table, table[[]], LAYOUT, tables={role.key: path for role, path in tables.items()})

    need_text = request.need_text and not request.from_images
    if need_text:
        pairs = pairs.exclude(table["unlabelled"], UNLABELLED, "the test split has no captions or concepts")
    pairs = pairs.exclude(pairs.table["repeated"], "repeated row", "it repeats an earlier row")
    if len(twice := pairs.table[pairs.table["id"].duplicated()]):
        problem = f'the id "{twice["id"].iloc[0]}" is also in another split\nRemove it from one of them.'
        raise RadpairError(pairs.describe(twice, problem))
    pairs = replace(pairs, given_splits=frozenset(pairs.table["split"]))
    pairs = pairs.exclude(pairs.table["id"] == "", "empty id", "the ID cell is empty")
    if (has_text := pairs.table["text"] != "").any() and need_text:
        pairs = pairs.exclude(~has_text, "empty text", "the image has no caption")
    if has_test_table:
        pairs = pairs.remark(
            "test images that the test tables do not list, and that are passed over", len(unlisted)
        )
    if request.labels and not (lacking := pairs.table["concepts"].isna().to_numpy()).all():
        pairs = set_aside(pairs, lacking, request, "no labels", "the image has no row of concepts")
        labels = labels_from_names(folder, pairs.table["concepts"].fillna(""), held_rows(pairs, request))
        pairs = replace(pairs, labels=labels.clip(lower=0), label_names=_concept_names(found))
    pairs = _with_articles(pairs, found)
    if request.need_images:
        pairs = _finder(folder, sources, pairs).locate(pairs, held_rows(pairs, request))
    return pairs


def _read_split(split: str, files: dict[str, Path]) -> pd.DataFrame:
    """A row for each id in either table, and for each repeat of one in the first."""
    read = {
        kind: _read_labels(files[kind], _COLUMNS[kind], split == "test") for kind in _COLUMNS if kind in files
    }
    first, *others = read.values()
    rows = pd.concat([first, *(o[~o["id"].isin(first["id"])] for o in others)], ignore_index=True)
    for kind, table in read.items():  # a submission follows the order of its own table
        rows[f"{kind}_row"] = rows["id"].map(table.drop_duplicates("id").set_index("id")["row"])
    # A table with every cell blank only lists the images.
    read = {kind: table for kind, table in read.items() if (table["value"] != "").any()}
    text, concepts = (
        rows["id"].map(read[kind].drop_duplicates("id").set_index("id")["value"] if kind in read else {})
        for kind in _COLUMNS
    )
    return rows.drop(columns="value").assign(
        split=split,
        text=[" ".join(caption.split()) if isinstance(caption, str) else "" for caption in text],
        concepts=concepts.astype(object),
        repeated=rows["id"].duplicated() & (rows["id"] != ""),
        unlabelled=split == "test" and not read,
    )


def _read_labels(path: Path, column: str, is_test: bool) -> pd.DataFrame:
    """A test table may list only ids, or nothing."""
    cells = read_known_table(path, ["ID"] if is_test else ["ID", column], [column], may_be_empty=is_test)
    table = pd.DataFrame({"id": cells["ID"].map(image_name), "value": cells.get(column, "")})
    distinct = table[table["id"] != ""].drop_duplicates()
    if len(clashes := distinct["id"][distinct["id"].duplicated()]):
        problem = f'the id "{clashes.iloc[0]}" has an earlier row with another value\nRemove one of the two.'
        raise RadpairError(describe_rows(path, clashes.index.tolist(), problem))
    return table.assign(file=str(path), row=table.index)


def _unlisted_images(sources: list[Path], labelled: list[pd.DataFrame]) -> pd.DataFrame:
    places = {image_name(name): str(source) for source in sources for name in _image_files(source)}
    table = pd.DataFrame({"id": list(places), "file": list(places.values())}, dtype=object)
    table = table[~table["id"].isin(pd.concat(labelled)["id"])]
    return table.assign(row=0, split="test", text="", concepts=None, repeated=False, unlabelled=True)


def _image_files(source: Path) -> list[str]:
    if source.is_dir():
        return sorted(filter(IMAGE_SUFFIX.search, files_under(source)))
    with open_archive(source, MAX_IMAGE_BYTES) as members:
        return sorted(member.name for member in members if IMAGE_SUFFIX.search(member.name))


def _finder(folder: Path, sources: list[Path], pairs: Pairs) -> ImageFinder:
    """An archive is unpacked only if its images are not already there."""
    loose = ImageFinder([folder])
    lacking = {name.casefold() for name in pairs.table["image"] if not loose.candidates(name)}
    archives = [
        path
        for path in filter(is_archive, sources if lacking else [])
        if any(image_name(name).casefold() in lacking for name in _image_files(path))
    ]
    return ImageFinder([folder, *map(unpacked, archives)]) if archives else loose


def _concept_names(found: list[Path]) -> dict[str, str]:
    for path in found:
        if path.name.lower() == "cui_mapping.csv":
            table = read_known_table(path, [], ["CUI", "Canonical name", "Name"])
            if "CUI" in table and table.shape[1] > 1:
                return dict(zip(table["CUI"], table.drop(columns="CUI").iloc[:, 0], strict=True))
    return {}


def _with_articles(pairs: Pairs, found: list[Path]) -> Pairs:
    for path in found:
        if re.search(r"licen[sc]e_information.*\.csv$", path.name.lower()):
            table = read_known_table(path, ["ID"], ["PMCID", "Link"])
            # Some editions give only the article's address.
            cells = table.get("PMCID", table.get("Link", table["ID"]))
            articles = cells.str.extract(r"(PMC\d+)")[0].set_axis(table["ID"].map(image_name)).dropna()
            known = pairs.table["id"].map(articles.to_dict())
            if known.notna().any():
                pairs = replace(pairs, columns={"patient": "PMCID"})
                pairs = pairs.with_columns(patient=known.fillna(pairs.table["id"]))
                return pairs.remark("images with no article, each counted as a patient", known.isna().sum())
    return pairs
