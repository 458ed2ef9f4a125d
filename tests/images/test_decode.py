import cv2
import numpy as np
import pytest
from PIL import Image

from radpair.images.decode import read_picture, read_pixels
from radpair.images.limits import MAX_PIXELS, UnreadableImage

PICTURE = (np.add.outer(np.arange(64) * 3, np.arange(64)) * 255 / 252).round().astype(np.uint8)


def rotated_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Image.fromarray(np.rot90(PICTURE)).save(path, "JPEG", quality=98, exif=exif)


SAVERS = {
    "png named jpg": lambda path: Image.fromarray(PICTURE).save(path, "PNG"),
    "rgba": lambda path: Image.fromarray(PICTURE).convert("RGBA").save(path, "PNG"),
    "palette": lambda path: Image.fromarray(PICTURE).convert("P").save(path, "PNG"),
    "cmyk": lambda path: Image.fromarray(PICTURE).convert("CMYK").save(path, "JPEG", quality=98),
    "12 of 16 bits": lambda path: Image.fromarray(PICTURE.astype(np.uint16) * 16).save(path, "PNG"),
    "float tiff": lambda path: Image.fromarray(PICTURE.astype(np.float32) - 99).save(path, "TIFF"),
    "rotated": rotated_by_exif,
    "any range of 16 bits": lambda path: Image.fromarray(PICTURE.astype(np.uint16) * 11 + 70).save(
        path, "TIFF"
    ),
    "white is zero": lambda path: Image.fromarray(65535 - PICTURE.astype(np.uint16) * 257).save(
        path, "TIFF", tiffinfo={262: 0}
    ),
    "grey with alpha": lambda path: Image.fromarray(PICTURE).convert("LA").save(path, "PNG"),
    **{
        f"12-bit colour {kind}": lambda path, kind=kind: path.write_bytes(
            cv2.imencode(kind, np.dstack([PICTURE.astype(np.uint16) * 16] * 3))[1]
        )
        for kind in (".png", ".tif", ".ppm")
    },
    **{
        kind: lambda path, kind=kind: Image.fromarray(PICTURE).save(path, kind, lossless=True)
        for kind in ("BMP", "GIF", "WEBP", "JPEG2000", "PPM")
    },
}


@pytest.mark.parametrize("form", SAVERS)
def test_one_picture_gives_the_same_pixels_in_any_form(tmp_path, form):
    SAVERS[form](tmp_path / "x.jpg")
    pixels = read_pixels(tmp_path / "x.jpg", 64)
    assert pixels.shape == (64, 64, 3)
    assert np.abs(pixels.astype(int) - PICTURE[..., None]).max() <= 2


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_an_oblong_rotated_tiff(tmp_path, kind):
    Image.fromarray(np.rot90(PICTURE[:40]).astype(kind)).save(tmp_path / "x.tif", tiffinfo={274: 6})
    assert (np.asarray(read_picture(tmp_path / "x.tif", 1)) == PICTURE[:40]).all()


@pytest.mark.parametrize("factor", [1, 4, 16, 256, 257, 1023 / 255, 4095 / 255, 1 / 255])
def test_a_dull_picture_that_was_only_widened_is_not_stretched(tmp_path, factor):
    dull = PICTURE // 2 + 40
    wide = dull * float(factor)
    Image.fromarray(wide.astype(np.uint16 if factor >= 1 else np.float32)).save(tmp_path / "x.tif")
    assert (read_pixels(tmp_path / "x.tif", 64)[..., 0] == dull).all()


@pytest.mark.parametrize(("keep", "cause"), [(0, "not a JPEG"), (500, "truncated")])
def test_a_damaged_file_is_unreadable(tmp_path, keep, cause):
    path = tmp_path / "x.jpg"
    Image.fromarray(PICTURE).save(path, quality=98)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UnreadableImage, match=cause):
        read_pixels(path, 1)


def test_an_oversized_image_is_refused(tmp_path):
    Image.new("1", (10_000, MAX_PIXELS // 9_000)).save(tmp_path / "x.png")
    with pytest.raises(UnreadableImage, match="over 80,000,000 pixels"):
        read_pixels(tmp_path / "x.png", 64)
