from pathlib import Path

import gdcm
import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_modality_lut, apply_windowing
from support import dicom

from radpair.images.decode import read_picture
from radpair.images.limits import UnreadableImage

PICTURE = (np.add.outer(np.arange(48) * 3, np.arange(64)) * 255 / 204).round().astype(np.uint8)
DEEP = (PICTURE * (4095 / 255)).round().astype(np.uint16)


def item(**elements):
    data = Dataset()
    data.update(elements)
    return [data]


def lut(values, first, bits):
    [data] = item(LUTDescriptor=[len(values), first, bits])
    data["LUTDescriptor"].VR = "US"
    data.add_new("LUTData", "OW", values.astype("<u2").tobytes())
    return [data]


def deep(pixels=DEEP, photometric="MONOCHROME2", **elements):
    return dicom(pixels, photometric, 12, **elements)


def palette():
    data = dicom(255 - PICTURE, "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        data.add_new(
            f"{colour}PaletteColorLookupTableData", "OW", (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
        )
    return data


def padded():
    pixels = PICTURE.astype(np.int16) * 5 - 1000
    pixels[0, 0], pixels[0, 1] = -3000, -1000
    data = dicom(pixels)
    data.add_new("PixelPaddingValue", "SS", -3000)
    return data


SOFT_TISSUE = {"WindowCenter": [128, 900], "WindowWidth": [256, 30]}
FORMS = {
    "8 bits": lambda: dicom(PICTURE),
    "12 bits": deep,
    "monochrome1": lambda: deep(4095 - DEEP, "MONOCHROME1"),
    "monochrome1 with a window": lambda: deep(
        4095 - DEEP, "MONOCHROME1", WindowCenter=2048, WindowWidth=4096
    ),
    "rescale and two windows": lambda: deep(
        PICTURE.astype(np.uint16) * 2 + 2048, RescaleSlope=0.5, RescaleIntercept=-1024, **SOFT_TISSUE
    ),
    "an empty window": lambda: deep(WindowCenter=None, WindowWidth=None),
    "an empty rescale": lambda: deep(RescaleSlope=None, RescaleIntercept=None),
    "a negative slope": lambda: deep(4095 - DEEP, RescaleSlope=-1, RescaleIntercept=0),
    "voi table of 8 bits": lambda: deep(4095 - DEEP, VOILUTSequence=lut(np.arange(4096)[::-1] // 16, 0, 8)),
    "voi table that overstates its bits": lambda: deep(VOILUTSequence=lut(np.arange(4096), 0, 16)),
    "modality table": lambda: deep(4095 - DEEP, ModalityLUTSequence=lut(np.arange(4096)[::-1], 0, 16)),
    "frames": lambda: deep(np.stack([DEEP, DEEP * 0, DEEP * 0])),
    "functional groups": lambda: deep(
        np.stack([PICTURE.astype(np.uint16) * 2] * 2),
        SharedFunctionalGroupsSequence=item(
            PixelValueTransformationSequence=item(RescaleSlope=0.5, RescaleIntercept=0),
            FrameVOILUTSequence=item(**SOFT_TISSUE),
        ),
    ),
    "rgb": lambda: dicom(np.dstack([PICTURE] * 3), "RGB"),
    "ybr": lambda: dicom(np.dstack([PICTURE, PICTURE * 0 + 128, PICTURE * 0 + 128]), "YBR_FULL"),
    "palette": palette,
    "padding": padded,
}


def shown(path):
    return np.asarray(read_picture(path, 1).convert("L")).astype(int)


def saved(data, path):
    data.save_as(path, enforce_file_format=True)
    return path


def compressed(path, syntax):
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    return path


@pytest.mark.parametrize("form", FORMS)
def test_one_picture_gives_the_same_pixels_in_any_form(tmp_path, form):
    assert np.abs(shown(saved(FORMS[form](), tmp_path / "1.2.840.7")) - PICTURE).max() <= 1


def test_a_dull_picture_keeps_its_greys_when_inverted_or_signed(tmp_path):
    dull = PICTURE.astype(np.int16) // 2 + 40
    for data in (deep((4095 - 16 * dull).astype(np.uint16), "MONOCHROME1"), deep(16 * dull - 2048)):
        assert (shown(saved(data, tmp_path / "x")) == dull).all()


SYNTAXES = [
    uid.JPEGBaseline8Bit,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
]


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_compressed_files(tmp_path, syntax):
    data = dicom(PICTURE) if syntax == uid.JPEGBaseline8Bit else deep()
    path = compressed(saved(data, tmp_path / "x.dcm"), syntax)
    assert np.abs(shown(path) - PICTURE).max() <= 1
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(UnreadableImage):
        shown(path)


def test_twelve_bit_jpeg():
    """pydicom ships one bone scan in both forms."""
    jpeg, jpeg_2000 = (shown(Path(get_testdata_file(name))) for name in ("JPGExtended.dcm", "JPEG2000.dcm"))
    assert np.corrcoef(jpeg.ravel(), jpeg_2000.ravel())[0, 1] > 0.9


def test_a_file_that_aborts_the_decoder_is_only_unreadable(tmp_path, capfd):
    path = compressed(saved(deep(), tmp_path / "x"), uid.JPEGLosslessSV1)
    whole = path.read_bytes()
    bits = whole.index(b"\xff\xc3") + 4
    path.write_bytes(whole[:bits] + b"\xff" + whole[bits + 1 :])
    with pytest.raises(UnreadableImage, match="its compressed DICOM data is damaged"):
        shown(path)
    path.write_bytes(whole)
    assert (shown(path) == PICTURE).all()
    assert capfd.readouterr() == ("", "")


def test_deflated_and_headerless_files(tmp_path, monkeypatch):
    data = deep()
    data.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert (shown(saved(data, tmp_path / "a")) == PICTURE).all()
    monkeypatch.setattr("radpair.datasets.dicom_files.MAX_INFLATED_BYTES", 1000)
    with pytest.raises(UnreadableImage, match="inflates to over"):
        shown(tmp_path / "a")
    del data.file_meta
    data.save_as(tmp_path / "b", implicit_vr=True)
    assert (shown(tmp_path / "b") == PICTURE).all()


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(tmp_path, function):
    data = deep(
        RescaleSlope=1, RescaleIntercept=-1024, WindowCenter=40, WindowWidth=400, VOILUTFunction=function
    )
    expected = (apply_windowing(apply_modality_lut(DEEP, data), data) + 1024) * 255 / 4095
    assert np.abs(shown(saved(data, tmp_path / "x")) - expected).max() <= 0.501


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ({"Rows": 60_000, "Columns": 60_000}, "over 80,000,000"),
        ({"Rows": None}, "no picture"),
        ({"Rows": 99}, "damaged"),
    ],
)
def test_bad_files_are_unreadable(tmp_path, elements, cause):
    with pytest.raises(UnreadableImage, match=cause):
        shown(saved(deep(**elements), tmp_path / "x"))
