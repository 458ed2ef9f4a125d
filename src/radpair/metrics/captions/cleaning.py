"""What the contest does to a caption before it scores it."""

import re
import string
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_DIGITS = re.compile(r"\d+")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


def clean(caption: str) -> str:
    """Punctuation goes last and leaves no space, so "2.5" becomes "numbernumber"."""
    return _DIGITS.sub("number", caption.lower()).translate(_WITHOUT_PUNCTUATION)


def both_empty(predicted: Sequence[str], true: Sequence[str]) -> NDArray[np.bool_]:
    """The contest gives such a pair a BERTScore and a ROUGE of 1. It looks before it cleans."""
    return np.array([not (guess or truth) for guess, truth in zip(predicted, true, strict=True)], dtype=bool)
