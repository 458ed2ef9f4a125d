"""Reads data as a study would, and describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from radpair.core.errors import RadpairError, did_you_mean, first_line
from radpair.core.progress import note
from radpair.core.settings import Section, build, flatten, keys_of
from radpair.datasets import contest
from radpair.datasets.applicability import check_data_settings
from radpair.datasets.pairs import Pairs
from radpair.datasets.reading import also_holds_contest, name_sets, read_pairs
from radpair.datasets.request import DataSettings
from radpair.datasets.splits import SPLITS, SplitSettings, check_patients, split_pairs
from radpair.images.copies import with_pictures
from radpair.images.file_facts import with_digests
from radpair.images.frontal import choose_frontal
from radpair.images.thumbnails import with_thumbnails
from radpair.models.tokenizer import TextSettings, Tokenizer
from radpair.studies.inspection.audit import WHOLE, audit
from radpair.studies.inspection.findings import Audit, Counts, Inspection
from radpair.studies.inspection.samples import Samples, samples_of
from radpair.studies.inspection.words import describe_text, spread_of


class InspectionSettings(Section):
    """Those of a study's settings that bear on its data."""

    data: DataSettings = DataSettings()
    split: SplitSettings
    model: TextSettings

    @classmethod
    def of(cls, recipe: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        known = set(keys_of(cls))
        for key in flatten(changes):
            if key not in known and not key.startswith(("data.", "split.")):
                raise RadpairError(
                    f'inspect does not take the setting "{key}". {did_you_mean(key, known)}\n'
                    "It takes data.*, split.*, model.start, model.tokenizer and model.max_tokens."
                )
        bearing = {key: v for key, v in recipe.items() if key in known or key.startswith(("data.", "split."))}
        for key, value in bearing.items():
            if key.startswith("model.") and isinstance(value, list):
                bearing[key] = value[0] if value else ""  # the first of a sweep
        return build(cls, bearing | flatten(changes))


def inspect_data(
    data: Path,
    external: Sequence[Path],
    columns: Mapping[str, str],
    settings: InspectionSettings,
    text_only: bool,
) -> tuple[Inspection, Samples]:
    read = partial(read_pairs, columns=columns, settings=settings.data, need_images=not text_only)

    def open_images(pairs: Pairs) -> Pairs:
        return with_pictures(pairs if text_only else with_digests(with_thumbnails(choose_frontal(pairs))))

    pairs = read(data)
    sets = {
        name: read(p, external=True) for name, p in zip(name_sets(external, WHOLE), external, strict=True)
    }
    check_data_settings(settings.data, [pairs, *sets.values()], {})
    pairs, sets = open_images(pairs), {name: open_images(other) for name, other in sets.items()}
    describe = partial(_describe, tokenizer=_tokenizer(settings.model), limit=settings.model.max_tokens)

    planned, problem = _as_a_study_splits(pairs, settings.split)
    found = replace(
        # A given split is audited as it was given, before the study leaves its copies out.
        describe(planned, audit(pairs if pairs.given_splits else planned, sets)),
        split_problem=problem,
        external={name: describe(other, audit(other, {})) for name, other in sets.items()},
    )
    samples = samples_of(pairs, sets, found, with_images=not text_only)
    if also_holds_contest(data):
        try:
            pairs = open_images(read(data, contest=True))
            beside = describe(pairs, audit(pairs, {}))
            found = replace(found, contest=beside)
            samples = replace(samples, contest=samples_of(pairs, {}, beside, with_images=not text_only))
        except RadpairError as error:
            note(f"The ROCOv2 or ImageCLEF files beside the table cannot be read:\n{error}")
    return found, samples


def _tokenizer(settings: TextSettings) -> Tokenizer | None:
    try:
        return Tokenizer(settings.tokenizer or settings.start)
    except RadpairError as error:
        note(f"Tokens are not counted. {first_line(error)}.\nUse --set model.tokenizer=FOLDER.")
        return None


def _as_a_study_splits(pairs: Pairs, settings: SplitSettings) -> tuple[Pairs, str | None]:
    try:
        if pairs.layout == contest.LAYOUT:  # shown in the contest's own splits
            check_patients(pairs)
            return pairs, None
        return split_pairs(pairs, settings), None
    except RadpairError as error:
        return pairs, str(error)


def _describe(pairs: Pairs, audited: Audit, tokenizer: Tokenizer | None, limit: int) -> Inspection:
    parts = {name: pairs.select(pairs.table["split"] == name) for name in ("train", *SPLITS)}
    return Inspection(
        len(pairs),
        pairs.patients,
        pairs.positives,
        excluded=pairs.excluded,
        rows=len(pairs) + sum(pairs.excluded.values()),
        layout=pairs.layout,
        synthetic=pairs.synthetic,
        remarks=pairs.remarks,
        label_names={code: name for code, name in pairs.label_names.items() if code in pairs.labels},
        labels_per_image=spread_of(pairs.labels.to_numpy().sum(axis=1)),
        splits={name: Counts(len(p), p.patients, p.positives) for name, p in parts.items() if len(p)},
        split_problem=None,
        text=describe_text(pairs, tokenizer, limit),
        audit=audited,
    )
