"""Rejects a data.* setting that none of a command's data sets would use."""

from collections.abc import Mapping, Sequence
from typing import Any

from radpair.core.settings import find_changed_settings, reject_setting
from radpair.datasets.pairs import Pairs
from radpair.datasets.request import DataSettings

_SCOPES = {
    "uncertain": "training or testing on label columns that can hold -1, in a table or in MIMIC-CXR",
    "official_split": "training on MIMIC-CXR, without --column ignore=split",
}


def check_data_settings(
    settings: DataSettings, data_sets: Sequence[Pairs], stored_settings: Mapping[str, Any]
) -> None:
    """Raise if a setting has a non-default value and the reader of no data set used it.

    A value in `stored_settings`, an output directory's settings, is accepted so that its runs can continue.
    """
    for name, value in find_changed_settings(settings, stored_settings.get("data", {})).items():
        if not any(name in pairs.used_settings for pairs in data_sets):
            sources = " or ".join(f"{pairs.source} ({pairs.layout})" for pairs in data_sets)
            remedy = f"Remove it: it is only for {_SCOPES.get(name, 'MIMIC-CXR')}."
            reject_setting(f"data.{name}", value, sources, remedy)
