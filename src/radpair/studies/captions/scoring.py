"""Scores a submission of captions as the contest does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radpair.core.errors import RadpairError, counted
from radpair.core.progress import note
from radpair.core.settings import build, flatten, keys_of
from radpair.datasets.loose_images import loose_images
from radpair.datasets.submission_check import (
    Scored,
    check_gold_argument,
    id_matcher,
    listed,
    read_gold,
    read_submission,
)
from radpair.datasets.submissions import CAPTION
from radpair.metrics.captions.settings import MetricSettings
from radpair.metrics.captions.suite import measure

if TYPE_CHECKING:
    from radpair.core.device import Compute

COLUMN = CAPTION

_MOST_NAMED = 20


def score_submission(predicted: Path, gold: Path, images: Path | None, settings: Mapping[str, Any]) -> Scored:
    """`settings` are those of the metrics, and device, precision and threads."""
    settings = flatten(settings)
    if not settings.keys() <= set(keys_of(MetricSettings)):
        _compute(settings)  # refuses a wrong one now; otherwise torch is imported only for a model
    chosen = build(MetricSettings, {key: settings[key] for key in keys_of(MetricSettings) if key in settings})
    chosen.check_metric_settings({})
    check_gold_argument(gold)
    true = read_gold(gold, COLUMN)
    ids = list(true.index)
    if empty := int((true == "").sum()):
        note(f"{gold} has no caption for {counted(empty, 'id')}. As in the contest, those are scored too.")
    found = read_submission(predicted, COLUMN, ids)
    if found.flaws:
        note(f"The contest would refuse {predicted}. Its flaws change no score:\n{listed(found.flaws)}")
    systems = {"submission": [found.values[key] for key in ids]}
    with _image_paths(images if "clipscore" in chosen.metrics else None, ids) as paths:
        measured = measure(systems, list(true), paths, chosen, lambda: _compute(settings))
    scores = {"images": len(ids)} | measured.summary("submission", groups=ids)
    return Scored(scores | {"contest_accepts": not found.flaws}, found.flaws)


def _compute(settings: Mapping[str, Any]) -> Compute:
    from radpair.core.device import Compute, ComputeSettings

    class Settings(MetricSettings, ComputeSettings):
        pass

    return Compute.choose(build(Settings, settings))


@contextmanager
def _image_paths(source: Path | None, ids: Sequence[str]) -> Iterator[list[str] | None]:
    if source is None:
        yield None
        return
    with loose_images(source) as images:
        paths = {image.id: image.path for image in images}
        names = list(map(id_matcher(list(paths)), ids))
        lacking = [key for key, name in zip(ids, names, strict=True) if name is None]
        if len(lacking) == len(ids):
            raise RadpairError(
                f'{source} has no image for any id, such as "{ids[0]}". It has "{images[0].id}".\n'
                "Give the images of the gold file, each named after its id."
            )
        if lacking:
            named = ", ".join(lacking[:_MOST_NAMED]) + ", ..." * (len(lacking) > _MOST_NAMED)
            note(f"CLIPScore leaves out {counted(len(lacking), 'id')} with no image in {source}: {named}")
        yield [paths[name] if name else "" for name in names]
