"""Writes the contest's submission files, for concepts and captions alike."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.files import atomic, cache_folder, without_formulas, write_text
from radpair.core.hashing import hash_file, hash_value

Format = Literal["2026", "2023"]

NEWEST: Format = "2026"
FILE_NAME = "submission.csv"
OLD_SEPARATOR = "|"
CAPTION = "Caption"


def format_named(year: str | int) -> Format:
    for known in get_args(Format):
        if str(year) == known:
            return known
    raise RadpairError(
        f'There is no submission format "{year}".\n'
        "Use 2026 (commas and a header, as in 2025) or 2023 (| and no header, as in 2022)."
    )


def write_submission(path: Path, table: pd.DataFrame, form: Format) -> None:
    """`table` has the column ID and one more. A path that ends in .zip gets a zip that holds the file. That
    is for the contest and not for a spreadsheet, so its cells are not made safe for one."""
    is_zip = path.suffix.lower() == ".zip"
    separator = "," if form == NEWEST else OLD_SEPARATOR
    table = table.assign(**{table.columns[1]: [cell.strip() for cell in table.iloc[:, 1]]})
    text = (table if is_zip else without_formulas(table)).to_csv(
        sep=separator, header=form == NEWEST, index=False, lineterminator="\n"
    )
    if is_zip:
        with atomic(path) as partial, zipfile.ZipFile(partial, "w") as packed:
            member = zipfile.ZipInfo(FILE_NAME)  # undated, so that the same predictions give the same file
            member.external_attr = 0o644 << 16
            packed.writestr(member, text, zipfile.ZIP_DEFLATED)
    else:
        write_text(path, text)
    mark_as_own(path)


def mark_as_own(path: Path) -> None:
    with suppress(OSError):  # a read-only cache only means that the file will not be replaced
        write_text(_mark(path), "")


def is_own_submission(path: Path) -> bool:
    """A gold file looks just like predictions, so the cache remembers which files radpair wrote."""
    return path.is_file() and _mark(path).exists()


def check_target(path: Path) -> None:
    if path.exists() and not (is_own_submission(path) or (path.is_file() and not path.stat().st_size)):
        raise RadpairError(
            f"{path} exists, and is not known as predictions that radpair wrote there.\n"
            "Remove it, or give --out a new file name."
        )


def _mark(path: Path) -> Path:
    return cache_folder() / "written-1" / hash_value([str(path.resolve()), hash_file(path)])
