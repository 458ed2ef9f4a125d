"""The page of `inspect --out`. Unlike a report, it holds images, texts and ids from the data."""

from pathlib import Path

from radpair.core.errors import RadpairError
from radpair.reporting import inspection_tables
from radpair.reporting.figures import histogram
from radpair.reporting.pages import write_page
from radpair.reporting.pictures import picture
from radpair.studies.inspection.findings import Inspection
from radpair.studies.inspection.samples import Samples

_TITLE = b"<title>What the data holds</title>"


def check_target(path: Path) -> None:
    """Only an earlier page of this kind may be replaced."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
        if not start or _TITLE in start:
            return
    if path.exists():
        raise RadpairError(
            f"{path} exists, and is not a page that inspect wrote.\nGive --out a new file name."
        )


def write_inspection_page(path: Path, found: Inspection, samples: Samples) -> None:
    write_page(
        path,
        "inspection.html",
        found=found,
        samples=samples,
        tables=inspection_tables,
        histogram=histogram,
        picture=picture,
    )
