"""How an output directory or a model treats text that is not attested in several patients."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

SETTING = "allow_patient_text"
FILTERED_WARNING = (
    f"This caption model was trained before {SETTING} existed, so its files and weights can hold a single "
    "patient's text. It no longer copies such a caption. To get a model to share, train with a new --out."
)


class TextPolicy(StrEnum):
    ATTESTED = "attested"  # the default: such text is neither stored nor written
    ALLOWED = "allowed"  # with allow_patient_text
    FILTERED = "filtered"  # trained before that setting existed: such text is stored, but not copied


def predates_setting(manifest: Mapping[str, Any]) -> bool:
    """Such a directory continues without the setting in its recipe, so its runs keep their identities."""
    return bool(manifest) and SETTING not in manifest["recipe"]


def choose_policy(manifest: Mapping[str, Any], allow_patient_text: bool) -> TextPolicy:
    """`manifest` is empty for a new output directory."""
    if allow_patient_text:
        return TextPolicy.ALLOWED
    return TextPolicy.FILTERED if predates_setting(manifest) else TextPolicy.ATTESTED
