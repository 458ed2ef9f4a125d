"""Recognises DICOM files, whatever they are called, and reads their headers."""

import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_INFLATED_BYTES = 500 * 10**6

_DEFLATED = b"1.2.840.10008.1.2.1.99"

# Scanners break the standard in many harmless ways, and pydicom's warnings quote patients' data.
warnings.filterwarnings("ignore", module="pydicom")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    # Older files have no preamble, and begin with an element of group 2 or 8.
    return start[128:] == b"DICM" or (start[:2] in {b"\2\0", b"\10\0"} and start[3:4] == b"\0")


def read_header(path: Path) -> Dataset:
    import pydicom

    _check_inflation(path)
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _check_inflation(path: Path) -> None:
    """pydicom inflates the whole of a deflated file, even for its header."""
    with path.open("rb") as file:
        start = file.read(1024)
        if _DEFLATED in start:
            file.seek(144 + int.from_bytes(start[140:144], "little"))  # past the file meta group
            inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
            while chunk := file.read(2**14):
                if (size := size + len(inflater.decompress(chunk))) > MAX_INFLATED_BYTES:
                    raise ValueError(f"it inflates to over {MAX_INFLATED_BYTES / 1e6:.0f} MB")


def patient_of(image: str) -> str:
    """The header's PatientID, or "" if there is none."""
    try:
        return str(read_header(Path(image)).get("PatientID") or "").strip() if is_dicom(Path(image)) else ""
    except Exception:  # a damaged file fails in many ways
        return ""
