"""How a picture becomes the square that a whole-image model reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radpair.images.decode import read_picture, read_pixels

_CLIP_LIMIT, _TILES = 2.0, (8, 8)
_LONGEST = 8  # times the short side; the rest of a sliver would cost memory, only to be cropped


@dataclass(frozen=True)
class Preparation:
    """`whole` and `clahe` squeeze all of the picture into the square. `centre` crops it, as CLIP does."""

    kind: Literal["whole", "clahe", "centre"]
    side: int

    def read(self, path: Path) -> NDArray[np.uint8]:
        """Side x side x RGB."""
        if self.kind == "centre":
            return _centre(read_picture(path, self.side), self.side)
        pixels = read_pixels(path, self.side)
        return _equalised(pixels) if self.kind == "clahe" else pixels


def _equalised(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """CLAHE on the brightness alone, so that colour, as in a Doppler image, keeps its hue."""
    import cv2

    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    planes[..., 0] = cv2.createCLAHE(_CLIP_LIMIT, _TILES).apply(planes[..., 0])
    return np.asarray(cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB), np.uint8)


def _centre(picture: Image.Image, side: int) -> NDArray[np.uint8]:
    short = min(picture.size)
    picture = _cropped(picture, *(min(length, _LONGEST * short) for length in picture.size))
    width, height = (side * length // short for length in picture.size)
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(_cropped(resized, side, side).convert("RGB"))


def _cropped(picture: Image.Image, width: int, height: int) -> Image.Image:
    left, top = (picture.width - width) // 2, (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))
