"""The one path from an image file to pixels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from radpair.core.errors import first_line
from radpair.datasets.dicom_files import is_dicom
from radpair.images.depth import to_8_bits
from radpair.images.limits import UnreadableImage, check_size

VERSION = 1  # raise it whenever a file would give other pixels

# Pillow knows more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
_DEEP_MODES = ("I", "F")
_TIFF_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # check_size is stricter


def read_pixels(path: Path, side: int) -> NDArray[np.uint8]:
    """The whole picture, upright and resized to a square: side x side x RGB."""
    return np.asarray(read_picture(path, side).resize((side, side), Image.Resampling.BICUBIC).convert("RGB"))


def read_picture(path: Path, at_least: int) -> Image.Image:
    """Upright, in 8-bit grey or RGB. A large JPEG decodes several times faster at a smaller scale, so it may
    come as small as `at_least` pixels a side."""
    try:
        if is_dicom(path):
            from radpair.images import dicom, dicom_worker  # slow to import

            decode = dicom_worker.decode_apart if dicom.is_compressed(path) else dicom.decode_dicom
            return Image.fromarray(decode(path))
        # Given a path, Pillow maps an uncompressed TIFF, and scrambles one that is tagged as rotated.
        with path.open("rb") as stream, Image.open(stream, formats=_FORMATS) as file:
            check_size(*file.size)
            file.draft(None, (at_least, at_least))
            return _in_8_bits(file, path)
    except UnidentifiedImageError as error:
        raise UnreadableImage("it is not a JPEG, PNG, TIFF, DICOM or other format that is read") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UnreadableImage(first_line(error)) from error


def _in_8_bits(file: ImageFile.ImageFile, path: Path) -> Image.Image:
    if _has_deep_colour(file):
        return Image.fromarray(to_8_bits(_deep_colour(path)))
    inverted = getattr(file, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO
    picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith(_DEEP_MODES):  # Pillow would clip these to white, and not invert them
        grey = to_8_bits(np.asarray(picture))
        return Image.fromarray(255 - grey if inverted else grey)
    if picture.mode == "P":
        picture = picture.convert("RGBA")  # straight to RGB, Pillow warns about transparent palettes
    return picture if picture.mode in {"L", "RGB"} else picture.convert("RGB")


def _has_deep_colour(file: ImageFile.ImageFile) -> bool:
    """Pillow tells only through the arguments of its decoder."""
    if not file.mode.startswith("RGB") or file.format not in {"PNG", "TIFF", "PPM"}:
        return False
    arguments: Any = file.tile[0].args
    return ";16" in str(arguments) or (file.tile[0].codec_name == "ppm" and arguments[-1] > 255)


def _deep_colour(path: Path) -> NDArray[np.generic]:
    """Pillow keeps only the upper byte of 16-bit colour, which leaves a 12-bit picture nearly black."""
    import cv2

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if values is None:
        raise UnreadableImage("its 16-bit colour data is damaged")
    return values[..., ::-1]
