"""Writes a study's tables, figures and page."""

from pathlib import Path

from radpair.core.files import write_csv, write_text
from radpair.core.progress import note
from radpair.reporting.drawing import as_address, drawing, save_figure
from radpair.reporting.pages import write_page
from radpair.reporting.study import contents, methods
from radpair.reporting.study.cautions import cautions, list_warnings
from radpair.reporting.study.findings import findings
from radpair.reporting.study.opening import build_opening
from radpair.reporting.table_files import FORMS
from radpair.studies.pretext.analysis.results import StudyResult


def write_files(result: StudyResult, written: list[Path]) -> None:
    """Each is added to `written`, and the page comes last."""

    def new(name: str) -> Path:
        written.append(result.folder / name)
        return written[-1]

    note("Writing the tables, the figures and the page")
    tables, addresses = contents.tables_of(result), {}
    for name, frame in result.frames.items():
        write_csv(new(f"{name}.csv"), frame)
    for name, table in tables.items():
        for ending, as_text in FORMS.items():
            write_text(new(f"tables/{name}.{ending}"), as_text(table))
    with drawing():
        for name, figure in contents.figures_of(result):
            save_figure(figure, new(f"figures/{name}.png"), new(f"figures/{name}.pdf"))
            addresses[name] = as_address(figure), figure.get_figwidth()
    write_page(
        result.report,
        "study.html",
        result=result,
        warnings=list_warnings(result),
        opening=build_opening(result),
        findings=findings(result),
        cautions=cautions(result),
        tables=tables,
        figures=addresses,
        limits=contents,
        regions=methods.regions(result.manifest),
        settings=methods.shown_settings(result),
    )
    written.append(result.report)
