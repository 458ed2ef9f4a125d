"""Reads zip and tar archives, within limits, and unpacks them into the cache and nowhere else."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from radpair.core.claims import Claim
from radpair.core.errors import RadpairError, first_line
from radpair.core.files import atomic, cache_folder, remove_partials
from radpair.core.hashing import hash_value
from radpair.core.memo import stamp
from radpair.core.progress import note, progress
from radpair.datasets.folders import is_litter

MAX_MEMBERS = 1_000_000
MAX_IMAGE_BYTES = 10**9
MAX_REPORT_BYTES = 10**6
MAX_GROWTH = 50  # times the archive's size, once past FREE_BYTES
FREE_BYTES = 500 * 10**6
FORMAT_VERSION = 1

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)
_CLASH = (FileExistsError, NotADirectoryError, IsADirectoryError)


class Member(NamedTuple):
    name: str  # a relative path, with /
    size: int
    open: Callable[[], IO[bytes]]  # in a tar archive, valid only until the next member

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tgz", ".tar", ".tar.gz")) and path.is_file()


@contextmanager
def open_archive(path: Path, max_member_bytes: int) -> Iterator[Iterator[Member]]:
    """Yield the archive's plain files. Links, devices and litter are passed over."""
    try:
        if path.suffix.lower() in {".tgz", ".tar", ".gz"}:
            with tarfile.open(path, "r|*") as tar:
                yield _checked(path, _tar_members(tar), max_member_bytes)
        else:
            with zipfile.ZipFile(path) as packed:
                files = (info for info in packed.infolist() if not info.is_dir())
                members = (
                    Member(info.filename, info.file_size, partial(packed.open, info)) for info in files
                )
                # A zip has a table of contents, so all of it is checked before any is read.
                yield iter(list(_checked(path, members, max_member_bytes)))
    except _CLASH as error:
        raise RadpairError(f"{path} has two entries of one name.\nPack it again.") from error
    except _DAMAGE as error:
        raise RadpairError(
            f"{path} is not a whole, readable archive: {first_line(error)}.\nDownload or copy it again."
        ) from error


def unpacked(archive: Path) -> Path:
    """A folder in the cache with the archive's files. It is made once for each state of the archive."""
    archive = archive.resolve()
    home = cache_folder() / f"unpacked-{FORMAT_VERSION}" / hash_value(str(archive))[:16]
    folder = home / hash_value(stamp(archive))[:16]
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Claim(home / ".claim").when_free(f"unpacking {archive}"):
        if not folder.is_dir():
            remove_partials(home)
            for outdated in filter(Path.is_dir, list(home.iterdir())):
                shutil.rmtree(outdated)
            with atomic(folder) as target:
                unpack(archive, target)
    return folder


def unpack(archive: Path, target: Path) -> None:
    target.mkdir()
    size = archive.stat().st_size
    if size > shutil.disk_usage(target).free:
        raise RadpairError(
            f"There is no room to unpack {archive} ({size / 1e9:.1f} GB) in {cache_folder()}.\n"
            "Make room, or set RADPAIR_CACHE to a folder on another disk."
        )
    with open_archive(archive, MAX_IMAGE_BYTES) as members:
        note(f"Unpacking {archive} into the cache")
        with progress("Unpacking", size) as advance:
            for member in members:
                file = target / member.name
                file.parent.mkdir(parents=True, exist_ok=True)
                with member.open() as packed, file.open("xb") as plain:
                    shutil.copyfileobj(packed, plain)
                # Images hardly compress, so the archive's size stands in for their total.
                advance(step := min(member.size, size))
                size -= step


def _tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    for info in tar:
        if info.isfile():
            yield Member(info.name, info.size, partial(tar.extractfile, info))  # type: ignore[arg-type]


def _checked(archive: Path, members: Iterator[Member], max_member_bytes: int) -> Iterator[Member]:
    limit, total = max(FREE_BYTES, MAX_GROWTH * archive.stat().st_size), 0
    for count, member in enumerate(members, start=1):
        path = PureWindowsPath(member.name)  # knows both separators, and drives
        total += member.size
        if path.anchor or ".." in path.parts or not path.parts:
            cause = f'"{member.name}" would lie outside the archive\'s folder'
        elif member.size > max_member_bytes:
            cause = f'"{member.name}" is over the limit of {max_member_bytes / 1e6:,.0f} MB a file'
        elif total > limit:
            cause = f"it would unpack to over {limit / 1e6:,.0f} MB, the limit for an archive of its size"
        elif count > MAX_MEMBERS:
            cause = f"it holds over {MAX_MEMBERS:,} files"
        else:
            if not any(map(is_litter, path.parts)):
                yield member._replace(name=path.as_posix())
            continue
        raise RadpairError(f"{archive} is refused: {cause}.\nCheck that it is the right file.")
