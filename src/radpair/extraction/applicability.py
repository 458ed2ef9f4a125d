"""Rejects a features.* setting that the chosen extractor would not use."""

from collections.abc import Mapping
from typing import Any

from radpair.core.settings import find_changed_settings, reject_setting
from radpair.extraction.settings import EXTRACTORS, FeatureSettings

_PLUGIN = "a plug-in"
# FeatureSettings itself checks features.files.
_EXTRACTORS_BY_SETTING = {
    "backbone": ("grid", "maskrcnn", "detr"),
    "pixels": ("grid", "maskrcnn", "detr", _PLUGIN),
    "grid_size": ("grid",),
    "size_order": ("tsv",),
}


def check_feature_settings(settings: FeatureSettings, stored_settings: Mapping[str, Any]) -> None:
    """Raise if a setting has a non-default value and `settings.extractor` does not use it.

    A value in `stored_settings`, an output directory's settings, is accepted so that its runs can continue.
    """
    extractor = settings.extractor if settings.extractor in EXTRACTORS else _PLUGIN
    changed_settings = find_changed_settings(settings, stored_settings.get("features", {}))
    for name, extractors in _EXTRACTORS_BY_SETTING.items():
        if name in changed_settings and extractor not in extractors:
            remedy = f"Remove it, or choose an extractor that uses it: {', '.join(extractors)}."
            reject_setting(
                f"features.{name}", changed_settings[name], f"features.extractor={settings.extractor}", remedy
            )
