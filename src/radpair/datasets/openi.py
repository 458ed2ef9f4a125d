"""OpenI, the Indiana University chest X-ray collection: the original archives, or the Kaggle copy."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.datasets.archives import MAX_REPORT_BYTES, is_archive, open_archive, unpacked
from radpair.datasets.folders import files_under, image_name, landmarks
from radpair.datasets.image_paths import ImageFinder
from radpair.datasets.pairs import Pairs
from radpair.datasets.request import Request
from radpair.datasets.tables import read_known_table

LAYOUT = "OpenI"

# MIMIC-CXR's names for OpenI's MeSH terms.
_LABELS = {
    "Atelectasis": "pulmonary atelectasis",
    "Cardiomegaly": "cardiomegaly",
    "Consolidation": "consolidation",
    "Edema": "pulmonary edema",
    "Pleural Effusion": "pleural effusion",
    "Pneumonia": "pneumonia",
    "Pneumothorax": "pneumothorax",
}
_NOT_CODED = "no indexing"
_ORIGINAL = re.compile(r"nlmcxr_reports.*\.(tgz|tar|tar\.gz|zip)|ecgen-radiology", re.IGNORECASE)
_KAGGLE = re.compile(r"indiana_reports\.csv(\.gz)?", re.IGNORECASE)
_PROJECTIONS = re.compile(r"indiana_projections\.csv(\.gz)?", re.IGNORECASE)


def is_openi_reports(path: Path) -> bool:
    return bool(_ORIGINAL.fullmatch(path.name) or _KAGGLE.fullmatch(path.name))


def read_openi(data: Path, request: Request) -> Pairs:
    """`data` is the reports, or a folder that holds them. The images lie beside them or below."""
    folder = data.parent if is_openi_reports(data) else data
    found = landmarks(folder)
    source = data if is_openi_reports(data) else _choose_copy(folder, found)
    projections = next((_read_projections(path) for path in found if _PROJECTIONS.fullmatch(path.name)), None)
    if _KAGGLE.fullmatch(source.name):
        pairs = _read_kaggle(source, projections)
    else:
        pairs = _read_original(source, projections)
    if request.need_text:
        pairs = pairs.exclude(
            pairs.table["text"] == "", "no findings or impression", "the report has no findings or impression"
        )
    pairs = pairs.exclude(~pairs.table["coded"], "not coded", "it is marked No Indexing, so it has no labels")
    pairs = pairs.remark(
        "reports with no frontal image, paired with another view", pairs.table["lateral"].sum()
    )
    return _with_images(pairs, folder, found) if request.need_images else pairs


def _choose_copy(folder: Path, found: list[Path]) -> Path:
    """Where a folder has both copies' reports, the images decide, and otherwise the original wins."""
    reports = list(filter(is_openi_reports, found))
    kaggle = [path for path in reports if _KAGGLE.fullmatch(path.name)]
    if kaggle and any(file.lower().endswith(".dcm.png") for file in files_under(folder)):
        return kaggle[0]
    return min(reports, key=lambda path: path in kaggle)


def _read_projections(path: Path) -> pd.DataFrame:
    table = read_known_table(path, ["uid", "filename", "projection"])
    return table.assign(frontal=table["projection"].str.lower() == "frontal")


def _read_kaggle(source: Path, projections: pd.DataFrame | None) -> Pairs:
    if projections is None:
        raise RadpairError(
            f"{source} needs indiana_projections.csv, which names its images.\nPut that beside it."
        )
    cells = read_known_table(source, ["uid", "MeSH", "findings", "impression"])
    frontal = (
        projections[projections["frontal"]].drop_duplicates("uid").set_index("uid")["filename"].to_dict()
    )
    reports = [
        _report(
            uid, findings, impression, terms.split(";"), [frontal[uid]] if uid in frontal else [], row=row
        )
        for row, uid, terms, findings, impression in cells.itertuples()
    ]
    pairs = _as_pairs(source, reports, "OpenI, Kaggle copy")
    return pairs.exclude(pairs.table["image"] == "", "no frontal image", "the report has no frontal image")


