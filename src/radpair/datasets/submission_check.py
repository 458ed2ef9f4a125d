"""Reads a submission, and holds it against the contest's rules.

A fault that leaves the meaning in doubt is an error. A flaw of form, such as the order of the rows, is
listed, since the contest would refuse the file, but it cannot change the score.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from radpair.core.errors import RadpairError, counted
from radpair.core.progress import note
from radpair.datasets.archives import is_archive, open_archive
from radpair.datasets.caption_rows import Matcher
from radpair.datasets.folders import image_name
from radpair.datasets.submission_flaws import flaws_of_form
from radpair.datasets.submission_table import read_submission_table
from radpair.datasets.submissions import FILE_NAME, is_own_submission
from radpair.datasets.table_formats import MAX_BYTES

MOST_LISTED = 100

_GUARD = re.compile("^'(?='*[=+@-])")  # keeps a spreadsheet from running a cell


@dataclass
class Submission:
    values: dict[str, str] = field(default_factory=dict)  # by id
    rows: dict[str, int] = field(default_factory=dict)
    faults: list[tuple[int, str]] = field(default_factory=list)  # with their rows, or 0 for the whole file
    flaws: list[tuple[int, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Any]  # as `score --json` prints them
    flaws: list[tuple[int, str]]  # rows whose form the contest would refuse, and why


CheckValue = Callable[[Submission, int, str], None]


def read_submission(
    path: Path, column: str, ids: Sequence[str], check_value: CheckValue | None = None
) -> Submission:
    """`ids` are those that it must have, in order. `check_value` adds the faults and flaws of one cell."""
    found = Submission()
    known = id_matcher(ids)
    with _plain_file(path) as file:
        table = read_submission_table(file, column, known)
        found.flaws += flaws_of_form(file, table, column)
    if file != path and path.suffix.lower() != ".zip":
        found.flaws.append((0, "it is not packed as a zip"))
    for number, (name, *values) in table.rows:
        if (key := known(name)) is None:
            found.faults.append((number, f'the id "{name}" is not in the gold file'))
        elif key in found.rows:
            found.faults.append((number, f'the id "{name}" is already in row {found.rows[key]}'))
        else:
            found.rows[key], found.values[key] = number, "".join(values[:1])
            if file == path:
                found.values[key] = _GUARD.sub("", found.values[key])
            if key != name:
                found.flaws.append((number, f'the id "{name}" should be "{key}"'))
        if any(values[1:]):
            found.faults.append((number, f"it has {len(values) + 1} cells, not 2"))
        elif check_value:
            check_value(found, number, "".join(values[:1]))
    if table.rows and not found.rows:
        number, (name, *_) = table.rows[0]
        raise RadpairError(
            f'{path} has none of the gold file\'s ids: its row {number} has "{name}", and the gold file '
            f'starts with "{ids[0]}".\nGive the gold file of the same images, or correct the submission: '
            f"its header is ID,{column}, and each row has an id, a comma and one more cell."
        )
    found.faults += [(0, f'the id "{key}" has no row') for key in ids if key not in found.rows]
    if found.faults:
        raise RadpairError(
            f"{path} is not a valid submission, and was not scored:\n{listed(found.faults)}\n"
            "Correct these, and check that the gold file is that of the same images."
        )
    for given, wanted in zip(found.rows, ids, strict=True) if not table.is_old else ():
        if given != wanted:
            found.flaws.append((found.rows[given], f'out of order: the gold file has "{wanted}" here'))
    return found


def check_gold_argument(path: Path) -> None:
    """Report the file that `score` takes as ground truth. Raise if it is known to hold predictions."""
    is_job_output = path.name == FILE_NAME and path.with_name("manifest.json").is_file()
    if is_job_output or is_own_submission(path):
        raise RadpairError(
            f"{path} holds predictions that radpair wrote, not ground truth.\n"
            "Give the predictions first and the gold file second."
        )
    note(f"Ground truth: {path}")


def read_gold(path: Path, column: str) -> pd.Series[str]:
    """The cells by id, in the file's order. Only the older form may lack a header."""
    remedy = f"Give a table with the columns ID and {column}."
    if not path.is_file():
        raise RadpairError(f"{path} is not a file.\n{remedy}")
    table = read_submission_table(path, column, lambda _: None)
    if not (table.rows and (table.columns or table.is_old)):
        raise RadpairError(f"{path} has no rows under a header with ID.\n{remedy}")
    gold: dict[str, str] = {}
    for number, (name, value, *beyond) in ((number, [*cells, ""]) for number, cells in table.rows):
        if not name or gold.setdefault(name, value) != value:
            cause = f'the id "{name}" has an earlier row with another value' if name else "the ID is empty"
            raise RadpairError(f"{path}, row {number}: {cause}.\nCorrect or remove the row.")
        if any(beyond[max(table.columns - 2, 0) :]):
            raise RadpairError(
                f"{path}, row {number}: it has too many cells.\nPut quotes around its {column}."
            )
    return pd.Series({name: _GUARD.sub("", value) for name, value in gold.items()}, dtype=object)


def id_matcher(ids: Sequence[str]) -> Matcher:
    """Finds the id that a name means. Either may have kept its image's extension, and the name may have the
    apostrophe that keeps a spreadsheet from running it."""
    exact, stems = set(ids), Counter(map(image_name, ids))
    by_stem = {image_name(key): key for key in ids if stems[image_name(key)] == 1}
    return lambda name: name if name in exact else by_stem.get(image_name(name.removeprefix("'")))


def listed(problems: Sequence[tuple[int, str]]) -> str:
    ordered = sorted(problems, key=lambda problem: problem[0] or float("inf"))
    lines = [f"  row {row}: {cause}" if row else f"  {cause}" for row, cause in ordered[:MOST_LISTED]]
    more = len(problems) - MOST_LISTED
    return "\n".join(lines + [f"  and {counted(more, 'more problem')}"] * (more > 0))


@contextmanager
def _plain_file(path: Path) -> Iterator[Path]:
    if not path.is_file():
        raise RadpairError(f"{path} is not a file.\nGive the submission, or the zip that holds it.")
    if not is_archive(path):
        yield path
        return
    with TemporaryDirectory() as scratch:
        file = Path(scratch, FILE_NAME)
        with open_archive(path, MAX_BYTES) as members:
            for member in members:
                if member.name == FILE_NAME:
                    file.write_bytes(member.read())
        if not file.exists():
            raise RadpairError(f"{path} has no {FILE_NAME} at its top.\nPack the file under that name.")
        try:
            yield file
        except RadpairError as error:
            raise RadpairError(str(error).replace(str(file), str(path / FILE_NAME))) from error
