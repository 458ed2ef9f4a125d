"""Chooses each report's frontal image, where nothing says which it is.

The first file is usually the frontal one. A linear classifier fitted to that order learns what a frontal
chest looks like, and outvotes the order's mistakes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radpair.datasets.pairs import Pairs
from radpair.images.thumbnails import SIDE, as_pixels, read_thumbnails

MIN_REPORTS = 50  # with fewer, the classifier would only repeat the order

_ROUNDS = 3
_CELLS = 16
_RIDGE = 300.0


def choose_frontal(pairs: Pairs) -> Pairs:
    """Sets the image of each row that has several views."""
    undecided = {row: views for row, views in pairs.table.get("views", {}).items() if len(views) > 1}
    if not undecided:
        return pairs
    thumbnails, _ = read_thumbnails(pairs.source, (path for views in undecided.values() for path in views))
    readable = {row: [p for p in views if p in thumbnails] or views[:1] for row, views in undecided.items()}
    chosen = {row: views[0] for row, views in readable.items()}
    choices = {row: views for row, views in readable.items() if len(views) > 1}
    if len(choices) < MIN_REPORTS:
        pairs = pairs.remark(
            "frontal images taken as the first file, with too few to learn from", len(choices)
        )
    else:
        best = frontal_positions([[thumbnails[path] for path in views] for views in choices.values()])
        chosen |= {row: views[position] for (row, views), position in zip(choices.items(), best, strict=True)}
        pairs = pairs.remark("frontal images chosen by the picture", len(choices))
        pairs = pairs.remark("of those, not the first file", sum(map(bool, best)))
    return pairs.with_columns(image=[chosen.get(row, image) for row, image in pairs.table["image"].items()])


def frontal_positions(reports: Sequence[Sequence[bytes]]) -> list[int]:
    """Takes each report's thumbnails in file order."""
    described = [_describe(thumbnails) for thumbnails in reports]
    best = [0] * len(reports)
    for _ in range(_ROUNDS):
        gaps = np.concatenate([f[n] - np.delete(f, n, axis=0) for f, n in zip(described, best, strict=True)])
        weights = np.linalg.solve(gaps.T @ gaps + _RIDGE * np.eye(gaps.shape[1]), gaps.sum(axis=0))
        best = [int(np.argmax(features @ weights)) for features in described]
    return best


def _describe(thumbnails: Sequence[bytes]) -> NDArray[np.float64]:
    """Left and right are folded together, since a lateral view may face either way."""
    pixels = as_pixels(thumbnails).reshape(-1, _CELLS, SIDE // _CELLS, _CELLS, SIDE // _CELLS).mean((2, 4))
    pixels = (pixels - pixels.mean((1, 2), keepdims=True)) / (pixels.std((1, 2), keepdims=True) + 1)
    left, right = pixels[..., : _CELLS // 2], pixels[..., ::-1][..., : _CELLS // 2]
    return (
        np.concatenate([(left + right) / 2, np.abs(left - right)], axis=1)
        .reshape(len(pixels), -1)
        .astype(float)
    )
