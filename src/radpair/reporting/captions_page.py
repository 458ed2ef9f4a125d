"""Caption prediction's report.html, which is safe to share, and its gallery.html, which is not."""

import pandas as pd

from radpair.core.seeds import stream
from radpair.core.settings import flatten
from radpair.metrics.captions.settings import TITLES
from radpair.reporting import captions_tables
from radpair.reporting.figures import rank_plot
from radpair.reporting.pages import write_page
from radpair.reporting.pictures import picture
from radpair.reporting.settings import shown_settings
from radpair.studies.captions.attestation import MIN_PATIENTS
from radpair.studies.captions.models import CAUTION
from radpair.studies.captions.paper import Rule
from radpair.studies.captions.results import CaptionsResult

_CASES = 50


def write_captions_pages(result: CaptionsResult) -> None:
    search = flatten(result.manifest["settings"].get("search", {}), "search.")
    write_page(
        result.report,
        "captions.html",
        result=result,
        tables=captions_tables,
        titles=TITLES,
        ranks=rank_plot(_with_broken_titles(result)) if len(result.systems) else None,
        rules=[Rule(**rule) for rule in result.chosen.get("rules", [])],
        min_patients=MIN_PATIENTS,
        settings=shown_settings(result.manifest) | search,
        caution=CAUTION,
    )
    write_page(
        result.gallery,
        "captions_gallery.html",
        result=result,
        cases=_cases(result),
        picture=picture,
        caution=CAUTION,
    )


def _with_broken_titles(result: CaptionsResult) -> pd.DataFrame:
    return captions_tables.places(result).rename(columns=lambda title: title.replace(" (", "\n("))


def _cases(result: CaptionsResult) -> pd.DataFrame:
    """Drawn at random, since the best would flatter."""
    shown = result.scored_images
    return shown.iloc[stream(0, "gallery").permutation(len(shown))[:_CASES]]
