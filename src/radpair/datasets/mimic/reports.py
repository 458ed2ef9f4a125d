"""Reads the studies' reports, from the archive or from the unpacked tree."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.memo import Memo, stamp
from radpair.core.progress import progress
from radpair.datasets.archives import MAX_REPORT_BYTES, open_archive
from radpair.datasets.mimic import sections
from radpair.datasets.mimic.download_tree import OTHER_ROOT, DownloadTree


def read_texts(tree: DownloadTree, studies: pd.DataFrame, required: bool) -> pd.Series[str]:
    """Each study's text: NaN with no report, and "" with no findings or impression.

    With `required`, a download without any report is an error.
    """
    ids, memo = studies["id"].tolist(), Memo("reports", tree.folder)
    if archive := tree.report_archive:
        texts = memo.get([sections.VERSION, stamp(archive), ids], lambda: _from_archive(archive, ids))
    else:
        paths = list(map(tree.report, studies["patient"].tolist(), ids, strict=True))
        if required and not any(paths):
            raise RadpairError(
                f"{tree.folder} has no reports. They come with MIMIC-CXR, as mimic-cxr-reports.zip.\n"
                f"{OTHER_ROOT}"
            )
        readers = (Path(path).read_bytes if path else None for path in paths)
        texts = memo.get(
            [sections.VERSION, [p and stamp(p) for p in paths]], lambda: _parse(readers, len(ids))
        )
    return texts["text"]


def _from_archive(archive: Path, ids: list[str]) -> pd.DataFrame:
    with open_archive(archive, MAX_REPORT_BYTES) as members:
        readers = {member.name.rpartition("/")[2]: member.read for member in members}
        return _parse((readers.get(f"s{study}.txt") for study in ids), len(ids))


def _parse(readers: Iterable[Callable[[], bytes] | None], count: int) -> pd.DataFrame:
    texts = []
    with progress("Reading reports", count) as advance:
        for read in readers:
            texts.append(sections.study_text(read().decode(errors="replace")) if read else None)
            advance(1)
    return pd.DataFrame({"text": texts})
