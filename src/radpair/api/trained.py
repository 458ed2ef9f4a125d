"""Using a trained model."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radpair.api.arguments import DEFAULT_SUBMISSION, PathLike, Plugins, as_path, catalogue_of, refuse_given

if TYPE_CHECKING:
    from radpair.labelling.predict import Predictions
    from radpair.studies.pretext.predict import Labelled


def predict(
    model: PathLike,
    data: PathLike,
    out: PathLike | None = None,
    *,
    submission: str | int | None = None,
    scenario: str | None = None,
    variant: str | None = None,
    allow_flagged: bool = False,
    all_labels: bool = False,
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    plugins: Plugins = (),
) -> Predictions | Labelled:
    """Apply a trained model to an image, or a directory or zip of images, or a study's also to pairs.

    `out` names a .csv to write, or for a submission a .zip. `settings` can choose the device, precision
    and threads. A study uses the classifier of `scenario`, or else the one with the lowest validation loss.
    For data without text, `variant` defaults to the image-only one. Runs flagged as collapsed or diverged are
    skipped unless `allow_flagged` is set, and labels that the run could not learn unless `all_labels` is.
    """
    from radpair.runs.folder import OutputFolder

    target = None if out is None else as_path(out)
    if OutputFolder.job_in(as_path(model)) == "study":
        from radpair.studies.pretext.predict import ClassifierChoice, label_pairs

        refuse_given({"--submission": submission}, "concepts and captions, not a study")
        folder = OutputFolder.existing(as_path(model))
        choice = ClassifierChoice(scenario, variant, allow_flagged, all_labels)
        return label_pairs(
            folder, as_path(data), target, choice, columns or {}, settings or {}, catalogue_of(plugins)
        )
    from radpair.datasets.submissions import format_named
    from radpair.labelling.predict import predict_images
    from radpair.studies.captions.attested_sentences import AttestedSentenceModel
    from radpair.studies.captions.models import BagModel, PaperModel
    from radpair.studies.captions.sentences import SentenceModel
    from radpair.studies.concepts.model import ConceptModel

    unfit = {
        "--scenario": scenario,
        "--variant": variant,
        "--allow-flagged": allow_flagged or None,
        "--all-labels": all_labels or None,
        "--column": columns or None,
        "--plugin": plugins or None,
    }
    refuse_given(unfit, f"a study, and {model} holds none")
    kinds = ConceptModel, AttestedSentenceModel, SentenceModel, BagModel, PaperModel
    form = format_named(submission or DEFAULT_SUBMISSION)
    return predict_images(kinds, as_path(model), as_path(data), target, form, settings or {})


def export(
    folder: PathLike,
    out: PathLike,
    *,
    scenario: str,
    variant: str | None = None,
    fine_tuned: bool = False,
    allow_flagged: bool = False,
) -> Path:
    """Write a scenario's pretrained encoder as a folder that transformers' VisualBertModel loads.

    With `fine_tuned`, it is the encoder of the scenario's first classifier. Runs flagged as collapsed or
    diverged are skipped unless `allow_flagged` is set.
    """
    from radpair.runs.folder import OutputFolder
    from radpair.studies.pretext.export import export_encoder

    export_encoder(
        OutputFolder.existing(as_path(folder)), as_path(out), scenario, variant, fine_tuned, allow_flagged
    )
    return as_path(out)