def _read_original(source: Path, projections: pd.DataFrame | None) -> Pairs:
    named = [] if projections is None else projections[["filename", "frontal"]].itertuples(index=False)
    is_frontal = {_image_key(name): frontal for name, frontal in named}
    if source.is_dir():
        files = sorted(file for file in files_under(source) if file.lower().endswith(".xml"))
        reports = [_parse(file, file, Path(file).read_bytes(), is_frontal) for file in files]
    else:
        with open_archive(source, MAX_REPORT_BYTES) as members:
            xml = (member for member in members if member.name.lower().endswith(".xml"))
            reports = [_parse(m.name, f"{source}: {m.name}", m.read(), is_frontal) for m in xml]
    if not reports:
        raise RadpairError(f"{source} holds no XML report.\nDownload NLMCXR_reports.tgz again.")
    pairs = _as_pairs(source, reports, LAYOUT)
    return pairs.exclude(pairs.table["image"] == "", "no image", "the report names no image")


def _image_key(name: str) -> str:
    """Kaggle's name for CXR2_IM-0652-1001 is 2_IM-0652-1001.dcm.png. One report's names repeat its number."""
    return re.sub(r"^(?:CXR)?(\d+_)(?:\d+_)?", r"\1", image_name(image_name(name)))


def _parse(file: str, shown: str, content: bytes, is_frontal: dict[str, bool]) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise RadpairError(f"{shown} is not valid XML: {error}.\nDownload the reports again.") from error
    sections = {part.get("Label", "").upper(): "".join(part.itertext()) for part in root.iter("AbstractText")}
    images = [name for image in root.iter("parentImage") if (name := image.get("id"))]
    frontal = [name for name in images if is_frontal.get(_image_key(name))]
    unlisted = [name for name in images if _image_key(name) not in is_frontal]
    report = _report(
        Path(file).stem,
        sections.get("FINDINGS", ""),
        sections.get("IMPRESSION", ""),
        (term.text or "" for term in root.iterfind(".//MeSH/major")),
        frontal[:1] or unlisted or images[:1],
        file=shown,
    )
    return report | {"lateral": not (frontal or unlisted)}


def _report(
    number: str, findings: str, impression: str, terms: Iterable[str], views: list[str], **place: str | int
) -> dict[str, Any]:
    major = {term.partition("/")[0].strip().lower() for term in terms} - {""}
    return {
        **place,
        "id": f"CXR{number}",
        "text": " ".join(f"{impression} {findings}".split()),
        "image": views[0] if views else "",
        "views": tuple(views),
        "coded": bool(major) and _NOT_CODED not in major,
        "lateral": False,
        **{name: term in major for name, term in _LABELS.items()},
    }


def _as_pairs(source: Path, reports: list[dict[str, Any]], layout: str) -> Pairs:
    rows = pd.DataFrame(reports)
    table = rows.drop(columns=list(_LABELS)).assign(patient=rows["id"], split="")
    pairs = Pairs(
        source, table, rows[list(_LABELS)].astype("int8"), layout, columns={"patient": "the report"}
    )
    return pairs.exclude(rows["id"].duplicated(), "repeated row", "it repeats an earlier report's number")


def _with_images(pairs: Pairs, folder: Path, found: list[Path]) -> Pairs:
    finder = ImageFinder([folder])
    packed = [path for path in found if path.name.lower().startswith("nlmcxr_png") and is_archive(path)]
    if packed and not all(map(finder.candidates, pairs.table["image"])):
        finder = ImageFinder([unpacked(packed[0])])
    present = [[name for name in views if finder.candidates(name)] or views for views in pairs.table["views"]]
    pairs = finder.locate(pairs.with_columns(image=[views[0] for views in present], views=present))
    return pairs.with_columns(
        views=[[finder.candidates(n)[0] for n in views] for views in pairs.table["views"]]
    )
