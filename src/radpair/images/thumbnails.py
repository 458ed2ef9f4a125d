"""Opens every image once, and keeps a small grey copy by which to compare it with the others."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radpair.datasets.pairs import Pairs
from radpair.images.decode import read_picture
from radpair.images.file_facts import FileFacts, exclude_unreadable

SIDE = 32

_KIND = "thumbnails"


def read_thumbnails(source: Path, paths: Iterable[str]) -> tuple[dict[str, bytes], dict[str, str]]:
    """By path, and why each of the other files has none."""
    return FileFacts(_KIND, source, paths).complete("Opening images", _thumbnail)


def never_opened(pairs: Pairs) -> int:
    paths = pairs.table["image"].unique().tolist()
    return len(paths) - len(FileFacts(_KIND, pairs.source, paths).remembered())


def with_thumbnails(pairs: Pairs) -> Pairs:
    """Leaves out the pairs whose image cannot be read."""
    thumbnails, causes = read_thumbnails(pairs.source, pairs.table["image"].tolist())
    pairs = exclude_unreadable(pairs, causes)
    return pairs.with_columns(thumbnail=[thumbnails[path] for path in pairs.table["image"].tolist()])


def as_pixels(thumbnails: Iterable[bytes]) -> NDArray[np.float32]:
    return np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, SIDE, SIDE).astype(np.float32)


def _thumbnail(path: Path) -> bytes:
    # Several source pixels to each of its own, or a JPEG's would differ from the same picture's in a PNG.
    return read_picture(path, 4 * SIDE).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC).tobytes()
