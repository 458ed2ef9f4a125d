"""All three jobs, on synthetic data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from radpair.api.arguments import DEMO_FOLDER, PathLike, as_path
from radpair.api.contest import captions, concepts
from radpair.api.pretext import study

if TYPE_CHECKING:
    from radpair.studies.captions.results import CaptionsResult
    from radpair.studies.concepts.results import ConceptsResult
    from radpair.studies.pretext.analysis.results import StudyResult


@dataclass(frozen=True)
class Demo:
    study: StudyResult
    concepts: ConceptsResult
    captions: CaptionsResult


def demo(out: PathLike = DEMO_FOLDER) -> Demo:
    """Run a whole study, concept detection and captioning on generated, synthetic images and text."""
    from radpair.studies.captions import demo as captions_demo
    from radpair.studies.concepts import demo as concepts_demo
    from radpair.studies.pretext.demo import choose_demo_settings, demo_data

    folder = as_path(out)
    (data, external), contest = demo_data(folder), concepts_demo.demo_data(folder)
    return Demo(
        study(data, folder / "study", external=external, settings=choose_demo_settings(folder / "study")),
        concepts(contest, folder / "concepts", settings=concepts_demo.SETTINGS),
        captions(contest, folder / "captions", settings=captions_demo.SETTINGS),
    )
