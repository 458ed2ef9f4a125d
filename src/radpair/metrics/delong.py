"""DeLong's test of two models' AUCs on the same cases, in Obuchowski's (1997) form for clustered cases."""

import numpy as np
from numpy.typing import NDArray

from radpair.metrics.inference import Inference, from_t


def delong(
    truth: NDArray[np.bool_], a: NDArray[np.float64], b: NDArray[np.float64], groups: NDArray[np.intp]
) -> Inference:
    """The AUC of `a` less that of `b`. With one case to a group, it is exactly DeLong's."""
    if truth.all() or not truth.any():
        return Inference(np.nan)
    gains = _placements(truth, a) - _placements(truth, b)
    difference = float(gains[truth].mean())
    with_positive, with_negative, total = (len(np.unique(g)) for g in (groups[truth], groups[~truth], groups))
    if min(with_positive, with_negative) < 2:
        return Inference(difference)
    positive, negative = (
        np.bincount(groups, (gains - difference) * cases) / cases.sum() for cases in (truth, ~truth)
    )
    variance = (
        positive @ positive * with_positive / (with_positive - 1)
        + negative @ negative * with_negative / (with_negative - 1)
        + 2 * positive @ negative * total / (total - 1)
    )
    return from_t(difference, np.sqrt(max(variance, 0)), np.inf).clip_interval(-1, 1)


def _placements(truth: NDArray[np.bool_], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each case, the share of the other class that it is rightly ordered against. A tie counts half."""
    shares = np.empty(len(truth))
    for cases, signed in ((truth, scores), (~truth, -scores)):
        others = np.sort(signed[~cases])
        below, up_to = others.searchsorted(signed[cases]), others.searchsorted(signed[cases], "right")
        shares[cases] = (below + up_to) / (2 * len(others))
    return shares
