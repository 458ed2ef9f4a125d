"""Recognises a data set's layout, and reads it into pairs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from radpair.core.errors import RadpairError
from radpair.datasets.archives import is_archive
from radpair.datasets.columns import Columns, plain
from radpair.datasets.contest import read_contest
from radpair.datasets.contest_files import is_contest_table, resembles_contest_table
from radpair.datasets.folders import landmarks
from radpair.datasets.loose_images import is_image
from radpair.datasets.mimic.download_tree import is_mimic_file, is_mimic_tree
from radpair.datasets.mimic.layout import read_mimic
from radpair.datasets.openi import is_openi_reports, read_openi
from radpair.datasets.pairs import Pairs
from radpair.datasets.request import DataSettings, Request, Target
from radpair.datasets.table_formats import SUFFIXES, format_of
from radpair.datasets.table_layout import TABLE_NAME, is_pairs_table, read_table_layout
from radpair.datasets.unknown_labels import settle_labels

SYNTHETIC_MARK = "SYNTHETIC.txt"

Reader = Callable[[Path, Request], Pairs]

_WHAT_DATA_IS = f"a table, or a folder that holds {TABLE_NAME}, MIMIC-CXR, OpenI, ROCOv2 or ImageCLEF"
_SIGNS: dict[Reader, Callable[[Path], bool]] = {
    read_mimic: lambda path: is_mimic_file(path) or is_mimic_tree(path),
    read_openi: is_openi_reports,
    read_contest: resembles_contest_table,
}


def read_pairs(
    data: Path,
    columns: Mapping[str, str],
    settings: DataSettings | None = None,
    *,
    need_images: bool = True,
    need_text: bool = True,
    need_patients: bool = True,
    external: bool = False,
    only_labels: Collection[str] | None = None,
    contest: bool = False,
    target: Target | None = None,
    labels: bool = True,
    preferred: Mapping[str, str] | None = None,
) -> Pairs:
    """The pairs come sorted by id, so row order changes nothing.

    A folder that holds both a table of pairs and a contest's files is the table, unless `contest` is set.
    Without `labels`, no label or split is read, so none can leave a row out.
    """
    request = Request(
        Columns(columns, preferred or {}),
        settings or DataSettings(),
        need_images=need_images,
        need_text=need_text,
        need_patients=need_patients,
        external=external,
        only_labels=only_labels,
        target=target,
        labels=labels,
    )
    read, path = (read_contest, data) if contest else _recognise(data)
    pairs = read(path, request)
    if not labels:
        pairs = replace(pairs, labels=pairs.labels[[]])
    elif read is not read_table_layout:
        pairs = _apply_choices(pairs, request, strict=request.from_images or not (external or contest))
    pairs = settle_labels(pairs, request).sorted_by_id()
    return replace(pairs, synthetic=(folder_of(data) / SYNTHETIC_MARK).exists())


def folder_of(data: Path) -> Path:
    return data if data.is_dir() else data.parent


def name_sets(paths: Sequence[Path], taken: str) -> list[str]:
    """Each set has its folder's name, and its file's as well where that is not enough."""
    folders = [folder_of(path).resolve().name for path in paths]
    names: list[str] = []
    for folder, path in zip(folders, paths, strict=True):
        file = "pairs" if path.is_dir() else path.stem
        name = folder if [taken, *folders].count(folder) == 1 else f"{folder}-{file}"
        if name in names:
            raise RadpairError(f'Two external sets would be named "{name}".\nRename the folder of {path}.')
        names.append(name)
    return names


def also_holds_contest(data: Path) -> bool:
    return data.is_dir() and bool(_tables_of_pairs(data)) and any(map(is_contest_table, data.iterdir()))


def is_contest(data: Path) -> bool:
    return also_holds_contest(data) or _recognise(data)[0] is read_contest


def is_data_set(data: Path) -> bool:
    """Whether `data` is a table or has a known layout, as opposed to images alone."""
    if data.is_dir():
        has_sign = any(fits(path) for path in landmarks(data) for fits in _SIGNS.values())
        return has_sign or bool(_tables_of_pairs(data))
    return is_openi_reports(data) or is_mimic_file(data) or not (is_archive(data) or is_image(data))


def _recognise(data: Path) -> tuple[Reader, Path]:
    if not data.exists():
        raise RadpairError(f"{data} does not exist.\nGive {_WHAT_DATA_IS}.")
    if is_openi_reports(data):
        return read_openi, data
    if is_mimic_file(data):
        return read_mimic, data.parent
    if is_archive(data):
        raise RadpairError(f"{data} is an archive, not a table.\nGive {_WHAT_DATA_IS}.")
    if not data.is_dir():
        return read_table_layout, data
    if tables := _tables_of_pairs(data):
        if len(tables) > 1 and tables[0].name != TABLE_NAME:
            raise RadpairError(f"{data} holds both {tables[0].name} and {tables[1].name}.\nGive one's path.")
        return read_table_layout, tables[0]

    found = landmarks(data)
    signs = {read: sign for read, fits in _SIGNS.items() if (sign := next(filter(fits, found), None))}
    at_the_top = {read: sign for read, sign in signs.items() if sign.parent == data}
    if len(signs := at_the_top or signs) > 1:
        first, second, *_ = signs.values()
        raise RadpairError(
            f"{data} holds several data sets: {first} and {second} belong to different ones.\n"
            "Give the folder of one."
        )
    if signs:
        return next(iter(signs)), data
    example = next((f", such as {path}" for path in found if format_of(path) in SUFFIXES), "")
    raise RadpairError(
        f"{data} has no {TABLE_NAME}, and is not MIMIC-CXR, OpenI, ROCOv2 or ImageCLEF.\n"
        f"Give the path of the table itself{example}. It has a row for each image and its text."
    )


def _tables_of_pairs(folder: Path) -> list[Path]:
    tables = filter(is_pairs_table, folder.iterdir())
    return sorted(tables, key=lambda path: (path.name != TABLE_NAME, path.name))


def _apply_choices(pairs: Pairs, request: Request, strict: bool) -> Pairs:
    """A known layout's columns are fixed, but its patients, its split or a label can be set aside."""
    choices = request.columns
    ignored = {plain(name) for name in choices.ignored}
    labels = [name for name in pairs.labels.columns if plain(name) not in ignored]
    unfit = [
        role for role in choices.chosen if role != "ignore" and not (role == "patient" and choices.no_patient)
    ]
    unfit += ["ignore"] if ignored - {"split", *map(plain, pairs.labels.columns)} else []
    if unfit and strict:
        raise RadpairError(
            f"--column {unfit[0]}={choices.chosen[unfit[0]]} does not apply to {pairs.layout} data.\n"
            "Only patient=none, ignore=split and ignore=LABEL do."
        )
    if "split" in ignored or request.external:
        pairs = replace(pairs.with_columns(split=""), given_splits=frozenset())
        if "labelled" in pairs.table and request.target != "caption":
            pairs = pairs.exclude(~pairs.table["labelled"], "no labels", "the image has no row of concepts")
    if choices.no_patient and not request.external:
        pairs = replace(pairs.with_columns(patient=pairs.table["id"]), columns={})
    return replace(pairs, labels=pairs.labels[labels])
