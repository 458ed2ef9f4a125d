"""Using a trained model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import radpair
from radpair.cli import output
from radpair.cli.options import Columns, OptionalSubmission, Plugins, Results, Settings, Variant
from radpair.cli.words import parse_columns, parse_settings

AllowFlagged = Annotated[
    bool, Option("--allow-flagged", help="Do not skip runs that are flagged as collapsed or diverged.")
]


def predict(
    model: Annotated[
        Path,
        Argument(
            metavar="DIR", help="The --out folder of study, concepts or captions, or the model folder in it."
        ),
    ],
    data: Annotated[
        Path,
        Argument(
            metavar="INPUT",
            help="An image, or a directory or zip of images. For a study, also a table or a data set.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The file to write. A submission can be a .zip.")],
    submission: OptionalSubmission = None,
    scenario: Annotated[
        str | None,
        Option(metavar="NAME", help="The study's scenario to use. By default, the best on validation."),
    ] = None,
    variant: Variant = None,
    allow_flagged: AllowFlagged = False,
    all_labels: Annotated[
        bool, Option("--all-labels", help="Also predict labels that had one class in fine-tuning.")
    ] = False,
    settings: Settings = None,
    columns: Columns = None,
    plugins: Plugins = None,
) -> None:
    """Apply a trained model to new data.

    A study's classifier gives each label's probability; without texts, the image-only one is used. A model
    of concepts or captions writes a submission, and takes only --out, --submission and --set. The settings
    include device, precision and threads, as in --set device=cpu.
    """
    done = radpair.predict(
        model,
        data,
        out,
        submission=submission,
        scenario=scenario,
        variant=variant,
        allow_flagged=allow_flagged,
        all_labels=all_labels,
        settings=parse_settings(settings),
        columns=parse_columns(columns),
        plugins=plugins or [],
    )
    output.show_predictions(done, out)


def export(
    folder: Results,
    scenario: Annotated[str, Option(metavar="NAME", help="The study's scenario to use, such as mlm+itm.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="The new folder to write.")],
    variant: Variant = None,
    fine_tuned: Annotated[
        bool, Option("--fine-tuned", help="Take the encoder after fine-tuning, not before.")
    ] = False,
    allow_flagged: AllowFlagged = False,
) -> None:
    """Save a study's encoder for transformers' VisualBertModel."""
    exported = radpair.export(
        folder, out, scenario=scenario, variant=variant, fine_tuned=fine_tuned, allow_flagged=allow_flagged
    )
    output.show_export(exported)
