"""Results as text, on standard output."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from radpair.core.errors import counted

if TYPE_CHECKING:
    from radpair.datasets.download import Download
    from radpair.datasets.submission_check import Scored
    from radpair.extraction.stored import StoredFeatures
    from radpair.labelling.predict import Predictions
    from radpair.labelling.result import ImageResult
    from radpair.reporting.tables import Table
    from radpair.studies.captions.results import CaptionsResult
    from radpair.studies.concepts.results import ConceptsResult
    from radpair.studies.inspection.findings import Inspection
    from radpair.studies.pretext.analysis.results import StudyResult
    from radpair.studies.pretext.estimate import Estimate
    from radpair.studies.pretext.predict import Labelled

_WIDTH = 100
_SYNTHETIC = "The data is synthetic."


def show_inspection(found: Inspection) -> None:
    from radpair.reporting import inspection_tables as tables

    sections = []
    for title, view in tables.views_of(found).items():
        heading = f"{title}: {counted(view.samples, 'pair')} from {counted(view.patients, 'patient')}"
        remarks = [f"{remark[0].upper()}{remark[1:]}: {count:,}" for remark, count in view.remarks.items()]
        commonest = [
            f"{t.corner}: {', '.join(row.name for row in t.rows)}" for t in tables.commonest_tables(view)
        ]
        sections += [
            [heading, "=" * len(heading), *[_SYNTHETIC] * view.synthetic],
            [_laid_out(tables.funnel_table(view)), *remarks],
            [_laid_out(tables.prevalence_table(view))],
            [f"A study would stop here. {view.split_problem}"] if view.split_problem else [],
            [_laid_out(tables.length_table(view)), tables.truncation(view)],
            [_laid_out(tables.vocabulary_table(view)), *(f"Commonest {words}" for words in commonest)],
            tables.audit_sentences(view),
        ]
    print("\n\n".join("\n".join(lines) for lines in sections if lines))


def show_download(done: Download) -> None:
    print(f"{counted(len(done.files), 'file')} in {done.folder}, with the published checksums")
    print(f"Next: radpair inspect {shlex.quote(str(done.folder))}")


def show_features(stored: StoredFeatures) -> None:
    print(f"{counted(stored.samples, 'pair')}, {stored.regions} x {stored.features} features each")
    print(f"Cache: {stored.folder}")
    _show_excluded(stored.excluded)


def show_study(result: StudyResult | Estimate) -> None:
    from radpair.reporting.study.cautions import cautions, list_warnings
    from radpair.reporting.study.findings import findings
    from radpair.reporting.study.opening import build_answer_table, build_opening
    from radpair.reporting.study.variant_tables import variant_tables
    from radpair.studies.pretext.analysis.results import StudyResult
    from radpair.studies.pretext.names import INTERNAL

    if not isinstance(result, StudyResult):
        _show_estimate(result)
        return
    _print_paragraphs([*[_SYNTHETIC] * result.is_synthetic, *list_warnings(result), *build_opening(result)])
    print(_laid_out(build_answer_table(result)), end="\n\n")
    _print_paragraphs([*cautions(result), *(f"{topic}. {text}" for topic, text in findings(result).items())])
    tables = variant_tables(result, INTERNAL)
    for name, title in (("variants", "macro AUROC by variant"), ("retrieval", "retrieval")):
        if name in tables:
            print(f"{INTERNAL}: {title}\n\n{_laid_out(tables[name])}\n")
    print(f"Report: {result.report.absolute()}")


def _print_paragraphs(paragraphs: Iterable[str]) -> None:
    for text in paragraphs:
        print(textwrap.fill(text, _WIDTH, break_on_hyphens=False), end="\n\n")


def show_concepts(result: ConceptsResult) -> None:
    from radpair.reporting import concepts_tables as tables

    print(f"Concept detection, scored on {result.scored_on}\n")
    print(_laid_out(tables.headline_table(result)))
    _show_files(result)


def show_captions(result: CaptionsResult) -> None:
    from radpair.reporting import captions_tables as tables
    from radpair.studies.captions.models import CAUTION

    print(f"Caption prediction, scored on {result.scored_on}\n")
    if len(result.systems):
        print(_laid_out(tables.systems_table(result, result.main_systems, intervals=False)), end="\n\n")
    print("\n".join([*tables.metric_notes(result.scores, result.prefix), CAUTION]))
    _show_files(result)


def _show_files(result: ImageResult) -> None:
    if result.manifest["data"]["synthetic"]:
        print(f"\n{_SYNTHETIC}")
    print()
    _show_excluded(result.manifest["data"]["excluded"])
    print(f"Ground truth: {result.ground_truth_files}")
    if result.submission:
        print(f"Submission: {result.submission.absolute()}")
        if (zipped := result.submission.with_suffix(".zip")).exists():
            print(f"To upload: {zipped.absolute()}")
    print(f"Report: {result.report.absolute()}")


def show_export(folder: Path) -> None:
    print(f"Encoder: {folder.absolute()}\nNext: python {shlex.quote(str(folder / 'example.py'))}")


def show_predictions(done: Predictions | Labelled, out: Path) -> None:
    from radpair.labelling.predict import Predictions

    if not isinstance(done, Predictions):
        print(f"Probabilities for {counted(len(done.table), 'pair')}, by {done.run}: {out.absolute()}")
        _show_excluded(done.excluded)
        return
    print(f"Predictions for {counted(len(done.table), 'image')}: {out.absolute()}")
    if done.unreadable:
        print(f"Left out: {counted(len(done.unreadable), 'unreadable image')}")
    if done.caution:
        print(done.caution)


def show_score(task: str, scored: Scored) -> None:
    from radpair.reporting import captions_tables, concepts_tables

    print(_laid_out((concepts_tables if task == "concepts" else captions_tables).score_table(scored.scores)))
    if notes := captions_tables.metric_notes(scored.scores):
        print("", *notes, sep="\n")
    print(f"\nThe contest would {'refuse this file for its form' if scored.flaws else 'accept this file'}.")


def _show_estimate(estimate: Estimate) -> None:
    from rich.filesize import decimal

    from radpair.core.progress import duration

    runs = estimate.runs
    rows = [
        (run["run"], f"{run['steps']:,}", "finished" if run["finished"] else duration(run["seconds"]))
        for run in runs.to_dict("records")
    ]
    print(as_columns(["run", "steps", "time"], rows))
    print(f"\n{counted(len(runs), 'run')}, of which {int((~runs['finished']).sum())} to do")
    print(f"Runs at a time: {estimate.workers}")
    print(f"{counted(estimate.images_to_extract, 'image')} to extract: {duration(estimate.feature_seconds)}")
    print(f"Estimated time: {duration(estimate.seconds)}, and then the report")
    results, features = decimal(estimate.folder_bytes), decimal(estimate.feature_bytes)
    print(f"Estimated disk: {results} of results, and {features} more in the cache")


def _show_excluded(excluded: Mapping[str, int]) -> None:
    for reason, count in excluded.items():
        print(f"Left out: {counted(count, 'row')}, {reason}")


def _laid_out(table: Table) -> str:
    return as_columns(
        [table.corner, *table.columns], [(r.name, *(c.text for c in r.cells)) for r in table.rows]
    )


def as_columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for name, *cells in lines
    )
