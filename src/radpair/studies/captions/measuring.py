"""The metrics' scores of each image, kept in the output folder so that each is computed once."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from radpair.core.device import Compute
from radpair.core.files import write_json
from radpair.core.hashing import hash_value
from radpair.core.memo import stamp
from radpair.metrics.captions.settings import MetricSettings
from radpair.metrics.captions.suite import Measured, mark_substitutes, measure

FORMAT_VERSION = 1  # raise it also whenever a metric gives other scores


def measured(
    folder: Path,
    systems: Mapping[str, Sequence[str]],
    rows: pd.DataFrame,
    settings: MetricSettings,
    compute: Compute,
) -> Measured:
    """`rows` have the columns text, image and digest. A metric that was missing is tried again."""
    true, whole = rows["text"].tolist(), Measured()
    inputs = [
        FORMAT_VERSION,
        hash_value([systems, true, rows["digest"].fillna("").tolist()]),
        compute.precision,
    ]
    for metric in settings.metrics:
        path = folder / "metrics" / f"{metric}.json"
        key = hash_value([inputs, _own_settings(metric, settings)])
        if (parts := _stored(path, key)) is None:
            alone = settings.model_copy(update={"metrics": [metric]})
            with compute.fixed_threads():
                parts = vars(measure(systems, true, rows["image"].tolist(), alone, lambda: compute))
            if not parts["missing"]:
                lists = {
                    metric: {name: scores.tolist() for name, scores in parts["by_image"][metric].items()}
                }
                write_json(path, {"format_version": FORMAT_VERSION, "key": key, **parts, "by_image": lists})
        for field in fields(Measured):
            getattr(whole, field.name).update(parts[field.name])
    return mark_substitutes(whole, settings)


def _own_settings(metric: str, settings: MetricSettings) -> object:
    """The files of a folder that they name count too, since a user can change them."""
    own = settings.model_dump(mode="json").get(metric, {})
    folders = [Path(value).expanduser() for value in own.values() if isinstance(value, str)]
    return [own, [stamp(file) for folder in folders for file in sorted(folder.glob("*")) if file.is_file()]]


def _stored(path: Path, key: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # absent or damaged
        parts = json.loads(path.read_bytes())
        if parts["key"] == key:
            by_system = {name: np.array(scores) for name, scores in parts["by_image"][path.stem].items()}
            return parts | {"by_image": {path.stem: by_system}}
    return None
