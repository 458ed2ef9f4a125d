"""Images without a table: one file, a folder or an archive."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from radpair.core.errors import RadpairError, counted
from radpair.core.files import cache_folder
from radpair.core.progress import note
from radpair.datasets.archives import is_archive, unpack
from radpair.datasets.dicom_files import is_dicom
from radpair.datasets.folders import IMAGE_SUFFIX, counting_order, image_name, is_litter

_NAMED = 3


class LooseImage(NamedTuple):
    id: str
    path: str
    shown: str  # where its user would look for it


@contextmanager
def loose_images(source: Path) -> Iterator[list[LooseImage]]:
    """Yield them in the order of their ids. An archive's files last only as long as the context."""
    if not source.exists():
        raise RadpairError(f"{source} does not exist.\nGive an image, or a folder or zip of images.")
    if is_archive(source):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache_folder()) as scratch:
            unpack(source, folder := Path(scratch, "images"))
            yield _images_in(folder, source)
    elif source.is_dir():
        yield _images_in(source, source)
    else:
        yield [LooseImage(_id_of(source.name), str(source), str(source))]


def _images_in(folder: Path, source: Path) -> list[LooseImage]:
    images: dict[str, LooseImage] = {}
    others = []
    for path in sorted(_files(folder)):
        image = LooseImage(_id_of(path), path, str(source / Path(path).relative_to(folder)))
        if not is_image(Path(path)):
            others.append(image.shown)
        elif (first := images.setdefault(image.id, image)) is not image:
            raise RadpairError(
                f'{first.shown} and {image.shown} would both have the id "{image.id}".\n'
                "Rename or remove one of them."
            )
    if not images:
        raise RadpairError(f"{source} holds no image.\nGive JPEG, PNG, TIFF or DICOM files.")
    if others:
        more = ", ..." * (len(others) > _NAMED)
        note(
            f"Passed over {counted(len(others), 'file')} with neither an image extension nor a DICOM "
            f"header: {', '.join(others[:_NAMED])}{more}"
        )
    return sorted(images.values(), key=lambda image: counting_order(image.id))


def _files(folder: Path) -> Iterator[str]:
    """Broken links too, so that they are reported."""
    walk = os.walk(
        folder, onerror=lambda e: note(f"{e.filename} cannot be opened: {e.strerror}."), followlinks=True
    )
    for parent, folders, files in walk:
        folders[:] = [name for name in folders if not is_litter(name)]
        yield from (str(Path(parent, name)) for name in files if not is_litter(name))


def _id_of(path: str) -> str:
    """A file's name can hold bytes that are not UTF-8, which a table cannot."""
    return os.fsencode(image_name(path)).decode(errors="backslashreplace")


def is_image(path: Path) -> bool:
    with suppress(OSError):  # a file that cannot be opened is reported later, as unreadable
        return bool(IMAGE_SUFFIX.search(path.name)) or (path.name.upper() != "DICOMDIR" and is_dicom(path))
    return True
