"""Finds the images that are one picture, also where it was saved at another size, quality or contrast.

Radiographs of different people have much the same outline, so the comparison gives every frequency an equal
say and fine detail decides. Only images whose coarse frequencies share their signs are compared at all,
which keeps the time near linear.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.sparse.csgraph import connected_components

from radpair.core.hashing import hash_bytes
from radpair.core.memo import Memo
from radpair.core.seeds import stream
from radpair.datasets.pairs import Pairs
from radpair.images.thumbnails import SIDE, as_pixels

VERSION = 1  # raise it whenever other images would count as copies, since they are cached
MIN_LIKENESS = 0.9

_NOISE = 2.5  # grey levels: a frequency weaker than this is mostly rounding
_COARSE = 16  # frequencies each way whose signs make the hash
_MOST_FLIPPED = 48  # of those 256 signs
_TABLES, _BITS = 64, 20
_NEIGHBOURS = 32  # compared within one bucket; a chain of them joins a larger crowd of copies
_AT_ONCE = 4096


def with_pictures(pairs: Pairs) -> Pairs:
    return pairs.with_columns(picture=number_pictures([pairs])[0])


def number_pictures(sets: Sequence[Pairs]) -> list[NDArray[np.intp]]:
    """For each set, a number per row that copies share. Images that were not opened are the same or not."""
    key = next(name for name in ("thumbnail", "digest", "image") if all(name in p.table for p in sets))
    values = pd.concat([pairs.table[key].astype(object) for pairs in sets], ignore_index=True)
    numbers, distinct = pd.factorize(values.where(values != "", values.index))  # no name, no copy
    if key == "thumbnail":
        joined = Memo(f"copies-in-{len(sets)}", sets[0].source).get(
            [VERSION, hash_bytes(*distinct)], lambda: pd.DataFrame({"picture": _join_alike(list(distinct))})
        )
        numbers = joined["picture"].to_numpy()[numbers]
    return np.split(numbers, np.cumsum([len(pairs) for pairs in sets])[:-1])


def detail(thumbnails: Sequence[bytes]) -> NDArray[np.float32]:
    """A unit vector per image. The dot product of two is their likeness."""
    pixels = as_pixels(thumbnails)
    spectrum = fft.dctn(pixels - pixels.mean((1, 2), keepdims=True), axes=(1, 2), norm="ortho")
    levelled = (spectrum * np.abs(spectrum) / (spectrum**2 + _NOISE**2)).reshape(len(pixels), -1)
    return levelled / np.maximum(np.linalg.norm(levelled, axis=1, keepdims=True), 1)


def _join_alike(thumbnails: list[bytes]) -> NDArray[np.intp]:
    vectors = np.empty((len(thumbnails), SIDE * SIDE), np.float16)
    for start in range(0, len(thumbnails), _AT_ONCE):
        vectors[start : start + _AT_ONCE] = detail(thumbnails[start : start + _AT_ONCE])
    coarse = (vectors.reshape(-1, SIDE, SIDE)[:, :_COARSE, :_COARSE]).reshape(len(vectors), -1)
    signs = coarse > coarse.max(axis=1, keepdims=True) / 2  # so that an absent frequency has a steady sign
    candidates = _candidates(signs)
    likeness = np.empty(len(candidates))
    for start in range(0, len(candidates), _AT_ONCE):
        first, second = vectors[candidates[start : start + _AT_ONCE].T].astype(np.float32)
        likeness[start : start + _AT_ONCE] = np.einsum("ij,ij->i", first, second)
    alike = candidates[likeness >= MIN_LIKENESS]
    links = sparse.coo_array((np.ones(len(alike)), tuple(alike.T)), shape=(len(vectors), len(vectors)))
    return connected_components(links, directed=False)[1]


def _candidates(signs: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Pairs of rows that agree on every sign of some random choice, and on most of the rest."""
    count = len(signs)
    hashes = np.packbits(signs, axis=1).view(np.uint64)
    rng = stream(0, "copies")
    found = np.empty(0, np.intp)
    for _ in range(_TABLES):
        keys = signs[:, rng.choice(signs.shape[1], _BITS, replace=False)] @ (1 << np.arange(_BITS))
        order = np.argsort(keys, kind="stable")
        keys, at, near = keys[order], np.arange(count), [found]
        for gap in range(1, _NEIGHBOURS + 1):
            at = at[at + gap < count]
            at = at[keys[at] == keys[at + gap]]
            first, second = order[at], order[at + gap]
            close = np.bitwise_count(hashes[first] ^ hashes[second]).sum(axis=1) <= _MOST_FLIPPED
            near.append(first[close] * count + second[close])
        found = np.unique(np.concatenate(near))
    return np.stack(np.divmod(found, count), axis=1)
